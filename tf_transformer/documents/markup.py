"""Prose with inline markup: what a document format and the text pipeline hand to each other."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any, TypeAlias


@dataclass(frozen=True, eq=False)
class Verbatim:
    """Something that comes out exactly once and unchanged: code, an image, a placeholder."""

    payload: Any  # its maker's own; nothing else looks inside


@dataclass(frozen=True, eq=False)
class Tagged:
    """Words inside a pair of tags, such as `<b>` and `</b>`. A tree is always well nested.

    One without content follows the word that it followed, as the mark of a footnote does.
    """

    payload: Any
    content: "Segment"


# One paragraph, cue or message. Its strings are plain text, never markup.
Segment: TypeAlias = Sequence["str | Verbatim | Tagged"]
# Gives each segment's translation, in which every payload of its source stands exactly once.
TranslateSegments: TypeAlias = Callable[[Sequence[Segment]], list[Segment]]


def joined(segment: Segment) -> Segment:
    """The segment with neighbouring strings as one, and without empty ones."""
    parts: list[str | Verbatim | Tagged] = []
    for is_text, group in groupby(filter(None, segment), lambda part: isinstance(part, str)):
        run = list(group)
        parts += ["".join(map(str, run))] if is_text else run
    return parts


def with_text(segment: Segment, change: Callable[[str], str]) -> Segment:
    """The segment with each of its strings changed."""

    def changed(part: str | Verbatim | Tagged) -> str | Verbatim | Tagged:
        if isinstance(part, Tagged):
            return Tagged(part.payload, with_text(part.content, change))
        return change(part) if isinstance(part, str) else part

    return list(map(changed, segment))
