"""The operations on arrays that the pipeline is written in, here for NumPy.

`graph_arrays.py` has the same ones for TensorFlow. So one pipeline runs in Python and inside a
SavedModel, much as one Keras layer runs on several back ends. Every array has one axis. Patterns
are RE2's in both places: they have no lookaround, and they take linear time.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import chain, count, pairwise
from typing import Any, TypeAlias
from unicodedata import normalize

import numpy as np
import re2
import regex

from tf_transformer.errors import InputError

Array: TypeAlias = Any
Rule = tuple[str, str]  # a pattern that matches no empty text, and its replacement


class Arrays:
    """Texts are arrays of `str`, which `+` and `==` work on."""

    def texts(self, values: Iterable[str]) -> Array:
        return np.fromiter(values, object)

    def replace(self, texts: Array, *rules: Rule) -> Array:
        """Applies each rule to all of its matches, one rule after another."""
        find_matching = _matcher(*[pattern for pattern, _ in rules])

        def replaced(text: str) -> str:
            last = -1
            while later := [index for index in find_matching(text) or () if index > last]:
                pattern, new = rules[last := min(later)]
                text = compiled(pattern).sub(new.encode(), text.encode()).decode()
            return text

        return self.texts(_for_each(texts, replaced))

    def has(self, texts: Array, pattern: str) -> Array:
        return np.array([each is not None for each in _for_each(texts, _matcher(pattern))], bool)

    def surround(self, texts: Array, pattern: str, border: str) -> Array:
        """Puts a border on both sides of each match."""

        def surrounded(text: str) -> str:
            data = text.encode()
            cuts = [
                end for found in compiled(pattern, False).finditer(data) for end in found.span()
            ]
            return border.join(data[a:b].decode() for a, b in pairwise([0, *cuts, len(data)]))

        return self.texts(_for_each(texts, surrounded))

    def groups(self, texts: Array, pattern: str) -> list[Array]:
        """What each group holds if the pattern matches a whole text, and otherwise nothing."""
        whole = compiled(f"(?s){pattern}")

        def groups_of(text: str) -> list[str]:
            found = whole.fullmatch(text.encode())
            return [each.decode() for each in found.groups(b"")] if found else [""] * whole.groups

        rows = _for_each(texts, groups_of)
        return [self.texts(row[group] for row in rows) for group in range(whole.groups)]

    def split(self, texts: Array, separator: str) -> tuple[Array, Array]:
        """The pieces of all texts, empty ones too, and the index of each piece's text."""
        pieces = [text.split(separator) for text in texts]
        rows = [row for row, own in enumerate(pieces) for _ in own]
        return self.texts(chain.from_iterable(pieces)), np.array(rows, int)

    def join(self, pieces: Array, rows: Array, count: Any, separator: str = "") -> Array:
        """Undoes `split`, for `count` texts."""
        texts: list[list[str]] = [[] for _ in range(count)]
        for piece, row in zip(pieces, rows.tolist(), strict=True):
            texts[row].append(piece)
        return self.texts(map(separator.join, texts))

    def lower(self, texts: Array) -> Array:
        return self.texts(map(str.lower, texts))

    def upper(self, texts: Array) -> Array:
        return self.texts(map(str.upper, texts))

    def length(self, texts: Array) -> Array:
        return np.array([len(text) for text in texts], int)

    def count(self, texts: Array, characters: str) -> Array:
        """How many of each text's characters are in a class, such as `\\pL`."""
        # One class cannot backtrack, and `regex` is far quicker than RE2's wrapper at many matches.
        others = _runs_outside(characters)
        return np.array([len(others.sub("", text)) for text in texts], int)

    def substring(self, texts: Array, starts: Array, ends: Array) -> Array:
        return self.texts(text[a:b] for text, a, b in zip(texts, starts, ends, strict=True))

    def characters(self, codes: Array) -> Array:
        return self.texts(map(chr, codes))

    def codes(self, characters: Array) -> Array:
        return np.array([ord(character) for character in characters], int)

    def normalize(self, texts: Array, table: Mapping[int, str]) -> Array:
        """Replaces characters by their code points, and then applies Unicode's NFC."""
        return self.texts(normalize("NFC", text.translate(table)) for text in texts)

    def look_up(self, texts: Array, table: Mapping[str, str], default: Array) -> Array:
        """Each text's entry. `default` is one text, or one for each."""
        defaults = np.broadcast_to(np.asarray(default, object), len(texts))
        return self.texts(map(table.get, texts, defaults))

    def to_number(self, texts: Array) -> Array:
        return np.array([float(text) for text in texts], float)

    def to_text(self, numbers: Array, decimals: int = 0) -> Array:
        return self.texts(f"{number:.{decimals}f}" for number in numbers.tolist())

    def to_float(self, numbers: Array) -> Array:
        return numbers.astype(float)

    def to_int(self, numbers: Array) -> Array:
        return numbers.astype(int)

    def size(self, values: Array) -> Any:
        return len(values)

    def range(self, count: Any) -> Array:
        return np.arange(count)

    def true_indices(self, flags: Array) -> Array:
        return np.flatnonzero(flags)

    def where(self, condition: Array, chosen: Array, other: Array) -> Array:
        return np.where(condition, _as_operand(chosen), _as_operand(other))

    def take(self, values: Array | Sequence[Any], indices: Array) -> Array:
        if isinstance(values, Sequence):
            values = self.texts(values) if isinstance(values[0], str) else np.array(values)
        return values[indices]

    def put(self, values: Array, indices: Array, new: Array) -> Array:
        values = values.copy()
        values[indices] = new
        return values

    def concatenate(self, first: Array, second: Array) -> Array:
        return np.concatenate([first, second])

    def sum_by_row(self, numbers: Array, rows: Array, count: Any) -> Array:
        """For each of `count` rows, the sum of its numbers or flags, as a float."""
        return np.bincount(rows, numbers, count).astype(float)

    def occurrence(self, values: Array) -> Array:
        """For each value, how many equal ones stand before it."""
        counters: dict[Any, Iterator[int]] = defaultdict(count)
        return np.array([next(counters[value]) for value in values.tolist()], int)

    def index_in(self, values: Array, others: Array) -> Array:
        """Where each value first stands among the others, or -1."""
        indices = {other: index for index, other in reversed([*enumerate(others.tolist())])}
        return np.array([indices.get(value, -1) for value in values.tolist()], int)

    def if_any(self, flags: Array, change: Callable[[Any], Any], values: Any) -> Any:
        """`change(values)` if a flag is set, and otherwise the values."""
        return change(values) if flags.any() else values

    def change_some(self, flags: Array, change: Callable[[Array], Array], values: Array) -> Array:
        """The values, of which those with a flag have gone through `change` together."""

        def changed(values: Array) -> Array:
            indices = self.true_indices(flags)
            return self.put(values, indices, change(self.take(values, indices)))

        return self.if_any(flags, changed, values)

    def while_any(
        self, flags_of: Callable[[Any], Array], change: Callable[[Any], Any], values: Any
    ) -> Any:
        while flags_of(values).any():
            values = change(values)
        return values

    def require(self, values: Array, flags: Array, message: str) -> Array:
        """The values, unless a flag is not set."""
        if not flags.all():
            raise InputError(message)
        return values


