"""Relative positions (Shaw et al. 2018)."""

from typing import Any

import keras
from keras import ops

from tf_transformer.base import Tensor, require_positive, variant
from tf_transformer.positions.position import ByDistance


@variant("relative")
class Relative(ByDistance):
    """Query i sees key j as k + aᴷ[j − i] and its value as v + aⱽ[j − i].

    So qᵢ · aᴷ[j − i] / √head_dim joins the logit, and Σⱼ weightᵢⱼ aⱽ[j − i] joins the output.
    Distances are clipped to ± `max_distance`, and the heads share both tables.

    >>> from keras import ops
    >>> from tf_transformer import MultiHeadAttention
    >>> from tf_transformer.positions import Relative
    >>> attention = MultiHeadAttention(2, 8, position=Relative(max_distance=3))
    >>> _ = attention(ops.ones((1, 9, 8)), ops.ones((1, 9, 8)))
    >>> tuple(attention.position.key_embeddings.shape)
    (7, 4)
    """

    needs_equal_dims = True

    def __init__(self, max_distance: int = 16, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        require_positive(max_distance=max_distance)
        self.max_distance = max_distance

    def build_for_attention(self, num_heads: int, head_dim: int) -> None:
        shape = (2 * self.max_distance + 1, head_dim)
        self.key_embeddings, self.value_embeddings = (
            self.add_weight(shape, keras.initializers.RandomNormal(stddev=0.5), name=name)
            for name in ("key_embeddings", "value_embeddings")
        )

    def logit_bias(self, queries: Tensor, distances: Tensor) -> Tensor:
        # Each query meets each row of the table once, so no (queries, keys, head_dim) is formed.
        table = ops.transpose(self.key_embeddings) * queries.shape[-1] ** -0.5
        by_distance = ops.matmul(queries, table)  # (batch, heads, queries, distances)
        return ops.take(ops.reshape(by_distance, (-1,)), self._slots(queries, distances), axis=0)

    def value_bias(self, weights: Tensor, distances: Tensor) -> Tensor:
        batch, heads, length, _ = ops.shape(weights)
        width = 2 * self.max_distance + 1
        slots = ops.reshape(self._slots(weights, distances), (-1,))
        totals = ops.segment_sum(ops.reshape(weights, (-1,)), slots, batch * heads * length * width)
        return ops.matmul(ops.reshape(totals, (batch, heads, length, width)), self.value_embeddings)

    def _slots(self, rows: Tensor, distances: Tensor) -> Tensor:
        """Each pair's index in a flattened `(batch, heads, queries, distances)`."""
        batch, heads, length, _ = ops.shape(rows)
        row = ops.arange(batch * heads * length, dtype="int32")
        middle = ops.reshape(row, (batch, heads, length, 1)) * (2 * self.max_distance + 1)
        return (
            middle + self.max_distance + ops.clip(distances, -self.max_distance, self.max_distance)
        )

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"max_distance": self.max_distance}
