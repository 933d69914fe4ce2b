"""XML as a tree whose nodes know their offsets in the source, through expat."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any
from xml.parsers import expat

from tf_transformer.errors import InputError

_MAX_DEPTH = 200
_START_TAG = re.compile(r"""<(?:[^"'>]|"[^"]*"|'[^']*')*>""")


@dataclass
class Element:
    """An element that is written at `[start:end]`, with its content at `[inside:inside_end]`."""

    qualified_name: str
    attributes: dict[str, str]
    parent: "Element | None"
    start: int
    inside: int
    inside_end: int
    end: int
    children: list["Element"] = field(default_factory=list)
    # The text before each child, and after the last, in the pieces in which it arrived.
    texts: list[list[str]] = field(default_factory=lambda: [[]])

    @property
    def name(self) -> str:
        """The name without its prefix."""
        return self.qualified_name.rpartition(":")[2]

    def child(self, name: str) -> "Element | None":
        """The first child of this name."""
        return next((child for child in self.children if child.name == name), None)

    def descendants(self) -> Iterator["Element"]:
        """All the elements inside, in the order of the source."""
        for child in self.children:
            yield child
            yield from child.descendants()

    def inherited(self, attribute: str) -> str | None:
        """The attribute's value here, or else on the nearest ancestor that has it."""
        if attribute in self.attributes or self.parent is None:
            return self.attributes.get(attribute)
        return self.parent.inherited(attribute)


def parse_xml(text: str, name: str) -> Element:
    """The root element. `name` stands for the file in errors."""
    blank = len(text) - len(text.lstrip())  # some editors put a line before the declaration
    data = text[blank:].encode()
    parser = expat.ParserCreate("utf-8")  # overrules the declaration: the text is decoded already
    stack = [Element("", {}, None, 0, 0, 0, 0)]
    counted_bytes, offset = 0, blank

    def here() -> int:
        nonlocal counted_bytes, offset
        offset += len(data[counted_bytes : parser.CurrentByteIndex].decode())
        counted_bytes = parser.CurrentByteIndex
        return offset

    def start(tag: str, attributes: dict[str, str]) -> None:
        if len(stack) > _MAX_DEPTH:
            raise InputError(f"{name} nests its elements more than {_MAX_DEPTH} deep: flatten it")
        start, inside = next(_START_TAG.finditer(text, here())).span()
        element = Element(tag, attributes, stack[-1], start, inside, inside, inside)
        stack[-1].children.append(element)
        stack[-1].texts.append([])
        stack.append(element)

    def end(tag: str) -> None:
        element = stack.pop()
        if not text.endswith("/>", element.start, element.inside):
            element.inside_end = here()
            element.end = text.index(">", element.inside_end) + 1

    def refuse_entity(*details: Any) -> None:
        raise InputError(f"{name} has XML entities of its own: export it with them written out")

    parser.StartElementHandler = start
    parser.EndElementHandler = end
    parser.CharacterDataHandler = lambda characters: stack[-1].texts[-1].append(characters)
    parser.EntityDeclHandler = parser.SkippedEntityHandler = refuse_entity
    try:
        parser.Parse(data, True)
    except expat.ExpatError as error:
        raise InputError(f"{name} is not well-formed XML ({error}): export it again") from None
    return stack[0].children[0]