NUMPY = Arrays()


def any_of(words: Iterable[str]) -> str:
    """A pattern for any of these words, which prefers the longest."""
    ordered = sorted(set(words) - {""}, key=lambda word: (-len(word), word))
    return f"(?:{'|'.join(map(re2.escape, ordered))})" if ordered else r"[^\s\S]"


def _as_operand(value: Array) -> Array:
    return np.array(value, object) if isinstance(value, str) else value


def _for_each(texts: Array, function: Callable[[str], Any]) -> list[Any]:
    """Many pieces are the same, such as a space or nothing, so each is worked on once."""
    texts = texts.tolist()  # which is quicker to go through than an array
    results = {text: function(text) for text in set(texts)}
    return [results[text] for text in texts]


@cache
def _runs_outside(characters: str) -> regex.Pattern[str]:
    return regex.compile(f"[^{characters}]+")


@cache
def _matcher(*patterns: str) -> Callable[[str], list[int] | None]:
    """Tells in one pass which patterns a text has. That is far quicker than a search for each."""
    matcher = re2.Set.SearchSet()
    for pattern in patterns:
        matcher.Add(pattern)
    matcher.Compile()
    return matcher.Match


@cache
def compiled(pattern: str, groups: bool = True) -> Any:
    """Without groups, RE2 needs only its quickest engine."""
    options = re2.Options()
    options.never_capture = not groups
    return re2.compile(pattern.encode(), options)
