"""What a program's messages hold besides prose, in PO and XLIFF: mnemonics and reStructuredText."""

import re
from collections.abc import Callable, Iterable, Iterator
from unicodedata import category

from tf_transformer.documents.inline import Token, TokenKind

# :class:`Basket`, `a link <https://a.org>`_, ``None``, |name| and [1]_
_RST = (
    r":(?:[A-Za-z][\w.+-]{0,40}:){1,3}`[^`]+`|``[^`]+``|`[^`]+`__?"
    r"|(?<![!-'*-~])\|\w[\w.-]{0,40}\|_{0,2}(?![A-Za-z\d|])|\[[\w#*]{1,20}\]_"
)
_RST_OR_BLOCK = re.compile(rf"({_RST}|(?<!:) ?::\Z)")  # `::` begins a block of code
_EMPHASIS = r"(?<![\d*])(\*\*?)[^\W_][^*]*(?<!\s)\1"
_NOT_WORDS = re.compile(r"(<[^<>]*>|\{[^{}]*\}|[%$](?:\([^()]*\))?[\d$.+#-]*\w*|&#?\w+;)")
_IN_BRACKETS = re.compile(r" ?[(（]([_&])([A-Za-z\d])[)）]")  # 打开(_O)
_ENDING = re.compile(r"(?:\.\.\.|……|[…:：])?\s{0,3}\Z")
_ON_NO_KEY = re.compile("[\u3040-\u9fff\uac00-\ud7af]")  # Chinese, Japanese and Korean
_LONGEST_LABEL = 120


def rst_tokens(tokens: Iterable[Token]) -> Iterator[Token]:
    """The tokens, with reStructuredText's roles, links and literals taken out of their text."""
    for token in tokens:
        if token.kind is not TokenKind.TEXT or token.source != token.text:
            yield token
            continue
        for index, part in enumerate(_RST_OR_BLOCK.split(token.source)):
            if index % 2:
                yield Token(
                    TokenKind.BOUNDARY if part.endswith("::") else TokenKind.CODE, part, name="rst"
                )
            elif part:
                yield Token(TokenKind.TEXT, part, part)


def with_rst_apart(translation: str, message: str) -> str:
    """reStructuredText sees no markup that touches a word, as it would in Chinese."""
    patterns = [each for each in (_RST, _EMPHASIS) if re.search(each, message)]

    def apart(markup: re.Match[str]) -> str:
        start, end = markup.span()
        before, after = translation[max(start - 1, 0) : start], translation[end : end + 1]
        left = "" if _may_touch(before, "'\"<([{", "Ps") else " "
        right = "" if _may_touch(after, "'\".,;!?\\)]}>", "Pe") else " "
        return left + markup[0] + right

    return re.sub("|".join(patterns), apart, translation) if patterns else translation


def _may_touch(character: str, in_ascii: str, bracket: str) -> bool:
    if character.isascii() or character.isspace():
        return not character.strip() or character in f"-:/{in_ascii}"
    return category(character) in ("Pd", "Po", "Pi", "Pf", bracket)


class Mnemonics:
    """The marked letter of a menu's entry: `_Open` in GTK, and `E&xit` in Qt and on Windows.

    Args:
        messages: All of the file's. They show whether `_` is such a mark, or part of a name.
    """

    def __init__(self, messages: Iterable[str]) -> None:
        labels = [each for each in messages if len(each) <= _LONGEST_LABEL]
        self._uses_underscores = any(re.search(r"(?:^| )_[A-Z][a-z]", each) for each in labels)
        self._words = {word for each in labels for word in re.findall(r"\w+", each.lower())}

    def translate(self, message: str, translate: Callable[[str], str]) -> str:
        """The translation, with the mark on the same letter if it has that letter."""
        found = self._find(message) if len(message) <= _LONGEST_LABEL else None
        if found is None:
            return translate(message)
        bare, mark, key = found
        translation = translate(bare.replace(2 * mark, mark))
        if translation == bare.replace(2 * mark, mark):
            return message
        parts = _NOT_WORDS.split(translation)
        parts[::2] = [part.replace(mark, 2 * mark) for part in parts[::2]]
        words = "".join("\0" * len(part) if n % 2 else part for n, part in enumerate(parts))
        text, choices = "".join(parts), (rf"(?i)\b{key}", f"(?i){key}", "[A-Za-z]", r"[^\W\d_]")
        if _ON_NO_KEY.search(words):
            end = next(_ENDING.finditer(text)).start()
            return f"{text[:end]}({mark}{key.upper()}){text[end:]}"
        letter = next(filter(None, (re.search(choice, words) for choice in choices)), None)
        return text[: letter.start()] + mark + text[letter.start() :] if letter else text

    def _find(self, message: str) -> tuple[str, str, str] | None:
        """The message without its mnemonic, the mark, and the key."""
        if found := _IN_BRACKETS.search(message):
            return message[: found.start()] + message[found.end() :], found[1], found[2]
        words = _NOT_WORDS.sub(lambda each: "\0" * len(each[0]), message)
        for mark in "&_":
            single = words.replace(2 * mark, "\0\0")
            pattern = rf"(?<![^\s\0(\[\"“'-])([^\W_]*){mark}([^\W_]+)(?![=/]|\.\w)"
            found = re.search(pattern, single) if single.count(mark) == 1 else None
            if found and self._is_mnemonic(mark, found[1], found[2]):
                return message[: found.end(1)] + message[found.start(2) :], mark, found[2][0]
        return None

    def _is_mnemonic(self, mark: str, before: str, after: str) -> bool:
        word = before + after
        if before and word.isupper():  # R&D and MAX_SIZE, but perhaps O&K
            return word.lower() in self._words or word == "OK"
        if mark == "&" or (not before and (word.istitle() or self._uses_underscores)):
            return True
        return self._uses_underscores and (word.istitle() or word.lower() in self._words)
