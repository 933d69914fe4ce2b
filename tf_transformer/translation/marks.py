"""A segment as one string with marks, and back. This is Python's side of `spans.py`.

Beyond what a graph does, it pairs tags, so that they can go around the right words, and it finds
emoji and a glossary's terms.
"""

import html
from collections import Counter
from dataclasses import replace

import regex

from tf_transformer.documents.markup import Segment, Tagged, Verbatim
from tf_transformer.errors import InputError
from tf_transformer.translation import spans
from tf_transformer.translation.arrays import NUMPY, compiled
from tf_transformer.translation.spans import CUT, GUARD, MARKS, PLANE, Kind

Span = str | Verbatim | Tagged
_MARK = regex.compile(f"([{MARKS}])")
_ELEMENT = regex.compile(r"<(/?)([\w:.-]+)(?:\s[^<>]*)?(?<!/)>")
_EMOJI = regex.compile(
    r"(?:(?=[\p{Extended_Pictographic}\p{Regional_Indicator}]|[\d#*]\ufe0f?\u20e3)\X)++"
    r"|(?<!\S)(?:[:;]-?[()DP]|<3)(?!\S)"
)
_INLINE = regex.compile(
    rf"\[(?P<label>[^\[\]]{{1,500}}?)(?P<address>[{spans.marks(Kind.BREAK)}])"
    r"|(?<![\w*])(?P<stars>\*{1,3}|~~)(?P<stressed>[^\s*~][^*~]{0,500})(?<!\s)(?P=stars)"
)
_DEEPEST = 100  # tags that are nested deeper stay where they are


def kind_of(character: str) -> int:
    """A mark's `Kind`. Any other character's is none of them."""
    return ord(character) // PLANE


def closer_of(opener: str) -> str:
    """The CLOSE mark that belongs to an OPEN mark."""
    return chr(ord(opener) + PLANE)


class Marks(dict[str, Span]):
    """The spans of one segment, by their marks.

    Attributes:
        terms: For each TERM mark, the term as it was typed.
    """

    def __init__(self) -> None:
        super().__init__()
        self.terms: dict[str, str] = {}
        self._counts: Counter[int] = Counter()

    def add(self, kind: int, span: Span) -> str:
        """Stores a span, and returns its new mark."""
        if self._counts[kind] == PLANE:
            raise InputError(spans.TOO_MANY_SPANS)
        mark = chr(kind * PLANE + self._counts[kind])
        self._counts[kind] += 1
        self[mark] = span
        return mark

    def of_segment(self, segment: Segment) -> str:
        """A segment with a mark for each tag, placeholder, address and emoji."""
        parts = []
        for part in segment:
            if isinstance(part, str):
                parts.append(self._of_text(part))
            elif isinstance(part, Verbatim):
                parts.append(self.add(Kind.NAME, part))
            elif not part.content:
                parts.append(self.add(Kind.FLOATING, part))
            else:
                opener, closer = self._add_tags(part, part)
                parts += [opener, self.of_segment(part.content), closer]
        return "".join(parts)

    def with_names(self, text: str, pattern: str) -> str:
        """A text with a NAME mark for each match of one of the patterns that a graph has too."""

        def mark(found: regex.Match[bytes]) -> bytes:
            return self.add(Kind.NAME, found[0].decode().replace(GUARD, "")).encode()

        return compiled(pattern, False).sub(mark, text.encode()).decode().replace(GUARD, "")

    def typed(self, text: str) -> str:
        """A text with its spans as they were typed, or … for those that are not text."""

        def typed(mark: regex.Match[str]) -> str:
            span = self.terms.get(mark[0], self[mark[0]])
            return span if isinstance(span, str) else "…"

        return _MARK.sub(typed, text)

    def restore(self, text: str) -> Segment:
        """Puts the spans back in place of their marks, and makes a tree of the tags."""
        levels: list[list[Span]] = [[]]
        for piece in filter(None, _MARK.split(text)):
            part = self.get(piece, piece)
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

    def _add_tags(self, opening: Span, closing: Span) -> tuple[str, str]:
        return self.add(Kind.OPEN, opening), self.add(Kind.CLOSE, closing)

    def _of_text(self, text: str) -> str:
        guarded = NUMPY.replace(NUMPY.texts([text]), *spans.GUARDS)
        pieces = NUMPY.surround(guarded, spans.PROTECTED, CUT)[0].split(CUT)
        if len(pieces) > 1:
            found = spans.without_guards(NUMPY, NUMPY.texts(pieces[1::2]))
            pieces[1::2] = found
            self._mark_spans(pieces, spans.kinds(NUMPY, found).tolist())
        text = _INLINE.sub(self._mark_inline, "".join(pieces))
        return _EMOJI.sub(lambda emoji: self.add(Kind.FLOATING, emoji[0]), text)

    def _mark_spans(self, pieces: list[str], kinds: list[int]) -> None:
        """Puts marks in the place of every second piece. Tags that pair up get a pair of marks."""
        unclosed: list[tuple[str, int]] = []  # each tag's element, and its index in `pieces`
        lone = []
        for index, kind in zip(range(1, len(pieces), 2), kinds, strict=True):
            span, tag = pieces[index], _ELEMENT.fullmatch(pieces[index])
            if span[0] == "&" and _is_spelling(pieces, index):
                pieces[index] = html.unescape(span)
            elif tag and not tag[1] and len(unclosed) < _DEEPEST:
                unclosed.append((tag[2].lower(), index))
            elif tag and tag[1] and tag[2].lower() in dict(unclosed):
                while (opening := unclosed.pop())[0] != tag[2].lower():
                    lone.append(opening)
                pieces[opening[1]], pieces[index] = self._add_tags(pieces[opening[1]], span)
            else:
                pieces[index] = self.add(kind, span)
        for _, index in lone + unclosed:
            # `<file>` is a placeholder, but `<br>` or an unclosed `<p>` ends what stands before it.
            is_placeholder = regex.fullmatch(r"<(?!div|span)[\w-]{3,}>", pieces[index])
            pieces[index] = self.add(Kind.NAME if is_placeholder else Kind.BREAK, pieces[index])

    def _mark_inline(self, found: regex.Match[str]) -> str:
        """Markdown's links and stress are pairs of tags too."""
        inside = found["label"] or found["stressed"]
        closing = found["stars"] or self[found["address"]]
        if not _is_balanced(inside) or (found["label"] and not str(closing).startswith("](")):
            return found[0]
        opener, closer = self._add_tags(found["stars"] or "[", closing)
        return opener + _INLINE.sub(self._mark_inline, inside) + closer


def _is_balanced(text: str) -> bool:
    openers = {closer_of(mark) for mark in text if kind_of(mark) == Kind.OPEN}
    return openers == {mark for mark in text if kind_of(mark) == Kind.CLOSE}


def _is_spelling(pieces: list[str], index: int) -> bool:
    """As in `caf&eacute;` and `don&#39;t`, where a mark would cut the word in two."""
    character = html.unescape(pieces[index])
    before = "".join(pieces[max(0, index - 2) : index])[-1:]
    after = "".join(pieces[index + 1 : index + 3])[:1]
    if character.isalpha():  # one that stands alone may be what the sentence is about
        return before.isalpha() or after.isalpha() or after == "&"
    return character in ("'", "’", "\xa0") and before.isalpha() and after.isalpha()
