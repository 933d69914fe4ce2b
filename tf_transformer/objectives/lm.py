"""Language modelling: GPT's (Radford et al. 2018), ELMo's two directions, and XLNet's orders."""

from dataclasses import dataclass
from typing import Any

import keras
import numpy as np
from keras import ops

from tf_transformer.base import require_positive
from tf_transformer.models import DecoderOnly
from tf_transformer.models.xl import in_segments
from tf_transformer.objectives.objective import (
    Batch,
    Layers,
    Objective,
    Prediction,
    Random,
    built,
    chosen_only,
    needs_encoder,
    padded,
    require_shares,
    share_of,
    to_embedding,
)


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


# Permutation language modelling with two-stream attention (Yang et al. 2019, "XLNet").

_IN_ATTENTION = ("rotate", "add_to_logits", "add_to_values")


@dataclass(frozen=True)
class PermutationLM(Objective):
    """`plm`: the tokens get a random order, and the last `rate` of them are predicted in turn.

    The inputs are the ids as they stand, and ranks: 0 for the context, then 1, 2, … for the
    targets. A target is predicted from lower ranks, and from a memory of the segment before its
    own. It is for an `EncoderOnly(position="xl")` in a `Pretrainer`.

    >>> from tf_transformer.objectives import PermutationLM, Tokens
    >>> (ids, ranks), _, _ = PermutationLM(Tokens(50, mask_id=4))([range(5, 23)], seed=0)
    >>> sorted(ranks[0].tolist())[-4:]
    [0, 1, 2, 3]
    """

    rate: float = 1 / 6
    segment_length: int = 64
    name = "plm"

    def __post_init__(self) -> None:
        require_shares(rate=self.rate)
        require_positive(segment_length=self.segment_length)

    def make(self, rows: np.ndarray, random: Random) -> Batch:
        ranks = np.zeros_like(rows)
        for own, row in zip(ranks, rows, strict=True):
            order = random.permutation(np.flatnonzero(self.tokens.is_ordinary(row)))
            count = share_of(len(order), self.rate, random)
            own[order[:count]] = np.arange(count) + 1
        return (rows, ranks), np.where(ranks > 0, rows, 0), (ranks > 0).astype("float32")

    def needs(self, model: Any) -> str | None:
        # The query stream has no embedding of its position, so attention must tell it.
        if needs_encoder(model) or not model.embedding.position.overrides(*_IN_ATTENTION):
            return 'an EncoderOnly with relative positions, such as "xl"'
        return None

    def create_layers(self, model: Any) -> Layers:
        width = model.encoder.d_model
        query = keras.layers.Embedding(1, width, "random_normal", **model.named("query"))
        return {"query": built(query, None), "plm": to_embedding(model, "plm", width)}

    def predict(
        self, model: Any, layers: Layers, batch: Batch, training: bool | None
    ) -> dict[str, Prediction]:
        (ids, ranks), targets, weights = batch
        content, real = model.embed(ids), model.embedding.compute_mask(ids)
        content = model.projection(content) if model.projection else content
        # The query stream begins as one trained vector, the same at every position.
        streams = {"ranks": ranks, "queries": layers["query"](ops.zeros_like(ids))}
        x = in_segments(model.encoder, self.segment_length, content, real, training, **streams)
        weights, targets, x = chosen_only(self.rate, weights, targets, x)
        return {"plm": Prediction(model.embedding.logits(layers["plm"](x)), targets, weights)}
