"""BigBird: window, global and random blocks (Zaheer et al. 2020, section 2 and appendix D)."""

from typing import Any

import keras
import numpy as np
from keras import ops

from tf_transformer.attention.kernel import Full
from tf_transformer.attention.multi_head import Visibility
from tf_transformer.attention.sparse import (
    Groups,
    Sparse,
    attend_in_groups,
    block_starts,
    join_groups,
)
from tf_transformer.base import Shape, Tensor, require_positive, variant

_DRAWS = 256  # after this many blocks of queries, the random numbers repeat


@variant("bigbird")
class BigBird(Sparse):
    """A block of queries sees itself, its two neighbours, the global blocks and some random ones.

    The first `global_blocks` are global, and their queries see every key. Each head draws its
    random blocks once, as numbers u in [0, 1) that are saved with the weights. A draw means block
    ⌊u n⌋, where n counts the row's blocks without its padding or, if causal, the blocks up to the
    query's. So neither padding nor the future moves it.

    >>> from keras import ops
    >>> from tf_transformer.attention import BigBird, MultiHeadAttention
    >>> attention = MultiHeadAttention(1, 8, attention=BigBird(block_size=1, random_blocks=0))
    >>> x = ops.ones((1, 6, 8))
    >>> _, weights = attention(x, x, return_attention_scores=True)
    >>> (ops.convert_to_numpy(weights)[0, 0, [0, 3]] > 0).astype(int).tolist()
    [[1, 1, 1, 1, 1, 1], [1, 0, 1, 1, 1, 0]]
    """

    def __init__(
        self, block_size: int = 64, global_blocks: int = 1, random_blocks: int = 2, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        require_positive(block_size=block_size)
        require_positive(or_zero=True, global_blocks=global_blocks, random_blocks=random_blocks)
        self.block_size = block_size
        self.global_blocks, self.random_blocks = global_blocks, random_blocks
        self.short = (3 + global_blocks + random_blocks) * block_size

    def build(self, shape: Shape) -> None:
        self.heads = shape[1]
        if self.random_blocks:
            self.draws = self.add_weight(
                (_DRAWS, self.heads, self.random_blocks),
                keras.initializers.RandomUniform(0, 1),
                name="draws",
                trainable=False,
                autocast=False,
            )

    def _blocks_seen(self, own: Tensor, num_keys: Tensor, visibility: Visibility) -> Tensor:
        """From blocks of queries `(1, count, 1, 1)` to `(batch or 1, count, heads, slots)`."""
        around = np.array([-1, 0] if visibility.causal else [-1, 0, 1], "int32")
        slots = [own + offset for offset in around]
        slots += [ops.full_like(own, block) for block in range(self.global_blocks)]
        zeros = np.zeros((self.heads, 1), "int32")
        if self.random_blocks:
            count = own + 1 if visibility.causal else self._count_blocks(num_keys, visibility.keys)
            draws = ops.take(self.draws, own[:, :, 0, 0] % _DRAWS, axis=0)
            chosen = ops.cast(draws * ops.cast(count, draws.dtype), "int32") % count
            zeros = ops.zeros_like(chosen[..., :1])
            slots.append(chosen)
        return ops.concatenate([slot + zeros for slot in slots], axis=-1)

    def _count_blocks(self, num_keys: Tensor, real: Tensor) -> Tensor:
        last = num_keys - 1
        if real is not None:
            positions = ops.where(real, ops.arange(num_keys, dtype="int32"), 0)
            last = ops.expand_dims(ops.max(positions, axis=1), (1, 2, 3))
        return last // self.block_size + 1

    def pattern(self, num_queries: Tensor, keys: Tensor, visibility: Visibility) -> Tensor:
        num_keys = ops.shape(keys)[2]
        query_at = ops.arange(num_queries, dtype="int32") + visibility.offset
        own = ops.expand_dims(query_at // self.block_size, (0, 2, 3))
        seen = ops.expand_dims(self._blocks_seen(own, num_keys, visibility), -1)
        is_seen = ops.equal(seen, ops.arange(num_keys, dtype="int32") // self.block_size)
        return ops.swapaxes(ops.logical_or(ops.any(is_seen, 3), own < self.global_blocks), 1, 2)

    def attend_linearly(
        self, queries: Tensor, keys: Tensor, values: Tensor, visibility: Visibility, *rest: Any
    ) -> Tensor:
        size, length = self.block_size, ops.shape(queries)[2]
        starts, within = block_starts(length, size), np.arange(size, dtype="int32")
        seen = self._blocks_seen(starts // size, ops.shape(keys)[2], visibility)
        slots = seen.shape[-1]
        # A block that is chosen twice counts once: its later slot is moved outside the sequence.
        same = ops.equal(ops.expand_dims(seen, 4), ops.expand_dims(seen, 3))
        seen = ops.where(ops.any(ops.logical_and(same, np.tri(slots, k=-1) > 0), 4), -1, seen)
        key_at = ops.expand_dims(seen, 4) * size + within
        key_at = ops.reshape(key_at, (*ops.shape(seen)[:2], self.heads, slots * size))
        rest = (keys, values, visibility, *rest)
        output, _ = attend_in_groups(Groups(starts + within, key_at, True), queries, *rest)
        output = join_groups(output, length)
        if visibility.causal or not self.global_blocks:  # a global query's past is global too
            return output
        num_global = self.global_blocks * size
        first, _ = Full.attend(self, queries[:, :, :num_global], *rest)
        return ops.concatenate([first, output[:, :, num_global:]], axis=2)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {
            "block_size": self.block_size,
            "global_blocks": self.global_blocks,
            "random_blocks": self.random_blocks,
        }
