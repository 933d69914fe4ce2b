"""Mixing a corpus's sources by weight: oversampling some files, and undersampling others."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import repeat
from numbers import Real
from pathlib import PurePath
from random import Random

from tf_transformer.data.formats.reading import Pair
from tf_transformer.errors import InputError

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
