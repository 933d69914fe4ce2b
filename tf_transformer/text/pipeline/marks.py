"""Marks: single characters that hold the place of what the model must not touch.

With them a marked-up sentence is still a plain string, to be searched, cut and joined. They come
from Unicode's unassigned planes, a plane for each kind, so a pattern can ask for a kind.
"""

from collections import Counter
from dataclasses import dataclass, replace
from enum import IntEnum

import regex

from tf_transformer.errors import InputError
from tf_transformer.text.markup import Segment, Tagged, Verbatim

_PLANE = 0x10000


class Kind(IntEnum):
    """How a marked span gets into the translation. The value is its marks' plane."""

    NAME = 4  # by a stand-in name: a URL, code, a placeholder
    NUMBER = 5  # by a stand-in number
    TERM = 6  # by a stand-in noun, as the glossary's translation
    FLOATING = 7  # after the word that it followed: an emoji
    BREAK = 8  # in its place, between texts that are translated apart: a tab
    OPEN = 9  # by alignment, with the CLOSE mark of the same index
    CLOSE = 10


def _pattern(first: Kind, last: Kind | None = None) -> str:
    return f"[{chr(first * _PLANE)}-{chr(((last or first) + 1) * _PLANE - 1)}]"


NAME, NUMBER, TERM, FLOATING, BREAK, OPEN, CLOSE = map(_pattern, Kind)
WORD_LIKE = _pattern(Kind.NAME, Kind.TERM)
TAG = _pattern(Kind.OPEN, Kind.CLOSE)
MARK = _pattern(Kind.NAME, Kind.CLOSE)


def kind_of(character: str) -> int:
    """A mark's `Kind`. Any other character's is none of them."""
    return ord(character) // _PLANE


def closer_of(opener: str) -> str:
    """The CLOSE mark that belongs to an OPEN mark."""
    return chr(ord(opener) + _PLANE)


@dataclass(frozen=True)
class Span:
    """What a mark stands for."""

    output: str | Verbatim | Tagged
    written: str = ""  # if the model may be tried on the span itself, the words to show it
    is_positional: bool = False  # a placeholder that is filled by its order, such as %s


class Spans(dict[str, Span]):
    """The spans of one segment, by their marks."""

    def __init__(self) -> None:
        super().__init__()
        self._counts: Counter[Kind] = Counter()

    def add(self, kind: Kind, span: Span) -> str:
        """Stores a span, and returns its new mark."""
        if self._counts[kind] == _PLANE:
            raise InputError(
                f"a line has more than {_PLANE:,} numbers, placeholders or tags: split it"
            )
        mark = chr(kind * _PLANE + self._counts[kind])
        self._counts[kind] += 1
        self[mark] = span
        return mark

    def add_tags(self, opening: Span, closing: Span) -> tuple[str, str]:
        """Stores a pair of tags, and returns their marks."""
        return self.add(Kind.OPEN, opening), self.add(Kind.CLOSE, closing)

    def typed(self, text: str) -> str:
        """A text with its spans as they were typed, or … for those that are not text."""

        def typed(mark: regex.Match[str]) -> str:
            span = self[mark[0]]
            return span.written or (span.output if isinstance(span.output, str) else "…")

        return regex.sub(MARK, typed, text) if text else ""

    def restore(self, text: str) -> Segment:
        """Puts the spans back in place of their marks, and makes a tree of the tags."""
        levels: list[list[str | Verbatim | Tagged]] = [[]]
        for piece in filter(None, regex.split(f"({MARK})", text)):
            part = self[piece].output if piece in self else piece
            if isinstance(part, Tagged) and kind_of(piece) == Kind.OPEN:
                levels.append([])
                continue
            if isinstance(part, Tagged) and kind_of(piece) == Kind.CLOSE:
                part = replace(part, content=levels.pop())
            parts = levels[-1]
            if isinstance(part, str) and parts and isinstance(parts[-1], str):
                parts[-1] += part
            else:
                parts.append(part)
        return levels[0]
