"""Language modelling: GPT's (Radford et al. 2018), and ELMo's two ways (Peters et al. 2018)."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from keras import ops

from tf_transformer.models import DecoderOnly
from tf_transformer.objectives.objective import Batch, Layers, Objective, Prediction, Random, padded


@dataclass(frozen=True)
class LanguageModel(Objective):
    """`lm`: each token predicts its neighbour.

    `"forward"` and `"backward"`, which reverses each row, are for a `DecoderOnly`. `"both"` is for
    an `EncoderOnly(direction="both")`. Its targets are `(batch, 2, length)`: next, and previous.

    >>> from tf_transformer.objectives import LanguageModel, Tokens
    >>> inputs, targets, weights = LanguageModel(Tokens(20, mask_id=4))([[7, 8, 9, 0]], seed=0)
    >>> inputs.tolist(), targets.tolist(), weights.tolist()
    ([[7, 8, 9]], [[8, 9, 0]], [[1.0, 1.0, 0.0]])
    """

    direction: str = "forward"
    name = "lm"

    def __post_init__(self) -> None:
        if self.direction not in ("forward", "backward", "both"):
            raise ValueError(f"direction must be forward, backward or both, not {self.direction!r}")

    def make(self, rows: np.ndarray, random: Random) -> Batch:
        pad = self.tokens.pad_id
        if self.direction == "backward":
            rows = padded([row[row != pad][::-1] for row in rows], rows.shape[1], pad)
        if self.direction == "both":
            wider = np.pad(rows, [(0, 0), (1, 1)], constant_values=pad)
            inputs, targets = rows, np.stack([wider[:, 2:], wider[:, :-2]], axis=1)
            counted = (targets != pad) & (rows != pad)[:, None]
        else:
            inputs, targets = rows[:, :-1], rows[:, 1:]
            counted = targets != pad
        return inputs, targets * counted, counted.astype("float32")

    def needs(self, model: Any) -> str | None:
        if self.direction != "both":
            return None if isinstance(model, DecoderOnly) else "a DecoderOnly"
        is_two_way = getattr(model, "direction", None) == "both"
        return None if is_two_way else 'an EncoderOnly with direction="both"'

    def predict(
        self, model: Any, layers: Layers, batch: Batch, training: bool | None
    ) -> dict[str, Prediction]:
        if self.direction != "both":
            return super().predict(model, layers, batch, training)
        inputs, targets, weights = batch
        # Each stack predicts alone. Joined, their states would show every token its answer.
        halves = ops.split(model.encode(inputs, training=training), 2, axis=2)
        return {
            name: Prediction(model.embedding.logits(halves[n]), targets[:, n], weights[:, n], 0.5)
            for n, name in enumerate(("lm", "backward_lm"))
        }
