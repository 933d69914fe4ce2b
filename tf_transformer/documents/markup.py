"""Prose with inline markup: what a document format and the text pipeline hand to each other."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias


@dataclass(frozen=True, eq=False)
class Verbatim:
    """Something that comes out exactly once and unchanged: code, an image, a placeholder."""

    payload: Any  # its maker's own; nothing else looks inside


@dataclass(frozen=True, eq=False)
class Tagged:
    """Words inside a pair of tags, such as `<b>` and `</b>`. A tree is always well nested."""

    payload: Any
    content: "Segment"


# One paragraph, cue or message. Its strings are plain text, never markup.
Segment: TypeAlias = Sequence["str | Verbatim | Tagged"]
# Gives each segment's translation, in which every payload of its source stands exactly once.
TranslateSegments: TypeAlias = Callable[[Sequence[Segment]], list[Segment]]
