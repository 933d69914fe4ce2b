"""The base class of positions that depend only on how far a key is from its query."""

from keras import ops

from tf_transformer.base import Tensor
from tf_transformer.positions.position import Position


class ByDistance(Position):
    """A position that sparse attention can use too, since it needs no queries × keys matrix.

    `distances` is the key's position minus the query's, and broadcasts to
    `(batch, heads, queries, keys)`. A subclass defines `logit_bias`, and may define `value_bias`.

    >>> from keras import ops
    >>> from tf_transformer import MultiHeadAttention
    >>> from tf_transformer.positions import ByDistance
    >>> class NearerIsBetter(ByDistance):
    ...     def logit_bias(self, queries, distances):
    ...         return -ops.cast(ops.abs(distances), queries.dtype)
    >>> attention = MultiHeadAttention(2, 8, position=NearerIsBetter(), attention="local")
    >>> tuple(attention(ops.ones((1, 3, 8)), ops.ones((1, 3, 8))).shape)
    (1, 3, 8)
    """

    def logit_bias(self, queries: Tensor, distances: Tensor) -> Tensor:
        """What is added to the logits `(batch, heads, queries, keys)`."""
        raise NotImplementedError

    def value_bias(self, weights: Tensor, distances: Tensor) -> Tensor:
        """What is added to the attention output `(batch, heads, queries, head_dim)`."""
        return 0

    def add_to_logits(self, logits: Tensor, queries: Tensor, offset: Tensor) -> Tensor:
        _, _, num_queries, num_keys = ops.shape(logits)
        return logits + self.logit_bias(queries, all_distances(num_queries, num_keys, offset))

    def add_to_values(self, mixed: Tensor, weights: Tensor, offset: Tensor) -> Tensor:
        _, _, num_queries, num_keys = ops.shape(weights)
        return mixed + self.value_bias(weights, all_distances(num_queries, num_keys, offset))


def all_distances(num_queries: Tensor, num_keys: Tensor, offset: Tensor) -> Tensor:
    """Each key's position minus each query's: `(1, 1, queries, keys)`."""
    query_at = ops.expand_dims(ops.arange(num_queries, dtype="int32") + offset, 1)
    return ops.expand_dims(ops.arange(num_keys, dtype="int32") - query_at, (0, 1))
