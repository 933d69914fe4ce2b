"""ICU's messages, such as `{n, plural, one {# file} other {# files}}`: each branch is a segment."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from tf_transformer.documents.markup import Segment, Tagged, Verbatim, joined, with_text

CHOICE = re.compile(r"\{\s*+\w++\s*+,\s*+(plural|select)\s*+,(?:\s*+offset:\s*+\d++)?")
_KEY = re.compile(r"\s*+(=\d++|[\w-]++)\s*+(?=\{)")
_QUOTED = re.compile(r"('[{}#]++')")  # so ICU writes these as text
_COUNT = "{icu_count}"  # what the pipeline takes for a number
_DEEPEST = 6

Finish = Callable[[Sequence[Segment]], Segment]  # is given the translations of all the segments


class _ChoiceSyntax(NamedTuple):
    parts: list[str | Finish]  # with the branches between them


def expand(segment: Segment, segments: list[Segment]) -> Finish:
    """Appends a segment, and then each branch in it. Returns what joins their translations."""
    if not any(isinstance(part, str) and CHOICE.search(part) for part in segment):
        segments.append(segment)
        index = len(segments) - 1
        return lambda translations: translations[index]
    atoms: list[str | Verbatim | Tagged] = []
    for part in segment:
        for index, piece in enumerate(_QUOTED.split(part) if isinstance(part, str) else ()):
            atoms += [Verbatim(_ChoiceSyntax([piece]))] if index % 2 else piece
        if not isinstance(part, str):
            atoms.append(part)
    return _expand(atoms, segments, None, 0)


def _expand(atoms: Segment, segments: list[Segment], key: str | None, depth: int) -> Finish:
    """`atoms` are single characters and markup. `key` is that of the nearest plural's branch."""
    index = len(segments)
    segments.append(())
    text = "".join(atom if isinstance(atom, str) else "\0" for atom in atoms)
    closers, position = _closing_braces(text), 0
    parts: list[str | Verbatim | Tagged] = []
    for head in CHOICE.finditer(text) if depth < _DEEPEST else ():
        if head.start() >= position and (branches := list(_branches(text, head, closers))):
            start, syntax = head.start(), _ChoiceSyntax([])
            parts += [*atoms[position:start], Verbatim(syntax)]
            for own_key, first, last in branches:
                inner_key = own_key if head[1] == "plural" else key
                finish = _expand(atoms[first:last], segments, inner_key, depth + 1)
                syntax.parts.extend([text[start:first], finish])
                start = last
            position = closers[head.start()] + 1
            syntax.parts.append(text[start:position])
    parts += atoms[position:]
    # The model is shown a number for `#`. For the singular it is 1, which its grammar needs.
    is_one = key in ("one", "=1") and text.count("#") == 1 and not re.search(r"\d", text)
    number = "1" if is_one else _COUNT
    segments[index] = joined([number if key and part == "#" else part for part in parts])

    def as_message(words: str) -> str:
        if key:
            words = words.replace("#", "")
            words = words.replace(number, "#", 1 if is_one else -1)
        return re.sub(r"'(?=[{}#]|\Z)", "’", words)  # a plain one would quote what follows

    return lambda found: _with_syntax(with_text(found[index], as_message), found)


def _closing_braces(text: str) -> dict[int, int]:
    closers, opened = {}, []
    for brace in re.finditer("[{}]", text):
        if brace[0] == "{":
            opened.append(brace.start())
        elif opened:
            closers[opened.pop()] = brace.start()
    return closers


def _branches(
    text: str, head: re.Match[str], closers: dict[int, int]
) -> Iterator[tuple[str, int, int]]:
    """Each branch's key, and the span of its text. A choice that is not well formed has none."""
    position, found = head.end(), []
    while head.start() in closers and (key := _KEY.match(text, position)):
        position = closers[key.end()] + 1
        found.append((key[1], key.end() + 1, position - 1))
    if found and not text[position : closers[head.start()]].strip():
        yield from found


def _with_syntax(translation: Segment, translations: Sequence[Segment]) -> Segment:
    parts: list[str | Verbatim | Tagged] = []
    for part in translation:
        if isinstance(part, Verbatim) and isinstance(part.payload, _ChoiceSyntax):
            for each in part.payload.parts:
                parts += [each] if isinstance(each, str) else each(translations)
        elif isinstance(part, Tagged):
            parts.append(Tagged(part.payload, _with_syntax(part.content, translations)))
        else:
            parts.append(part)
    return joined(parts)
