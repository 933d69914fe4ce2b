"""Changes to a text by character offsets, which leave the rest of it as it is."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

# `str.splitlines` would also end a line at a form feed and at U+2028, which no format here does.
LINE_ENDING = re.compile(r"\r\n?|\n")
_TAG_NAME = re.compile(r"<[^\s/>]*")
_ATTRIBUTE = re.compile(r"""([^\s/>][^\s/>=]*)(?:\s*=\s*(?:"([^"]*)"|'([^']*)'|([^\s>]*)))?""")
_QUOTE_OF_GROUP = {2: '"', 3: "'", 4: ""}


class Edit(NamedTuple):
    """`text[start:end]` becomes `new`."""

    start: int
    end: int
    new: str


def splice(text: str, edits: Iterable[Edit]) -> str:
    """Applies edits that do not overlap."""
    parts = []
    position = 0
    for start, end, new in sorted(edits, key=lambda edit: edit[:2]):
        parts += [text[position:start], new]
        position = end
    return "".join([*parts, text[position:]])


def line_starts(text: str) -> list[int]:
    """The offset of each line, and after them the length of the text."""
    return [0, *(ending.end() for ending in LINE_ENDING.finditer(text)), len(text)]


def line_ending(text: str) -> str:
    """The line ending that `text` uses first."""
    return found[0] if (found := LINE_ENDING.search(text)) else "\n"


class Attribute(NamedTuple):
    """An attribute whose value is `tag[start:end]`."""

    name: str
    start: int
    end: int
    quote: str


def attributes(tag: str) -> Iterator[Attribute]:
    """The attributes of a start tag that have a value. The parsers do not tell their offsets."""
    name = _TAG_NAME.match(tag)
    for found in _ATTRIBUTE.finditer(tag, name.end() if name else 0):
        if (group := found.lastindex or 1) > 1:
            yield Attribute(found[1], *found.span(group), _QUOTE_OF_GROUP[group])


def with_attributes(tag: str, values: dict[str, str]) -> str:
    """An XML start tag with these attributes set. Their values must need no escaping."""
    present = {attribute.name: attribute for attribute in attributes(tag)}
    end = len(tag.rstrip("/> \t\r\n"))
    edits = (
        Edit(present[name].start, present[name].end, value)
        if name in present
        else Edit(end, end, f' {name}="{value}"')
        for name, value in values.items()
    )
    return splice(tag, edits)
