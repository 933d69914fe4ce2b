"""Changes to a text by character offsets, which leave the rest of it as it is."""

import re
from collections.abc import Iterable
from typing import NamedTuple

# `str.splitlines` would also end a line at a form feed and at U+2028, which no format here does.
LINE_ENDING = re.compile(r"\r\n?|\n")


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
