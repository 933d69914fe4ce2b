"""Learned positions (Gehring et al. 2017; GPT and BERT have them too)."""

from typing import Any

import keras
from keras import ops

from tf_transformer.base import Tensor, require_positive, variant
from tf_transformer.internals import is_compiled_by_xla
from tf_transformer.positions.position import Position


@variant("learned")
class Learned(Position):
    """Adds row p of a trained table at position p. There is no row from `max_length` on.

    >>> from keras import ops
    >>> from tf_transformer import PositionalEmbedding
    >>> from tf_transformer.positions import Learned
    >>> embed = PositionalEmbedding(10, 4, position=Learned(max_length=8))
    >>> tuple(embed(ops.array([[5, 6]])).shape), embed.count_params() == (10 + 8) * 4
    ((1, 2, 4), True)
    """

    def __init__(self, max_length: int = 1024, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        require_positive(max_length=max_length)
        self.max_length = max_length

    def build_for_embeddings(self, d_model: int) -> None:
        self.embeddings = self.add_weight(
            name="embeddings",
            shape=(self.max_length, d_model),
            initializer=keras.initializers.RandomNormal(stddev=0.5),  # about as loud as sinusoids
        )

    def add_to_embeddings(self, x: Tensor, offset: Tensor) -> Tensor:
        length = ops.shape(x)[1]
        end = offset + length
        if isinstance(end, int) and end > self.max_length:
            raise ValueError(
                f"the input has {end} positions, but only {self.max_length} are learned: "
                f"shorten it, or use position=Learned(max_length={end})"
            )
        positions = ops.arange(length, dtype="int32") + offset
        rows = ops.take(self.embeddings, positions, axis=0)
        if is_compiled_by_xla():  # it cannot raise an error, and would quietly repeat the last row
            rows = ops.where(ops.expand_dims(positions < self.max_length, -1), rows, float("nan"))
        return x + ops.cast(rows, x.dtype)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"max_length": self.max_length}
