"""The objectives for an encoder and a decoder: BART's denoising, and T5's span corruption."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tf_transformer.models import EncoderDecoder
from tf_transformer.objectives.objective import (
    Batch,
    Objective,
    Random,
    padded,
    require_shares,
    share_of,
)


class TextToText(Objective):
    """A subclass turns each text into a source and a target. Both get an end token."""

    def _rewrite(self, text: np.ndarray, random: Random) -> tuple[np.ndarray, np.ndarray]:
        """A source no longer than the text, and a target within `_target_length`."""
        raise NotImplementedError

    def _target_length(self, length: int) -> int:
        return length

    def make(self, rows: np.ndarray, random: Random) -> Batch:
        pad, start, end = self.tokens.pad_id, self.tokens.start_id, self.tokens.end_id
        texts = [row[row != pad] for row in rows]
        texts = [text[:-1] if len(text) and text[-1] == end else text for text in texts]
        sources, targets = zip(*(self._rewrite(text, random) for text in texts), strict=True)
        width = self._target_length(rows.shape[1]) + 1
        source = padded([np.append(each, end) for each in sources], rows.shape[1] + 1, pad)
        inputs = padded([np.append(start, each) for each in targets], width, pad)
        labels = padded([np.append(each, end) for each in targets], width, 0)
        return (source, inputs), labels, (inputs != pad).astype("float32")

    def needs(self, model: Any) -> str | None:
        return None if isinstance(model, EncoderDecoder) else "a Transformer"


# Denoising autoencoding (Lewis et al. 2020, "BART", section 2.2).

_MEAN_SPAN = 3


@dataclass(frozen=True)
class Denoising(TextToText):
    """`dae`: the source is the text with noise, and the target is the text.

    It is for a `Transformer`. The defaults are BART's. The noises apply in this order:

    Args:
        shuffle: Puts the sentences in a random order.
        rotate: Begins at a random token, and wraps around.
        infill: The share of tokens in spans that become one mask each. A span's length is drawn
            from Poisson(3), and one of length 0 inserts a mask.
        mask, delete: The shares of the remaining tokens that become the mask, or vanish.

    >>> import numpy as np
    >>> from tf_transformer.objectives import Denoising, Tokens
    >>> dae = Denoising(Tokens(50, mask_id=4), infill=0, delete=0.5)
    >>> (source, _), targets, _ = dae([[10, 11, 12, 13]], seed=0)
    >>> int(np.count_nonzero(source)), targets.tolist()
    (3, [[10, 11, 12, 13, 3]])
    """

    shuffle: bool = True
    rotate: bool = False
    infill: float = 0.3
    mask: float = 0.0
    delete: float = 0.0
    name = "dae"

    def __post_init__(self) -> None:
        for name in ("infill", "mask", "delete"):
            if not 0 <= getattr(self, name) < 1:
                raise ValueError(f"{name} must be from 0 to under 1, not {getattr(self, name)}")

    def _rewrite(self, text: np.ndarray, random: Random) -> tuple[np.ndarray, np.ndarray]:
        opening = int(len(text) > 0 and text[0] == self.tokens.start_id)  # it stays in front
        noisy = text[opening:].copy()
        if self.shuffle:
            sentences = np.split(noisy, self.tokens.sentence_breaks(noisy))
            noisy = np.concatenate([sentences[n] for n in random.permutation(len(sentences))])
        if self.rotate and len(noisy):
            noisy = np.roll(noisy, random.integers(len(noisy)))
        noisy = self._infilled(noisy, random)
        noisy[self._some(noisy, self.mask, random)] = self.tokens.mask_id
        noisy = np.delete(noisy, self._some(noisy, self.delete, random))
        return np.append(text[:opening], noisy), text

    def _some(self, text: np.ndarray, rate: float, random: Random) -> np.ndarray:
        positions = np.flatnonzero(self.tokens.is_ordinary(text))
        return random.choice(
            positions, share_of(len(positions), rate, random) if rate else 0, False
        )

    def _infilled(self, text: np.ndarray, random: Random) -> np.ndarray:
        ordinary, mask = self.tokens.is_ordinary(text).tolist(), self.tokens.mask_id
        left, noisy = len(self._some(text, self.infill, random)), text.tolist()
        while left:
            wanted = min(random.poisson(_MEAN_SPAN), left)
            first = last = int(random.choice(np.flatnonzero(ordinary)))
            while last < min(first + wanted, len(noisy)) and ordinary[last]:
                last += 1
            if last > first or len(noisy) < len(text):  # an insertion needs room
                noisy[first:last], ordinary[first:last] = [mask], [False]
                left -= last - first
        return np.array(noisy, "int32")


# Span corruption (Raffel et al. 2020, "T5", section 3.1.4).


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
