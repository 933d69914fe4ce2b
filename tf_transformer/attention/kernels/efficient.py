"""The base class of kernels whose cost grows with the length, not with its square."""

from collections.abc import Callable
from typing import Any

from tf_transformer.attention.kernels.kernel import Kernel
from tf_transformer.attention.masks import Visibility
from tf_transformer.attention.scores import Score
from tf_transformer.base import Tensor
from tf_transformer.positions import Position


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
