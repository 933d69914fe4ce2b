"""Span corruption (Raffel et al. 2020, "T5", section 3.1.4)."""

from dataclasses import dataclass

import numpy as np

from tf_transformer.objectives.objective import Random, require_shares, share_of
from tf_transformer.objectives.text_to_text import TextToText


@dataclass(frozen=True)
class SpanCorruption(TextToText):
    """`span`: each chosen span becomes a sentinel. The target is each sentinel and its span.

    It is for a `Transformer`. A row has at most as many spans as there are sentinels.

    >>> from tf_transformer.objectives import SpanCorruption, Tokens
    >>> span = SpanCorruption(Tokens(50, mask_id=4, sentinels=[48, 49]), rate=0.25)
    >>> (source, _), targets, weights = span([range(10, 22)], seed=1)
    >>> int((source == 48).sum()), int(targets[0, 0]), float(weights.sum())
    (1, 48, 5.0)
    """

    rate: float = 0.15
    mean_length: float = 3.0
    name = "span"

    def __post_init__(self) -> None:
        require_shares(rate=self.rate)
        if not 1 <= self.mean_length < np.inf:
            raise ValueError(f"mean_length must be at least 1, not {self.mean_length}")
        if not len(self.tokens.sentinels):
            raise ValueError("span needs Tokens with sentinels")

    def _spans(self, hidden: int) -> int:
        return min(max(1, round(hidden / self.mean_length)), len(self.tokens.sentinels))

    def _target_length(self, length: int) -> int:
        most = int(self.rate * length) + 1
        return most + self._spans(most)

    def _rewrite(self, text: np.ndarray, random: Random) -> tuple[np.ndarray, np.ndarray]:
        positions = np.flatnonzero(self.tokens.is_ordinary(text))
        count = share_of(len(positions), self.rate, random)
        if not count:
            return text, text[:0]
        spans = min(self._spans(count), len(positions) - count + 1)
        # The masked tokens are cut into spans, and each goes into its own gap between the others.
        cuts = np.sort(random.choice(count - 1, spans - 1, replace=False))
        gaps = np.sort(random.choice(len(positions) - count + 1, spans, replace=False))
        hidden = np.zeros(len(text), bool)
        hidden[positions[np.arange(count) + gaps[np.searchsorted(cuts, np.arange(count))]]] = True

        opens = hidden & ~np.append(False, hidden[:-1])
        hidden &= np.cumsum(opens) <= spans  # a special token may have cut a span in two
        opens &= hidden
        sentinels, source = list(self.tokens.sentinels[: opens.sum()]), text.copy()
        source[opens] = sentinels
        target = np.insert(text[hidden], np.flatnonzero(opens[hidden]), sentinels)
        return source[opens | ~hidden], target
