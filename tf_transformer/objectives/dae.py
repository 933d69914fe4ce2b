"""Denoising autoencoding (Lewis et al. 2020, "BART", section 2.2)."""

from dataclasses import dataclass

import numpy as np

from tf_transformer.objectives.objective import Random, share_of
from tf_transformer.objectives.text_to_text import TextToText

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
