"""Sets pairs aside for validation, so that no sentence is also trained on."""

import random
import unicodedata
from collections.abc import Sequence

from tf_transformer.data.readers.seam import Pair


def validation_size(pair_count: int) -> int:
    """About 5% of a corpus: at least one pair, at most 1,000."""
    return max(1, min(1000, round(pair_count / 20)))


def hold_out(pairs: Sequence[Pair], size: int, seed: int) -> tuple[list[Pair], list[Pair]]:
    """Splits `pairs` into the rest and about `size` held-out pairs, each in its first order.

    Pairs that share a sentence, directly or through other pairs, stay together. So fewer than
    `size` may be held out; more, if even the smallest group is larger; and none, if all pairs
    form one group. The rest is never empty.

    >>> hold_out([("Hi", "Salut"), ("hi ", "Bonjour"), ("Run", "Cours")], size=1, seed=0)
    ([('Hi', 'Salut'), ('hi ', 'Bonjour')], [('Run', 'Cours')])
    """
    groups = _linked_groups(pairs)
    random.Random(seed).shuffle(groups)
    room = min(size, len(pairs) - 1)
    # Large groups come last, so that one sentence's many translations are not the whole set.
    groups.sort(key=lambda group: len(group) > max(1, size // 10))
    held: set[int] = set()
    for group in groups:
        if len(held) + len(group) <= room:
            held.update(group)
    if not held and size > 0 and len(groups) > 1:
        smallest = min(groups, key=len)
        held.update(smallest)
    rest = [pair for index, pair in enumerate(pairs) if index not in held]
    return rest, [pairs[index] for index in sorted(held)]


def _linked_groups(pairs: Sequence[Pair]) -> list[list[int]]:
    """The indices of the pairs, in connected components over shared sentences (union-find)."""
    parents = list(range(len(pairs)))

    def root(index: int) -> int:
        while parents[index] != index:
            parents[index] = parents[parents[index]]
            index = parents[index]
        return index

    first_seen: dict[str, int] = {}
    for index, pair in enumerate(pairs):
        for sentence in pair:
            earlier = first_seen.setdefault(_comparable(sentence), index)
            parents[root(index)] = root(earlier)
    groups: dict[int, list[int]] = {}
    for index in range(len(pairs)):
        groups.setdefault(root(index), []).append(index)
    return list(groups.values())


def _comparable(sentence: str) -> str:
    return "".join(unicodedata.normalize("NFKC", sentence).casefold().split())
