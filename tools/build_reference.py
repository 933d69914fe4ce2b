"""Writes docs/reference.md from the docstrings of the public names."""

import doctest
import importlib
import inspect
import re
from pathlib import Path

ROOT = Path(__file__).parents[1]
PAGE = ROOT / "docs" / "reference.md"
_NOT_SHOWN = re.compile(r"_|build$|call$|compute_|get_config|(train|test)_step|named")
_OPENING = """# API reference

`make reference` writes this page from the docstrings. [Public names](api.md) says what is stable.
Each example runs when pasted into an empty file. Its comments show the results.
"""


def signature(name, thing):
    """The call without its annotations, and without a method's `self`."""
    found = inspect.signature(thing)
    parameters = [
        each.replace(annotation=each.empty)
        for each in found.parameters.values()
        if each.name not in ("self", "args") and not each.name.startswith("_")
    ]
    if thing.__module__.startswith("keras"):  # it has no arguments of its own
        return f"{name}()"
    return name + re.sub(r"<[^>]* object at [^>]*>", "…", str(inspect.Signature(parameters)))


def as_program(session):
    """A doctest without its prompts, and with each result as a comment."""
    lines = []
    for example in doctest.DocTestParser().get_examples(session):
        source = re.sub(r" *# doctest:.*", "", example.source).rstrip()
        results = example.want.splitlines()
        if len(results) == 1 and len(joined := f"{source}  # {results[0]}") <= 100:
            lines.append(joined)
        else:
            lines += [source, *(f"# {result}" for result in results)]
    return "\n".join(lines)


def markdown(docstring):
    """Examples become code blocks, and each "Args:" a list."""
    blocks = []
    for block in inspect.cleandoc(docstring).split("\n\n"):
        heading, _, rest = block.partition("\n")
        in_list = heading.endswith(":") and rest.startswith("    ")
        if block.startswith(">>>"):
            block = f"```python\n{as_program(block)}\n```"
        elif in_list:
            items = re.sub(r"\n {8}", " ", f"\n{rest}").replace("\n    ", "\n- ")
            block = f"{heading}\n{items}"
        blocks.append(block)
    return "\n\n".join(blocks)


def entry(name, thing):
    yield f"### {name}"
    is_exception = inspect.isclass(thing) and issubclass(thing, Exception)
    if not is_exception and not hasattr(thing, "load"):  # those are made by `load`
        own_init = inspect.isclass(thing) and not issubclass(thing, tuple)
        yield f"`{signature(name, thing.__init__ if own_init else thing)}`"
    yield markdown(thing.__doc__)
    for member, value in vars(thing).items() if inspect.isclass(thing) else ():
        is_described = hasattr(value, "__get__") and value.__doc__
        if is_described and not _NOT_SHOWN.match(member) and "Alias for" not in value.__doc__:
            bound = getattr(thing, member)
            shown = signature(member, bound) if callable(bound) else member
            yield f"**`{name}.{shown}`**\n\n{markdown(value.__doc__)}"


def public_names():
    """Each public (package, name, object), under the first package that offers it."""
    seen = set()
    for folder in sorted(path.parent for path in (ROOT / "tf_transformer").rglob("__init__.py")):
        package = importlib.import_module(".".join(folder.relative_to(ROOT).parts))
        for name in getattr(package, "__all__", ()):
            if name not in seen:
                seen.add(name)
                yield package.__name__, name, getattr(package, name)


def reference():
    blocks = []
    for package, name, thing in public_names():
        if f"## {package}" not in blocks:
            blocks.append(f"## {package}")
        blocks += entry(name, thing)
    return f"{_OPENING}\n" + "\n\n".join(blocks) + "\n"


if __name__ == "__main__":
    PAGE.write_text(reference(), "utf-8")
