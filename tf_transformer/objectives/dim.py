"""Deep InfoMax for text (Hjelm et al. 2019; Kong et al. 2020, "InfoWord")."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from keras import ops

from tf_transformer.base import require_positive
from tf_transformer.objectives.objective import (
    Batch,
    Layers,
    Objective,
    Prediction,
    Random,
    needs_encoder,
    padded,
)


@dataclass(frozen=True)
class SpanContrast(Objective):
    """`dim`: a text with a masked span must tell that span from those of the batch's other rows.

    The inputs are the masked rows, and the spans between a start and an end token. One encoder
    reads both. A text and a span are scored by the dot product of their first tokens' vectors.
    All spans have one `length`, or counting the masks would give the answer.

    >>> from tf_transformer.objectives import SpanContrast, Tokens
    >>> dim = SpanContrast(Tokens(50, mask_id=4), length=2)
    >>> (masked, spans), _, _ = dim([[2, 10, 11, 3]], seed=0)
    >>> masked.tolist(), spans.tolist()
    ([[2, 4, 4, 3]], [[2, 10, 11, 3]])
    """

    length: int = 5
    name = "dim"

    def __post_init__(self) -> None:
        require_positive(length=self.length)

    def make(self, rows: np.ndarray, random: Random) -> Batch:
        tokens, masked, spans = self.tokens, rows.copy(), []
        for row in masked:
            so_far = np.append(0, np.cumsum(tokens.is_ordinary(row)))
            firsts = np.flatnonzero(so_far[self.length :] - so_far[: -self.length] == self.length)
            positions = random.choice(firsts) + np.arange(self.length) if len(firsts) else []
            spans.append([tokens.start_id, *row[positions], tokens.end_id])
            row[positions] = tokens.mask_id
        weights = np.array([len(span) > 2 for span in spans], "float32")
        inputs = (masked, padded(spans, self.length + 2, tokens.pad_id))
        return inputs, np.arange(len(rows), dtype="int32"), weights

    def needs(self, model: Any) -> str | None:
        return needs_encoder(model)

    def predict(
        self, model: Any, layers: Layers, batch: Batch, training: bool | None
    ) -> dict[str, Prediction]:
        inputs, _, weights = batch
        texts, spans = (model.encode(ids, training=training)[:, 0] for ids in inputs)
        logits = ops.matmul(texts, ops.transpose(spans)) * texts.shape[-1] ** -0.5  # (batch, batch)
        # Counted here, because a replica has only its own part of the batch.
        own = ops.arange(ops.shape(logits)[0], dtype="int32")
        return {"dim": Prediction(logits, own, weights)}
