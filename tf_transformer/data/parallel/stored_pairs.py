"""Pairs in a temporary file. Memory holds a few numbers for each pair, and none of the text."""

from __future__ import annotations

import copy
import tempfile
import unicodedata
import weakref
from array import array
from collections.abc import Iterable, Iterator
from itertools import compress

import numpy as np

from tf_transformer.data.formats.reading import Pair

_BYTES_AT_ONCE = 1 << 20


def sentence_key(sentence: str) -> int:
    """Equal for sentences that differ only in case, spacing and width. Valid in this process."""
    return hash("".join(unicodedata.normalize("NFKC", sentence).casefold().split()))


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
