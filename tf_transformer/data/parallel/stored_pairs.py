"""Pairs in a temporary file, and the choice of some: for validation, or by a source's weight."""

from __future__ import annotations

import copy
import os
import random
import tempfile
import weakref
from array import array
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import compress, repeat
from numbers import Real
from pathlib import PurePath
from random import Random

import numpy as np

from tf_transformer.data.formats.reading import Pair
from tf_transformer.data.linked_pairs import first_linked_pair, folded
from tf_transformer.errors import InputError

_BYTES_AT_ONCE = 1 << 20


def sentence_key(sentence: str) -> int:
    """A number for the `folded` sentence. Valid in this process."""
    return hash(folded(sentence))


class _Spool:
    """A temporary file of pairs, which closes when nothing refers to it."""

    def __init__(self, pairs: Iterable[Pair]) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        keys = array("q")
        for source, target in pairs:
            self._file.write(f"{source}\r{target}\n".encode())
            keys.extend((sentence_key(source), sentence_key(target)))
        self.keys = np.array(keys, "int64").reshape(-1, 2)  # (pairs, 2)

    def lines(self) -> Iterator[bytes]:
        self._file.seek(0)
        while lines := self._file.readlines(_BYTES_AT_ONCE):
            position = self._file.tell()
            yield from lines
            self._file.seek(position)  # another reader may have moved it


class StoredPairs:
    """Can be counted, and read any number of times. No text may hold a line break."""

    def __init__(self, pairs: Iterable[Pair]) -> None:
        self._spool = _Spool(pairs)
        self.keys = self._spool.keys  # (pairs, 2)
        self.chosen = np.ones(len(self.keys), bool)  # (pairs in the file,)

    def __len__(self) -> int:
        return len(self.keys)

    def __iter__(self) -> Iterator[Pair]:
        for line in compress(self._spool.lines(), self.chosen):
            source, _, target = line[:-1].decode().partition("\r")
            yield source, target

    def where(self, wanted: np.ndarray) -> StoredPairs:
        """The pairs at which `wanted` `(pairs,)` is True, in the same file."""
        part = copy.copy(self)
        part.keys, part.chosen = self.keys[wanted], self.chosen.copy()
        part.chosen[self.chosen] = wanted
        return part

    def sample(self, count: int) -> StoredPairs:
        """At most `count` pairs, at random, and the same ones each time."""
        drawn = np.random.default_rng(0).choice(len(self), min(count, len(self)), replace=False)
        return self.where(np.bincount(drawn, minlength=len(self)) > 0)


def validation_size(pair_count: int) -> int:
    """About 5% of a corpus: at least one pair, at most 1,000."""
    return max(1, min(1000, round(pair_count / 20)))


def hold_out(pairs: Sequence[Pair], size: int, seed: int) -> tuple[list[Pair], list[Pair]]:
    """`held_out` for a list: the rest and the held-out pairs, each in its first order.

    >>> hold_out([("Hi", "Salut"), ("hi ", "Bonjour"), ("Run", "Cours")], size=1, seed=0)
    ([('Hi', 'Salut'), ('hi ', 'Bonjour')], [('Run', 'Cours')])
    """
    keys = np.array([sentence_key(text) for pair in pairs for text in pair], "int64")
    held = held_out(keys.reshape(-1, 2), size, seed)
    return list(compress(pairs, ~held)), list(compress(pairs, held))


def held_out(keys: np.ndarray, size: int, seed: int) -> np.ndarray:
    """Marks about `size` pairs, whose sentences have the `keys` `(pairs, 2)`.

    Pairs that share a sentence, directly or through other pairs, stay together. So fewer than
    `size` may be held out; more, if even the smallest group is larger; and none, if all pairs
    form one group. The rest is never empty. A run can resume only while this choice stays the same.
    """
    _, group_of_pair, sizes = np.unique(
        first_linked_pair(keys), return_inverse=True, return_counts=True
    )
    shuffled = array("q", range(len(sizes)))
    random.Random(seed).shuffle(shuffled)
    order = np.array(shuffled, "int64")
    # Large groups come last, so that one sentence's many translations are not the whole set.
    order = order[np.argsort(sizes[order] > max(1, size // 10), kind="stable")]
    room, chosen = min(size, len(keys) - 1), []
    for group in order:
        if room <= 0:
            break
        if sizes[group] <= room:
            chosen.append(group)
            room -= int(sizes[group])
    if not chosen and size > 0 and len(sizes) > 1:
        chosen.append(order[sizes[order].argmin()])
    return np.isin(group_of_pair, chosen)


Weights = Mapping[str, float]
_MOST_WEIGHT = 100


def weights_by_path(paths: Sequence[str], weights: Weights) -> dict[str, float]:
    """Each path's weight. `weights` may name a path, or only its last parts."""
    by_path = dict.fromkeys(paths, 1.0)
    for name, weight in weights.items():
        if not isinstance(weight, Real) or not 0 < weight <= _MOST_WEIGHT:
            raise InputError(
                f"the weight of {name} must be above 0 and at most {_MOST_WEIGHT}, not {weight!r}"
            )
        parts = PurePath(name).parts
        named = [path for path in by_path if parts and PurePath(path).parts[-len(parts) :] == parts]
        if len(named) != 1:
            fault = f"fits {' and '.join(named)}" if named else "is none of the data's paths"
            raise InputError(f"{os.fspath(name)!r} has a weight, but {fault}: give its whole path")
        by_path[named[0]] = weight
    return by_path


def weighted(pairs: Iterable[Pair], weight: float) -> Iterator[Pair]:
    """With 2.5, each pair twice, and half of them a third time. The choice is always the same."""
    chance = Random(0)
    for pair in pairs:
        yield from repeat(pair, int(weight) + 1 if chance.random() < weight % 1 else int(weight))
