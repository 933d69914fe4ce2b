"""The base class of attention kernels."""

from collections.abc import Callable
from typing import Any

from tf_transformer.attention.kernels.shared_keys import SharedKeys, require_self_attention
from tf_transformer.attention.masks import Visibility
from tf_transformer.attention.scores import Score
from tf_transformer.base import Tensor, Variant
from tf_transformer.positions import Position


class Kernel(Variant):
    """How attention is computed: the value of `attention`. A subclass defines `attend`.

    >>> import numpy as np
    >>> from tf_transformer.attention import Kernel, MultiHeadAttention
    >>> class OwnValueOnly(Kernel):
    ...     def attend(self, queries, keys, values, visibility, score, position, dropout):
    ...         return values, None
    >>> x = np.ones((1, 3, 8))
    >>> tuple(MultiHeadAttention(num_heads=2, d_model=8, attention=OwnValueOnly())(x, x).shape)
    (1, 3, 8)
    """

    keys_are_queries = False  # True: one projection makes both, and the keys are normalised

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
        """Returns the output `(batch, heads, queries, head_dim)`, and the weights
        `(batch, heads, queries, keys)` or None if the kernel never forms them."""
        raise NotImplementedError

    def attend_with_weights(self, *args: Any, **kwargs: Any) -> tuple[Tensor, Tensor]:
        """`attend` for a caller who wants the weights, whatever they cost."""
        return self.attend(*args, **kwargs)

    def require_compatible(self, score: Score, position: Position, dropout_rate: float) -> None:
        """Raises ValueError, with the reason, if this kernel cannot work with these."""

    def require_inputs(self, query: Tensor, value: Tensor, key: Tensor) -> None:
        """Raises ValueError if this kernel cannot work with the layer's inputs."""
        if self.keys_are_queries:
            require_self_attention(type(self).__name__, query, value, key)

    def key_projection(self, query_dense: Any, head_dim: int) -> SharedKeys | None:
        """What replaces the layer's key projection, if anything does."""
        return SharedKeys(query_dense, head_dim) if self.keys_are_queries else None
