"""Permutation language modelling with two-stream attention (Yang et al. 2019, "XLNet")."""

from dataclasses import dataclass
from typing import Any

import keras
import numpy as np
from keras import ops

from tf_transformer.base import require_positive
from tf_transformer.models.xl import in_segments
from tf_transformer.objectives.encoders import needs_encoder, to_embedding
from tf_transformer.objectives.objective import (
    Batch,
    Layers,
    Objective,
    Prediction,
    Random,
    built,
    chosen_only,
    require_shares,
    share_of,
)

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
