"""Tokenised pairs in a file, from which a batch reads only its own rows.

The file holds each pair's source and target ids (int32), then all their lengths (int32), then the
number of pairs and a CRC-32 of all that comes before (int64), little-endian.
"""

from __future__ import annotations

import io
import zlib
from collections.abc import Iterable, Sequence
from itertools import chain, islice
from threading import Lock
from typing import Any, BinaryIO

import numpy as np

from tf_transformer.data.formats.reading import Pair
from tf_transformer.text.subwords import END_ID

_PAIRS_AT_ONCE = 4096
_PAIRS_TO_COUNT = 200_000
_BYTES_AT_ONCE = 1 << 20
_TRAILER_BYTES = 16


def write_examples(
    pairs: Iterable[Pair], tokenizer: Any, file: BinaryIO, max_tokens: float = np.inf
) -> None:
    """Writes the pairs that have at most `max_tokens` on each side, the end token included.

    `tokenizer` may be a (source, target) pair.
    """
    tokenizers = tokenizer if isinstance(tokenizer, tuple) else (tokenizer, tokenizer)
    remaining, all_lengths, checksum = iter(pairs), [np.zeros((0, 2), "<i4")], 0
    while group := list(islice(remaining, _PAIRS_AT_ONCE)):
        sides = zip(tokenizers, zip(*group, strict=True), strict=True)
        encoded = zip(*(own.encode(texts) for own, texts in sides), strict=True)
        kept = (pair for pair in encoded if max(map(len, pair)) < max_tokens)
        rows = [[*ids, END_ID] for pair in kept for ids in pair]
        data = np.fromiter(chain.from_iterable(rows), "<i4").tobytes()
        file.write(data)
        checksum = zlib.crc32(data, checksum)
        all_lengths.append(np.array(list(map(len, rows)), "<i4").reshape(-1, 2))
    lengths = np.concatenate(all_lengths)
    file.write(lengths.tobytes())
    file.write(np.array([len(lengths), zlib.crc32(lengths.tobytes(), checksum)], "<i8").tobytes())


class Examples:
    """What `write_examples` wrote. A damaged file raises ValueError."""

    def __init__(self, file: BinaryIO) -> None:
        self._file, self._lock = file, Lock()  # tf.data may read from several threads
        size = file.seek(0, io.SEEK_END) - _TRAILER_BYTES
        file.seek(0)
        checksum = 0
        while data := file.read(max(0, min(_BYTES_AT_ONCE, size - file.tell()))):
            checksum = zlib.crc32(data, checksum)
        count, expected = np.frombuffer(file.read(), "<i8").tolist()
        if checksum != expected or not 0 <= 8 * count <= size:
            raise ValueError("the examples are damaged")
        file.seek(size - 8 * count)
        self.lengths = np.frombuffer(file.read(8 * count), "<i4").reshape(-1, 2)  # source, target
        self._ends = np.cumsum(self.lengths.sum(axis=1), dtype="int64")
        if 4 * self._ends[-1:].sum() + 8 * count != size:
            raise ValueError("the examples are damaged")

    @classmethod
    def in_memory(
        cls, pairs: Iterable[Pair], tokenizer: Any, max_tokens: float = np.inf
    ) -> Examples:
        """For pairs that fit in memory, such as a validation set."""
        file = io.BytesIO()
        write_examples(pairs, tokenizer, file, max_tokens)
        return cls(file)

    def padded(self, indices: Iterable[Any], rows: int, widths: Sequence[int]) -> list[np.ndarray]:
        """Source and target ids, each `(rows, width)`, with zeros where no pair fills them.

        Each of `indices` is a row's pair, or an array of those that are packed into it.
        """
        sides = [np.zeros((rows, width), "int32") for width in widths]
        for row, pairs in enumerate(indices):
            parts = zip(*map(self._read, np.ravel(pairs).tolist()), strict=True)
            for side, ids in zip(sides, map(np.concatenate, parts), strict=True):
                side[row, : len(ids)] = ids
        return sides

    def target_counts(self, vocab_size: int) -> np.ndarray:
        """How often each id stands in the targets of evenly spaced pairs: `(vocab_size,)`."""
        spaced = range(0, len(self.lengths), -(-len(self.lengths) // _PAIRS_TO_COUNT))
        targets = np.concatenate([self._read(index)[1] for index in spaced])
        return np.bincount(targets, minlength=vocab_size)

    def _read(self, index: int) -> tuple[np.ndarray, np.ndarray]:
        source, target = self.lengths[index].tolist()
        with self._lock:
            self._file.seek(4 * (int(self._ends[index]) - source - target))
            ids = np.frombuffer(self._file.read(4 * (source + target)), "<i4")
        return ids[:source], ids[source:]
