"""Reads GloVe and word2vec files, keeping only the words of a vocabulary."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tf_transformer.data.formats.files import find_file
from tf_transformer.data.vectors.files import Row, read_rows
from tf_transformer.errors import InputError

_SPECIAL = re.compile(r"|\[(PAD|UNK|CLS|SEP|MASK)\]|<(pad|unk|/?s|0x..)>|▁")


@dataclass(frozen=True)
class WordVectors:
    """A vector for each word of a vocabulary. `print` shows how many came from the file.

    >>> import numpy as np
    >>> from tf_transformer.data import WordVectors
    >>> vectors = WordVectors(np.zeros((3, 2)), found=["cat"], lower_cased=[], missing=["Zzz"])
    >>> print(vectors)
    1 of 2 words (50.0%) have a vector of 2 numbers; missing: 'Zzz'
    """

    table: np.ndarray  # (vocabulary, width)
    found: list[str]
    lower_cased: list[str]  # those of `found` that the file has only in lower case
    missing: list[str]

    @property
    def coverage(self) -> float:
        """The share of the words that were found. Special tokens do not count."""
        return len(self.found) / (len(self.found) + len(self.missing))

    def __str__(self) -> str:
        report = (
            f"{len(self.found):,} of {len(self.found) + len(self.missing):,} words "
            f"({self.coverage:.1%}) have a vector of {self.table.shape[1]} numbers"
        )
        if self.lower_cased:
            report += f", {len(self.lower_cased):,} of them by their lower case"
        if self.missing:
            examples = ", ".join(map(repr, self.missing[:5]))
            report += f"; missing: {examples}" + (", …" if len(self.missing) > 5 else "")
        return report


def read_word_vectors(path: str | os.PathLike[str], vocabulary: Sequence[str]) -> WordVectors:
    r"""Looks up each word in a GloVe or word2vec file, text or binary, also in a .gz or .zip.

    `vocabulary[i]` is the word of id i, and id 0 is padding, whose row is zero. A word is looked
    up without a leading `▁`, then in lower case. One that is not found gets a random vector with
    the mean and the spread of those that are.

    >>> import tempfile
    >>> from pathlib import Path
    >>> from tf_transformer.data import read_word_vectors
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = Path(folder, "glove.txt").write_text("cat 1 2\ndog 3 4\n")
    ...     vectors = read_word_vectors(Path(folder, "glove.txt"), ["", "Dog", "emu"])
    >>> vectors.table[:2].tolist(), vectors.missing
    ([[0.0, 0.0], [3.0, 4.0]], ['emu'])
    """
    if isinstance(vocabulary, str | dict):
        raise InputError("the vocabulary must be a list of words, in the order of their ids")
    words = {
        index: str(word)
        for index, word in enumerate(vocabulary)
        if index and not _SPECIAL.fullmatch(word)
    }
    file = find_file(Path(path).expanduser())
    vectors, by_lower_case = _look_up(words, read_rows(file))
    if not vectors:
        raise InputError(
            f"{file} has none of the vocabulary's words: check their language and case"
        )
    known = np.array(list(vectors.values()))
    shape = (len(vocabulary), known.shape[1])
    table = np.random.default_rng(0).normal(known.mean(), known.std(), shape).astype("float32")
    table[0], table[list(vectors)] = 0, known
    return WordVectors(
        table,
        found=[words[index] for index in sorted(vectors)],
        lower_cased=[words[index] for index in sorted(by_lower_case)],
        missing=[word for index, word in words.items() if index not in vectors],
    )


def _look_up(words: dict[int, str], rows: Iterator[Row]) -> tuple[dict[int, np.ndarray], set[int]]:
    exact_ids, lower_ids = defaultdict(list), defaultdict(list)
    for index, word in words.items():
        exact_ids[word.removeprefix("▁")].append(index)
        lower_ids[word.removeprefix("▁").lower()].append(index)
    exact: dict[int, np.ndarray] = {}
    lower: dict[int, np.ndarray] = {}
    for word, read_vector in rows:
        if word in exact_ids or word in lower_ids:  # popping lets a word's first row win
            vector = read_vector()
            exact |= dict.fromkeys(exact_ids.pop(word, ()), vector)
            lower |= dict.fromkeys(lower_ids.pop(word, ()), vector)
    return lower | exact, lower.keys() - exact.keys()
