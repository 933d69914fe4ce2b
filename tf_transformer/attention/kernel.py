"""The kernel seam."""

from collections.abc import Callable

from tf_transformer.attention.masks import Visibility
from tf_transformer.attention.scores import Score
from tf_transformer.base import Tensor, Variant
from tf_transformer.positions import Position


class Kernel(Variant):
    """How values are mixed: the value of `attention`. A subclass defines `attend`.

    >>> from keras import ops
    >>> from tf_transformer import MultiHeadAttention
    >>> class OwnValueOnly(Kernel):
    ...     def attend(self, queries, keys, values, visibility, score, position, dropout):
    ...         return values, None
    >>> x = ops.ones((1, 3, 8))
    >>> tuple(MultiHeadAttention(num_heads=2, d_model=8, attention=OwnValueOnly())(x, x).shape)
    (1, 3, 8)
    """

    keys_are_queries = False  # the layer then has no key projection, and normalises the keys

    def require_compatible(self, score: Score, position: Position, dropout_rate: float) -> None:
        """Raises ValueError, with the reason, if this kernel cannot work with these."""

    def attend(
        self,
        queries: Tensor,  # (batch, heads, queries, head_dim)
        keys: Tensor,  # (batch, heads, keys, head_dim)
        values: Tensor,  # (batch, heads, keys, head_dim)
        visibility: Visibility,
        score: Score,
        position: Position,
        dropout: Callable[[Tensor], Tensor],
    ) -> tuple[Tensor, Tensor]:
        """Returns mixed values `(batch, heads, queries, head_dim)`, and the weights
        `(batch, heads, queries, keys)` or None if the kernel never forms them."""
        raise NotImplementedError

    def attend_with_weights(
        self,
        queries: Tensor,
        keys: Tensor,
        values: Tensor,
        visibility: Visibility,
        score: Score,
        position: Position,
        dropout: Callable[[Tensor], Tensor],
    ) -> tuple[Tensor, Tensor]:
        """`attend` for a caller who wants the weights, whatever they cost."""
        return self.attend(queries, keys, values, visibility, score, position, dropout)
