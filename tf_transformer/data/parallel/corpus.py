"""Reads a corpus from any source, and says what was read."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, groupby, islice
from typing import Any, Generic, TypeVar

import numpy as np

from tf_transformer.data.formats.reading import Hints, Pair, Reading
from tf_transformer.data.parallel.readers.in_memory import is_dataset, read_in_memory
from tf_transformer.data.parallel.stored_pairs import (
    StoredPairs,
    Weights,
    held_out,
    validation_size,
    weighted,
    weights_by_path,
)
from tf_transformer.data.tfds.spec import parse_tfds_spec
from tf_transformer.errors import InputError

# A path or `tfds:NAME`; several; or pairs, or dicts by language, as in a `tf.data.Dataset`.
Data = str | os.PathLike[str] | Iterable[Any]
Pairs = TypeVar("Pairs", list[Pair], StoredPairs)
NO_HINTS = Hints()


@dataclass
class Corpus(Generic[Pairs]):
    """Sentence pairs, and what the user should know about how they were read.

    `source` and `target` are language codes, or "source" and "target" where nothing names them.
    `skipped` counts the rows left out, by reason, and `places` has the first few of each as
    (file, "line" or "row", number). Each of the `notes` is one line.
    """

    pairs: Pairs
    source: str
    target: str
    skipped: Counter[str] = field(default_factory=Counter)
    notes: list[str] = field(default_factory=list)
    places: dict[str, list[tuple[str, str, int]]] = field(default_factory=dict)


def _stream_pairs(
    data: Any, reading: Reading, default_split: str, weights: Weights | None
) -> Iterator[Pair]:
    """Yields the pairs, of which there must be at least one."""
    paths, found = _paths(data), False
    parts = groupby(paths, weights_by_path(paths, weights or {}).__getitem__)
    read = (weighted(_read(list(part), reading, default_split), weight) for weight, part in parts)
    for pair in chain.from_iterable(read) if paths else read_in_memory(data, reading):
        found = True
        yield pair
    if not found:
        reasons = ", ".join(f"{reason}: {count:,}" for reason, count in reading.skipped.items())
        why = f" (skipped {reasons})" if reasons else ""
        raise InputError(
            f"{_name(data)} has no sentence pairs{why}: give data with text on both sides"
        )


def _read(paths: list[str], reading: Reading, default_split: str) -> Iterator[Pair]:
    # Only here, so that pairs in memory need none of the libraries for files.
    from tf_transformer.data.parallel.readers.choice import read_paths

    for spec, group in groupby(paths, parse_tfds_spec):
        if spec is None:
            yield from read_paths(list(group), reading)
        else:
            from tf_transformer.data.tfds.pairs import read_tfds

            yield from read_tfds(spec, spec.split or default_split, reading)


def read_corpus(
    data: Data,
    source: str | None = None,
    target: str | None = None,
    *,
    default_split: str = "train",
    hints: Hints = NO_HINTS,
    into: Callable[[Iterable[Pair]], Any] = list,
    weights: Weights | None = None,
) -> Corpus[Any]:
    """Reads the pairs `into` a list or `StoredPairs`. The data may name the languages."""
    # An earlier corpus's stand-ins for unknown languages ask for no language here.
    reading = Reading(
        None if source == "source" else source, None if target == "target" else target, hints
    )
    return Corpus(
        into(_stream_pairs(_checked(data), reading, default_split, weights)),
        reading.source or "source",
        reading.target or "target",
        reading.skipped,
        reading.notes,
        reading.places,
    )


def read_training_data(
    data: Data,
    valid: Data | None = None,
    source: str | None = None,
    target: str | None = None,
    seed: int = 0,
) -> tuple[Corpus[list[Pair]], Corpus[list[Pair]]]:
    """The training and the validation corpus, in memory.

    `data` and `valid` are each a path or `"tfds:NAME"`, a list of those, a list of
    `(source, target)` strings, or a `tf.data.Dataset` of such pairs or of dicts by language.
    Validation is `valid` if given; else a TFDS data set's own validation split, if `data` names
    no split; else pairs held out of `data`. Each corpus has `pairs`, `source`, `target`, a count
    of the rows `skipped` for each reason, and `notes`.

    >>> from tf_transformer.data import read_training_data
    >>> training, validation = read_training_data("tfds:practice_zh_en")
    >>> training.source, len(training.pairs), len(validation.pairs)
    ('zh', 12000, 300)
    >>> pairs = [(f"page {n}", f"Seite {n}") for n in range(100)]
    >>> training, validation = read_training_data(pairs, source="en", target="de")
    >>> len(training.pairs), len(validation.pairs)
    (95, 5)
    """
    stored: Sequence[Corpus[Any]] = store_training_data(data, valid, source, target, seed)
    training, validation = (replace(corpus, pairs=list(corpus.pairs)) for corpus in stored)
    return training, validation


def store_training_data(
    data: Data,
    valid: Data | None,
    source: str | None,
    target: str | None,
    seed: int,
    hints: Hints = NO_HINTS,
    weights: Weights | None = None,
) -> tuple[Corpus[StoredPairs], Corpus[StoredPairs]]:
    """`read_training_data`, with the text on disk."""
    data, valid = _checked(data), _checked([] if valid is None else valid)
    training = read_corpus(data, source, target, hints=hints, into=StoredPairs, weights=weights)
    source, target = training.source, training.target
    if valid := valid or with_validation_split(data):
        return training, read_corpus(
            valid, source, target, default_split="validation", hints=hints, into=StoredPairs
        )
    pairs = training.pairs
    held = held_out(pairs.keys, validation_size(len(pairs)), seed)
    if not held.any():
        raise InputError(
            f"{_name(data)} has no pair that shares no sentence with the rest, so "
            "none can be held out for validation: add more pairs, or give --valid"
        )
    return replace(training, pairs=pairs.where(~held)), Corpus(pairs.where(held), source, target)


def with_validation_split(data: Data) -> list[str]:
    """Those arguments that are TFDS data sets with a validation split, and name no split."""
    found = []
    for argument in _paths(_checked(data)):
        if (spec := parse_tfds_spec(argument)) and not spec.split:
            from tf_transformer.data.tfds.pairs import has_split

            found += [argument] if has_split(spec, "validation") else []
    return found


def _checked(data: Any) -> Data:
    """The data with paths as a list, so that they can be looked at more than once."""
    if isinstance(data, str | os.PathLike):
        return [data] if data else []
    if is_dataset(data):
        return data
    # A dict or a data frame would give only its keys.
    if not np.iterable(data) or isinstance(data, bytes) or hasattr(data, "keys"):
        raise InputError(
            f"cannot read pairs from a value of type {type(data).__name__}: give a path, a list "
            "of paths or of (source, target) pairs, or a tf.data.Dataset"
        )
    items = iter(data)
    first = list(islice(items, 1))
    if first and not isinstance(first[0], str | os.PathLike):
        return chain(first, items)
    paths = [*first, *items]
    if not all(isinstance(path, str | os.PathLike) for path in paths):
        raise InputError("the data mixes paths with other things: give only paths, or only pairs")
    return paths


def _paths(data: Data) -> list[str]:
    """The paths and `tfds:` names of checked data. Pairs have none."""
    return [os.fspath(path) for path in data] if isinstance(data, list) else []


def _name(data: Data) -> str:
    return " + ".join(_paths(data)) or "the data"


_EXAMPLES = 3


def summary(role: str, corpus: Corpus, unused: Mapping[str, int] | None = None) -> Iterator[str]:
    """The counts in one line, and then the notes. `unused` pairs were left out after reading."""
    unused = unused or {}
    skipped = {**corpus.skipped, **unused}
    reasons = ", ".join(f"{count:,} ({reason})" for reason, count in skipped.items() if count)
    used = len(corpus.pairs) - sum(unused.values())
    line = f"{role}: {used:,} pairs, {corpus.source} → {corpus.target}"
    yield line + (f"; skipped {reasons}" if reasons else "")
    yield from (f"  {note}" for note in corpus.notes)


def details(role: str, corpus: Corpus[StoredPairs]) -> Iterator[str]:
    """The summary, then places, examples, lengths and duplicates."""
    yield from summary(role, corpus)
    for reason, count in corpus.skipped.items():
        places = corpus.places[reason]
        files = [
            f"{name}, {unit} {', '.join(str(place[2]) for place in group)}"
            for (name, unit), group in groupby(places, lambda place: place[:2])
        ]
        more = f", and {count - len(places):,} more" if count > len(places) else ""
        yield f"  skipped, {reason}: {'; '.join(files)}{more}"
    for source, target in corpus.pairs.sample(_EXAMPLES):
        yield f"  example: {source[:100]} → {target[:100]}"
    facts = ((len(pair[0]), len(pair[1]), hash(pair)) for pair in corpus.pairs)
    *lengths, pair_keys = np.fromiter(facts, np.dtype(("int64", 3)), len(corpus.pairs)).T
    for language, side in zip((corpus.source, corpus.target), lengths, strict=True):
        least, median, high, most = np.quantile(side, [0, 0.5, 0.99, 1], method="higher")
        yield (
            f"  length of {language} in characters: shortest {least:,}, median {median:,}, "
            f"99% within {high:,}, longest {most:,}"
        )
    keys = corpus.pairs.keys
    yield f"  duplicates: {_repeats(pair_keys):,} pairs repeat an earlier pair exactly"
    yield f"  sources that repeat, ignoring case and spacing: {_repeats(keys[:, 0]):,}"
    yield f"  pairs with the same text on both sides: {np.sum(keys[:, 0] == keys[:, 1]):,}"


def _repeats(keys: np.ndarray) -> int:
    return len(keys) - len(np.unique(keys))


def overlap(training: StoredPairs, validation: StoredPairs) -> tuple[int, str]:
    """How many validation pairs share a sentence with training, and a line that says so."""
    shared = np.stack([np.isin(validation.keys[:, n], training.keys[:, n]) for n in (0, 1)], 1)
    count = int(shared.any(1).sum())
    return count, (
        f"overlap: {count:,} of {len(validation):,} validation pairs share a sentence with "
        f"training ({shared[:, 0].sum():,} their source, {shared[:, 1].sum():,} their target)"
    )
