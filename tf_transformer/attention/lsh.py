"""Attention by locality-sensitive hashing (Kitaev et al. 2020, "Reformer", section 2)."""

from functools import reduce
from typing import Any

import keras
from keras import ops

from tf_transformer.attention.local import windows
from tf_transformer.attention.multi_head import Visibility
from tf_transformer.attention.scores import Dot, Score
from tf_transformer.attention.sparse import (
    Groups,
    Sparse,
    attend_in_groups,
    join_groups,
    rows_at,
)
from tf_transformer.base import Shape, Tensor, require_positive, variant
from tf_transformer.positions import Position
from tf_transformer.positions.position import all_distances

_LAST_RESORT = -1e5  # as a logit, it loses to any visible key and wins over the hidden ones


@variant("lsh")
class LSH(Sparse):
    """Self-attention among the tokens that hash to one bucket: argmax [xR; −xR], for a random R.

    A key is its token's query, scaled to a mean square of 1. In each of the `rounds`, a token sees
    the `window` members of its bucket before it and as many after it. The softmax runs once over
    the keys of all rounds. A token sees itself only if it sees nothing else.

    The paper cuts the sorted tokens into fixed chunks, so a later token can push an earlier one
    across a border, and that leaks the future. A window within the bucket cannot: how far apart
    two members are depends only on the tokens between them.

    >>> from keras import ops
    >>> from tf_transformer.attention import LSH, MultiHeadAttention
    >>> attention, x = MultiHeadAttention(2, 8, attention=LSH(rounds=2)), ops.ones((1, 500, 8))
    >>> tuple(attention(x, x, use_causal_mask=True).shape)
    (1, 500, 8)
    """

    keys_are_queries = True

    def __init__(self, buckets: int = 16, rounds: int = 4, window: int = 32, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        require_positive(buckets=buckets, rounds=rounds, window=window)
        if buckets % 2:
            raise ValueError(f"buckets come in opposite pairs, so there cannot be {buckets}")
        self.buckets, self.rounds, self.window = buckets, rounds, window
        self.short = 3 * window

    def require_compatible(self, score: Score, position: Position, dropout_rate: float) -> None:
        super().require_compatible(score, position, dropout_rate)
        if type(score) is not Dot:
            raise ValueError(
                "LSH attention finds the keys at a small angle to the query, which are the best "
                f"only for score='dot', not for {type(score).__name__}"
            )

    def build(self, shape: Shape) -> None:
        _, heads, _, head_dim = shape
        self.rotations = self.add_weight(
            (heads, self.rounds, head_dim, self.buckets // 2),
            keras.initializers.RandomNormal(stddev=1),
            name="rotations",
            trainable=False,
            autocast=False,
        )

    def hash(self, keys: Tensor) -> Tensor:
        """Each key's bucket: `(batch, heads, rounds, length)`."""
        turned = ops.einsum("bhld,hrdn->bhrln", ops.cast(keys, "float32"), self.rotations)
        return ops.cast(ops.argmax(ops.concatenate([turned, -turned], -1), -1), "int32")

    def _sort(self, keys: Tensor, visibility: Visibility) -> tuple[Tensor, Tensor, Tensor]:
        """The order by bucket and position, each token's rank in it, and each token's slot.

        Each is `(batch, heads, length, rounds)`. Slots are ranks with a gap between buckets, so
        two tokens meet just if their slots are within the window.
        """
        bucket = self.hash(keys) if visibility.buckets is None else visibility.buckets
        if visibility.keys is not None:  # padding must not come between real tokens
            bucket = ops.where(ops.expand_dims(visibility.keys, (1, 2)), bucket, self.buckets)
        length = ops.shape(keys)[2]
        order = ops.argsort(bucket * length + ops.arange(length, dtype="int32"))
        rank = ops.argsort(order)
        slot = rank + bucket * self.window
        return ops.swapaxes(order, 2, 3), ops.swapaxes(rank, 2, 3), ops.swapaxes(slot, 2, 3)

    def _meetings(self, query_slots: Tensor, key_slots: Tensor) -> list[Tensor]:
        """From `(..., queries or keys, rounds)` to a mask `(..., queries, keys)` for each round."""
        return [
            ops.abs(ops.expand_dims(query, -1) - ops.expand_dims(key, -2)) <= self.window
            for query, key in zip(
                ops.unstack(query_slots, self.rounds, -1),
                ops.unstack(key_slots, self.rounds, -1),
                strict=True,
            )
        ]

    def pattern(self, num_queries: Tensor, keys: Tensor, visibility: Visibility) -> Tensor:
        num_keys, offset = ops.shape(keys)[2], visibility.offset
        slots = self._sort(keys, visibility)[2]
        own = ops.take(slots, ops.arange(num_queries, dtype="int32") + offset, axis=2)
        met = reduce(ops.logical_or, self._meetings(own, slots))
        itself = ops.equal(all_distances(num_queries, num_keys, offset), 0)
        others = visibility.narrowed(ops.logical_and(met, ops.logical_not(itself)))
        others = others.matrix(num_queries, num_keys)
        return ops.where(ops.any(others, axis=-1, keepdims=True), others, itself)

    def attend_linearly(
        self, queries: Tensor, keys: Tensor, values: Tensor, visibility: Visibility, *rest: Any
    ) -> Tensor:
        length = ops.shape(keys)[2]
        order, rank, slots = self._sort(keys, visibility)
        ranks = windows(length, self.window, visibility.causal)
        exists = ops.expand_dims(ops.logical_and(ranks.key_at >= 0, ranks.key_at < length), 3)
        itself = ops.equal(ops.expand_dims(ranks.query_at, 4), ops.expand_dims(ranks.key_at, 3))
        rounds = []
        for index in range(self.rounds):
            query_at, key_at = (rows_at(order, ranks_of)[..., index] for ranks_of in ranks[:2])
            met = self._meetings(rows_at(slots, query_at), rows_at(slots, key_at))
            # A key that is met in n rounds gets 1/n of its weight in each.
            times = ops.maximum(sum(ops.cast(mask, "float32") for mask in met), 1)
            bias = _LAST_RESORT * ops.cast(itself, "float32") - ops.log(times)
            groups = Groups(query_at, key_at, ops.logical_and(met[index], exists), bias)
            results = attend_in_groups(groups, queries, keys, values, visibility, *rest)
            unsort = ops.expand_dims(rank[..., index], 1)
            rounds.append([rows_at(join_groups(x, length), unsort) for x in results])
        # (batch, rounds, heads, length, ...)
        output, log_totals = (ops.concatenate(parts, 1) for parts in zip(*rounds, strict=True))
        shares = ops.exp(log_totals - ops.max(log_totals, axis=1, keepdims=True))
        shares = shares / ops.sum(shares, axis=1, keepdims=True)
        return ops.sum(output * ops.cast(shares, output.dtype), axis=1)

    def get_config(self) -> dict[str, Any]:
        settings = {"buckets": self.buckets, "rounds": self.rounds, "window": self.window}
        return super().get_config() | settings
