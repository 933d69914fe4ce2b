"""The base class of attention scores."""

from tf_transformer.base import Tensor, Variant


class Score(Variant):
    """How well a query matches a key. A subclass defines `call`, and `build` if it has weights.

    >>> from keras import ops
    >>> from tf_transformer.attention import MultiHeadAttention, Score
    >>> class Unscaled(Score):
    ...     def call(self, queries, keys):
    ...         return ops.einsum("bhqd,bhkd->bhqk", queries, keys)
    >>> x = ops.ones((1, 3, 8))
    >>> tuple(MultiHeadAttention(num_heads=2, d_model=8, score=Unscaled())(x, x).shape)
    (1, 3, 8)
    """

    def call(self, queries: Tensor, keys: Tensor) -> Tensor:
        """Two `(batch, heads, length, head_dim)` to logits `(batch, heads, queries, keys)`."""
        raise NotImplementedError
