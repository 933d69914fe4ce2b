"""What was read, in words: the long form for `inspect`, and the short one for other commands."""

from collections.abc import Iterator, Mapping
from itertools import groupby

import numpy as np

from tf_transformer.data.parallel.corpus import Corpus
from tf_transformer.data.parallel.stored_pairs import StoredPairs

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
