"""Sets pairs aside for validation, so that no sentence is also trained on."""

import random
from array import array
from collections.abc import Sequence
from itertools import compress

import numpy as np

from tf_transformer.data.formats.reading import Pair
from tf_transformer.data.parallel.stored_pairs import sentence_key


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
        _first_linked_pair(keys), return_inverse=True, return_counts=True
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


def _first_linked_pair(keys: np.ndarray) -> np.ndarray:
    """For each pair, the first in its connected component over shared sentences (union-find)."""
    parents = array("q", range(len(keys)))

    def root(index: int) -> int:
        while parents[index] != index:
            parents[index] = parents[parents[index]]
            index = parents[index]
        return index

    order = np.argsort(keys, axis=None)
    in_order = keys.ravel()[order]
    repeats = np.flatnonzero(in_order[1:] == in_order[:-1])
    del in_order
    for one, other in zip(*((order[repeats + n] // 2).data for n in (0, 1)), strict=True):
        earlier, later = sorted((root(one), root(other)))
        parents[later] = earlier
    return np.fromiter(map(root, range(len(keys))), "int64", len(keys))
