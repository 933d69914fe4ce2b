"""The one exception that stands for a user's mistake, and how messages are made safe."""


class InputError(ValueError):
    """Bad input. The message is one line that names the cause and the remedy.

    >>> from tf_transformer import InputError, Translator
    >>> try:
    ...     Translator.load("no/such/folder")
    ... except InputError as error:
    ...     print(error)
    no/such/folder is not a run folder, a SavedModel or a shipped translator (en-fr, en-zh, zh-en)
    """


def printable(line: str) -> str:
    """A line for the terminal, to which a user's file must not be able to send escape codes."""
    return "".join(character if character.isprintable() else " " for character in line)
