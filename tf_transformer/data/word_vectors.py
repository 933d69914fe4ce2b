"""Reads GloVe and word2vec files, keeping only the words of a vocabulary."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path
from typing import BinaryIO

import numpy as np

from tf_transformer.data.formats.files import CorpusFile, find_file
from tf_transformer.data.formats.text_files import Decoding
from tf_transformer.errors import InputError

# The layouts of word-vector files. Text has a word and its numbers on each line. word2vec and
# fastText put a line `count width` first. word2vec's binary form has that line, then for each word
# its bytes, a space and `width` float32s.

Row = tuple[str, Callable[[], np.ndarray]]  # most words are not wanted, so numbers are read late

MAX_WIDTH = 10_000
_MAX_WORD_BYTES = 10_000
_CHUNK_BYTES = 1 << 16
_HEADER = re.compile(r"\s*([0-9]{1,18})[ \t]+([0-9]{1,18})\s*")
_NUMBER = re.compile(r"(?i)[-+]?(?:(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:e[-+]?[0-9]+)?|nan|inf)")
_SPACES = re.compile("[ \t]+")  # not `\s`, because a no-break space can be part of a word
_NOT_VECTORS = {
    b"\x80": "is a pickle, which is never opened: write it with gensim's save_word2vec_format",
    b"\xba\x16\x4f\x2f": "is a fastText model: use its .vec file",
}


def read_rows(file: CorpusFile) -> Iterator[Row]:
    """Each word in the file, with a function that gives its vector."""
    with file.open() as stream:
        head = stream.read(_CHUNK_BYTES)
        for beginning, complaint in _NOT_VECTORS.items():
            if head.startswith(beginning):
                raise InputError(f"{file} {complaint}")
        first, _, rest = head.partition(b"\n")
        header = _HEADER.fullmatch(first.decode("latin-1"))
        if header and rest.strip() and not _is_text(rest, int(header[2])):
            yield from _binary_rows(stream, rest, int(header[1]), int(header[2]), str(file))
            return
    yield from _text_rows(file)


def _is_text(rest: bytes, width: int) -> bool:
    """Whether digits follow the first word, where a binary file has raw floats."""
    words = re.split(rb"[ \t]", rest.lstrip(), maxsplit=1)
    numbers = re.split(rb"[\r\n]", words[-1][: 4 * width])[0]
    return len(numbers) >= 2 * width - 1 and bool(re.fullmatch(rb"[ -~\t]+", numbers))


def _binary_rows(stream: BinaryIO, data: bytes, count: int, width: int, name: str) -> Iterator[Row]:
    _require_width(width, name)
    start, longest = 0, _MAX_WORD_BYTES + 4 * width
    for number in range(1, count + 1):
        if len(data) - start < longest:
            data, start = data[start:] + stream.read(_CHUNK_BYTES + longest), 0
        space = data.find(b" ", start, start + _MAX_WORD_BYTES)
        end = space + 1 + 4 * width
        if space < 0 or end > len(data):
            raise InputError(f"{name} is cut off at word {number:,} of {count:,}: fetch it again")
        # The C tool cuts long words in the middle of a character.
        word = data[start:space].lstrip(b"\n").decode(errors="replace")
        yield word, partial(_from_bytes, data[space + 1 : end], f"{name}, word {number:,},")
        start = end
    if (data[start:] + stream.read(16)).strip():
        raise InputError(f"{name} holds more than its first line says: fetch it again")


def _text_rows(file: CorpusFile) -> Iterator[Row]:
    numbered = enumerate(file.lines(Decoding()), 1)
    lines = ((number, line.rstrip(" \t")) for number, line in numbered if line.strip())
    first = next(lines, (1, ""))
    if header := _HEADER.fullmatch(first[1]):
        expected, width = int(header[1]), int(header[2])
    else:
        expected, width = None, len(_SPACES.split(first[1].lstrip(" \t"))) - 1
        if not all(map(_NUMBER.fullmatch, _SPACES.split(first[1])[-max(width, 1) :])):
            raise InputError(
                f"{file} is not a GloVe or word2vec file: "
                "each line needs a word and its numbers, with spaces between them"
            )
    _require_width(width, str(file))
    count = 0
    for number, line in lines if header else chain([first], lines):
        count += 1
        if "\t" in line or "  " in line:
            line = _SPACES.sub(" ", line)
        word, *numbers = line.rsplit(" ", width)  # some of GloVe's words hold spaces
        place = f"{file}, line {number},"
        if len(numbers) < width:
            raise InputError(f"{place} has {len(numbers)} numbers, not {width}: mend or drop it")
        word = word.strip(" ")
        if " " in word and re.fullmatch(r"-?[0-9]+\.[0-9]+", word.rpartition(" ")[2]):
            raise InputError(f"{place} has more than {width} numbers: mend or drop it")
        yield word, partial(_from_text, numbers, place)
    if expected not in (None, count):
        raise InputError(f"{file} has {count:,} words, not the {expected:,} of its first line")


def _require_width(width: int, name: str) -> None:
    if not 1 <= width <= MAX_WIDTH:
        raise InputError(
            f"{name} has vectors of {width:,} numbers: the limit is 1 to {MAX_WIDTH:,}"
        )


def _from_bytes(data: bytes, place: str) -> np.ndarray:
    return _finite(np.frombuffer(data, "<f4"), place)


def _from_text(numbers: list[str], place: str) -> np.ndarray:
    with np.errstate(over="ignore"):
        values = [float(text) if _NUMBER.fullmatch(text) else np.nan for text in numbers]
        return _finite(np.array(values).astype("float32"), place)


def _finite(vector: np.ndarray, place: str) -> np.ndarray:
    if not np.isfinite(vector).all():
        raise InputError(f"{place} holds something that is not a finite number: mend or drop it")
    return vector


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
