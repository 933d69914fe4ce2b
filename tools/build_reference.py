"""Writes docs/reference.md from the docstrings of the public names."""

import importlib
import inspect
import re
from pathlib import Path

ROOT = Path(__file__).parents[1]
PAGE = ROOT / "docs" / "reference.md"
_NOT_SHOWN = re.compile(r"_|build$|call$|compute_|get_config|(train|test)_step|named")
_OPENING = """# API reference

`make reference` writes this page from the docstrings. [Public names](api.md) says what is stable.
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


def markdown(docstring):
    """Examples become code blocks, and each "Args:" a list."""
    blocks = []
    for block in inspect.cleandoc(docstring).split("\n\n"):
        heading, _, rest = block.partition("\n")
        in_list = heading.endswith(":") and rest.startswith("    ")
        if block.startswith(">>>"):
            block = f"```pycon\n{block}\n```"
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


def reference():
    blocks, seen = [], set()
    folders = sorted(path.parent for path in (ROOT / "tf_transformer").rglob("__init__.py"))
    for folder in folders:
        module = importlib.import_module(".".join(folder.relative_to(ROOT).parts))
        names = [name for name in getattr(module, "__all__", ()) if name not in seen]
        seen.update(names)
        blocks += [f"## {module.__name__}"] * bool(names)
        for name in names:
            blocks += entry(name, getattr(module, name))
    return f"{_OPENING}\n" + "\n\n".join(blocks) + "\n"


if __name__ == "__main__":
    PAGE.write_text(reference(), "utf-8")
