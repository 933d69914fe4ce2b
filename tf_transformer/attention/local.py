"""Local attention: a sliding window (Beltagy et al. 2020, "Longformer", section 3.1)."""

from typing import Any

import numpy as np
from keras import ops

from tf_transformer.attention.multi_head import Visibility
from tf_transformer.attention.sparse import (
    Groups,
    Sparse,
    attend_in_groups,
    block_starts,
    join_groups,
)
from tf_transformer.base import Tensor, require_positive, variant
from tf_transformer.positions.position import all_distances


@variant("local")
class Local(Sparse):
    """Query i sees the keys j with |i − j| ≤ `window`.

    >>> from keras import ops
    >>> from tf_transformer.attention import Local, MultiHeadAttention
    >>> attention, x = MultiHeadAttention(1, 8, attention=Local(window=1)), ops.ones((1, 4, 8))
    >>> _, weights = attention(x, x, return_attention_scores=True)
    >>> (ops.convert_to_numpy(weights)[0, 0] > 0).astype(int).tolist()
    [[1, 1, 0, 0], [1, 1, 1, 0], [0, 1, 1, 1], [0, 0, 1, 1]]
    """

    def __init__(self, window: int = 64, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        require_positive(window=window)
        self.window, self.short = window, 3 * window

    def pattern(self, num_queries: Tensor, keys: Tensor, visibility: Visibility) -> Tensor:
        distances = all_distances(num_queries, ops.shape(keys)[2], visibility.offset)
        return ops.abs(distances) <= self.window

    def attend_linearly(
        self, queries: Tensor, keys: Tensor, values: Tensor, visibility: Visibility, *rest: Any
    ) -> Tensor:
        length = ops.shape(queries)[2]
        groups = windows(length, self.window, visibility.causal)
        output, _ = attend_in_groups(groups, queries, keys, values, visibility, *rest)
        return join_groups(output, length)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"window": self.window}


def windows(length: Tensor, window: int, causal: bool) -> Groups:
    """Blocks of `window` queries, each with the keys of the blocks on either side and its own."""
    own = np.arange(window, dtype="int32")
    around = np.arange(-window, window if causal else 2 * window, dtype="int32")
    starts = block_starts(length, window)
    return Groups(starts + own, starts + around, np.abs(around - own[:, None]) <= window)
