"""Masked language modelling (Devlin et al. 2019; Liu et al. 2019)."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from keras import ops

from tf_transformer.objectives.objective import (
    Batch,
    Layers,
    Objective,
    Prediction,
    Random,
    chosen_only,
    require_shares,
    share_of,
)


@dataclass(frozen=True)
class MaskedLM(Objective):
    """`mlm`: of the chosen tokens, 80% become the mask, 10% a random token, and 10% stay.

    It is for an `EncoderOnly(head="fill-mask")`. With `whole_words`, a word's pieces are chosen
    together, as long as they fit within the `rate`.

    >>> import tensorflow as tf
    >>> from tf_transformer.objectives import MaskedLM, Tokens
    >>> mlm = MaskedLM(Tokens(vocab_size=50, mask_id=4))
    >>> batches = tf.data.Dataset.range(5, 45).batch(20).batch(2).repeat()
    >>> examples = batches.enumerate().map(lambda step, ids: mlm(ids, seed=step))
    >>> inputs, targets, weights = next(iter(examples))
    >>> weights.numpy().sum(axis=1).tolist()
    [3.0, 3.0]
    """

    rate: float = 0.15
    whole_words: bool = False
    name = "mlm"
    makes_masks = True
    _masked_and_replaced: ClassVar[tuple[float, float]] = (0.8, 0.1)

    def __post_init__(self) -> None:
        require_shares(rate=self.rate)
        if self.whole_words and not len(self.tokens.inside_words):
            raise ValueError("whole_words needs Tokens with inside_words")

    def make(self, rows: np.ndarray, random: Random) -> Batch:
        chosen = np.stack([self._choose(row, random) for row in rows])
        chance, (masked, replaced) = random.random(rows.shape), self._masked_and_replaced
        others = random.choice(self.tokens.ordinary, rows.shape)
        fates = [~chosen, chance < masked, chance < masked + replaced]
        inputs = np.select(fates, [rows, self.tokens.mask_id, others], default=rows)
        return inputs.astype("int32"), rows * chosen, chosen.astype("float32")

    def _choose(self, row: np.ndarray, random: Random) -> np.ndarray:
        positions = np.flatnonzero(self.tokens.is_ordinary(row))
        room, chosen = share_of(len(positions), self.rate, random), np.zeros(len(row), bool)
        if not self.whole_words:
            chosen[random.choice(positions, room, replace=False)] = True
            return chosen
        words = np.split(positions, np.flatnonzero(self.tokens.begins_word(row)[positions])[1:])
        for word in (words[index] for index in random.permutation(len(words))):
            if len(word) <= room:
                chosen[word], room = True, room - len(word)
        return chosen

    def needs(self, model: Any) -> str | None:
        fits = getattr(model, "head_kind", None) == "fill-mask"
        return None if fits else 'an EncoderOnly with head="fill-mask"'

    def predict(
        self, model: Any, layers: Layers, batch: Batch, training: bool | None
    ) -> dict[str, Prediction]:
        inputs, targets, weights = batch
        vectors = model.encode(inputs, training=training)
        weights, targets, chosen = chosen_only(self.rate, weights, targets, vectors)
        logits = model.logits(ops.reshape(chosen, (-1, chosen.shape[-1])), training)
        targets, weights = ops.reshape(targets, (-1,)), ops.reshape(weights, (-1,))
        return {"mlm": Prediction(logits, targets, weights, vectors=vectors)}
