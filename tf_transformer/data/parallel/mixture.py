"""Several tasks as one corpus: a prefix asks for each, and a temperature sets its share."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from tf_transformer.data.formats.reading import Hints, Pair
from tf_transformer.data.parallel.corpus import Corpus, Data, read_corpus
from tf_transformer.data.parallel.stored_pairs import StoredPairs, held_out, validation_size
from tf_transformer.errors import InputError

_MOST_PREFIX_CHARACTERS = 100


class _Task(NamedTuple):
    prefix: str
    data: Data
    source: str
    target: str
    valid: Data | None = None


class Mixture:
    """The data for a model of several tasks (Raffel et al. 2020, section 3.5.2). `train` takes it.

    Args:
        tasks: For each, `(prefix, data, source, target)` and perhaps validation data. `source`
            and `target` are languages, or a table's headings or column numbers. The prefix goes
            before each source. `mixture.tasks` lists them.
        temperature: A task of n pairs is drawn in proportion to n^(1 / temperature).

    >>> from tf_transformer.data import Mixture
    >>> tasks = [("to German:", "big", "en", "de"), ("to Welsh:", "small", "en", "cy")]
    >>> Mixture(tasks, temperature=2).shares([9000, 1000]).round(2).tolist()
    [0.75, 0.25]
    """

    def __init__(self, tasks: Iterable[Sequence[Any]], temperature: float = 2.0) -> None:
        tasks = list(tasks)
        if not tasks or any(isinstance(task, str) or len(task) not in (4, 5) for task in tasks):
            raise InputError("each task needs a prefix, data, a source and a target, in that order")
        self.tasks = [_Task(" ".join(task[0].split()), *task[1:]) for task in tasks]
        prefixes = prefixes_of(self)
        if not all(0 < len(prefix) <= _MOST_PREFIX_CHARACTERS for prefix in prefixes):
            raise InputError(f"a prefix must have 1 to {_MOST_PREFIX_CHARACTERS} characters")
        if len({*prefixes}) < len(tasks):
            raise InputError("two tasks have the same prefix: give each its own")
        if not 1 <= temperature <= math.inf:
            raise InputError(f"the temperature must be at least 1, not {temperature}")
        self._temperature = temperature

    def shares(self, sizes: Sequence[int]) -> np.ndarray:
        """Each task's share of the training pairs, if the tasks have this many."""
        weights = np.array(sizes, float) ** (1 / self._temperature)
        return weights / weights.sum()


def prefixes_of(mixture: Mixture) -> list[str]:
    """The words that ask for each task."""
    return [task.prefix for task in mixture.tasks]


def store_mixture(
    mixture: Mixture, seed: int, hints: Hints
) -> tuple[Corpus[StoredPairs], Corpus[StoredPairs]]:
    """Training and validation pairs. The largest task is there once, and the others repeat."""
    tasks, prefixes = mixture.tasks, prefixes_of(mixture)
    corpora, valid = zip(*(_read(task, len(tasks), seed, hints) for task in tasks), strict=True)
    _require_different(tasks, corpora, valid)
    # What one task validates on, another must not train on, in either direction.
    asked = np.concatenate([pairs.keys[:, 0] for pairs in valid])
    parts = [c.pairs.where(~np.isin(c.pairs.keys, asked).any(axis=1)) for c in corpora]
    sizes = [len(part) for part in parts]
    if not all(sizes):
        prefix = prefixes[sizes.index(0)]
        raise InputError(f"every pair of {prefix!r} is used for validation: add more pairs")
    shares = mixture.shares(sizes)
    counts = np.round(shares / shares.max() * max(sizes)).astype(int).tolist()
    mixed = Corpus(StoredPairs(_joined(prefixes, parts, counts)), "source", "target")
    for prefix, corpus, part, share in zip(prefixes, corpora, parts, shares, strict=True):
        mixed.notes += [f"{prefix} {len(part):,} pairs, drawn {share:.0%} of the time"]
        mixed.notes += corpus.notes
        mixed.skipped += corpus.skipped
        for reason, places in corpus.places.items():
            mixed.places.setdefault(reason, places)
    validation = StoredPairs(_joined(prefixes, valid, [len(pairs) for pairs in valid]))
    return mixed, Corpus(validation, "source", "target")


def _require_different(
    tasks: list[_Task], corpora: Sequence[Corpus], valid: Sequence[StoredPairs]
) -> None:
    """A table without a header gives its first two columns, whichever languages are asked."""
    first_with: dict[bytes, _Task] = {}
    for task, corpus, held in zip(tasks, corpora, valid, strict=True):
        summary = np.concatenate([corpus.pairs.keys, held.keys]).sum(axis=0).tobytes()
        other = first_with.setdefault(summary, task)
        if (other.source, other.target) != (task.source, task.target):
            raise InputError(
                f"{other.prefix!r} and {task.prefix!r} read the same columns of a table "
                "without a header: give the columns' numbers, as 2 1"
            )


def _read(task: _Task, task_count: int, seed: int, hints: Hints) -> tuple[Corpus[Any], StoredPairs]:
    sides: tuple[str | None, str | None] = (task.source, task.target)
    if f"{task.source}{task.target}".isdecimal():
        columns = Hints.parse(columns=f"{task.source},{task.target}").columns
        sides, hints = (None, None), replace(hints, columns=columns)

    def read(data: Data, split: str) -> Corpus[Any]:
        return read_corpus(data, *sides, default_split=split, hints=hints, into=StoredPairs)

    corpus = read(task.data, "train")
    if task.valid:
        return corpus, read(task.valid, "validation").pairs
    # By the sources alone, since a label is the target of many rows.
    size = -(-validation_size(len(corpus.pairs)) // task_count)
    held = held_out(corpus.pairs.keys[:, [0, 0]], size, seed)
    if not held.any():
        raise InputError(f"{task.prefix!r} has too few pairs to hold some out: add more")
    return replace(corpus, pairs=corpus.pairs.where(~held)), corpus.pairs.where(held)


def _joined(prefixes: list[str], parts: Sequence[StoredPairs], counts: list[int]) -> Iterator[Pair]:
    for prefix, pairs, count in zip(prefixes, parts, counts, strict=True):
        whole, rest = divmod(count, len(pairs))
        for source, target in chain(*[pairs] * whole, pairs.sample(rest)):
            yield f"{prefix} {source}", target
