"""Which pairs share a sentence, and so must not be in different splits."""

import unicodedata
from array import array

import numpy as np


def folded(sentence: str) -> str:
    """Equal for sentences that differ only in case, spacing and width."""
    return "".join(unicodedata.normalize("NFKC", sentence).casefold().split())


def first_linked_pair(keys: np.ndarray) -> np.ndarray:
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
    width = keys.shape[1]
    for one, other in zip(*((order[repeats + n] // width).data for n in (0, 1)), strict=True):
        earlier, later = sorted((root(one), root(other)))
        parents[later] = earlier
    return np.fromiter(map(root, range(len(keys))), "int64", len(keys))
