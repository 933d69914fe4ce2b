"""The base classes of the values of `attention`, which say how attention is computed."""

from collections.abc import Callable
from typing import Any

from tf_transformer.attention.multi_head import MultiHeadAttention, Visibility
from tf_transformer.attention.scores import Score
from tf_transformer.base import Tensor, Variant, variant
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

    keyword = "attention"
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


@variant("full")
class Full(Kernel):
    """Full attention: softmax(score(Q, K)) V, over every key that a query may see.

    >>> import numpy as np
    >>> from tf_transformer.attention import Full, MultiHeadAttention
    >>> x = np.ones((1, 3, 8))
    >>> tuple(MultiHeadAttention(num_heads=2, d_model=8, attention=Full())(x, x).shape)
    (1, 3, 8)
    """

    def attend(
        self,
        queries: Tensor,
        keys: Tensor,
        values: Tensor,
        visibility: Visibility,
        score: Score,
        position: Position,
        dropout: Callable[[Tensor], Tensor],
    ) -> tuple[Tensor, Tensor]:
        return MultiHeadAttention.attend(
            queries, keys, values, visibility, score, position, dropout
        )


class Efficient(Kernel):
    """A kernel in two forms with equal results: `attend_linearly`, and `attend_with_weights`.

    The second forms a queries × keys matrix. That is the cheaper way for a short input and for a
    cached step, and an `attention_mask` with a row for each query is such a matrix already.
    """

    short: int  # up to this many keys, the matrix is no larger than what replaces it

    def attend(
        self,
        queries: Tensor,
        keys: Tensor,
        values: Tensor,
        visibility: Visibility,
        score: Score,
        position: Position,
        dropout: Callable[[Tensor], Tensor],
    ) -> tuple[Tensor, Tensor]:
        visibility = visibility.in_linear_form()
        arguments = (queries, keys, values, visibility, score, position, dropout)
        is_short = isinstance(keys.shape[2], int) and keys.shape[2] <= self.short
        is_cached_step = not isinstance(visibility.offset, int) or visibility.offset > 0
        if is_short or is_cached_step or visibility.pairs is not None:
            return self.attend_with_weights(*arguments)
        return self.attend_linearly(*arguments), None

    def attend_linearly(
        self, queries: Tensor, keys: Tensor, values: Tensor, visibility: Visibility, *rest: Any
    ) -> Tensor:
        """`attend`'s output, where the masks are only padding and causality, from position 0."""
        raise NotImplementedError
