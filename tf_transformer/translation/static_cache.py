"""The KV cache and the search loop of the LiteRT form.

LiteRT plans its memory again whenever a shape changes, which costs as much as a step. So the cache
is allocated ahead, a few positions at a time, and most steps have the shapes of the step before.
"""

from __future__ import annotations

from functools import partial
from typing import Any, NamedTuple

import keras
import tensorflow as tf

from tf_transformer.attention import KeyValueCache
from tf_transformer.internals import xla_ops
from tf_transformer.search import State
from tf_transformer.search.graph_control import ExportControlFlow
from tf_transformer.search.interface import Change, Step, count_rows

# How many positions are added at once. Each row pays for its empty positions, but all rows share
# the cost of planning, so a small batch gets more.
_POSITIONS_IN_ALL, _LEAST_POSITIONS, _MOST_POSITIONS = 64, 4, 32


class StaticCache(NamedTuple):
    """A `KeyValueCache` that keeps its shape. Positions from `length` on are zeros, and masked."""

    keys: tf.Tensor  # (rows, heads, capacity, head_dim)
    values: tf.Tensor
    mask: tf.Tensor  # (rows, capacity)
    length: tf.Tensor  # ()

    def extended(self, new: KeyValueCache) -> StaticCache:
        write = partial(xla_ops().dynamic_update_slice, indices=tf.stack([0, 0, self.length, 0]))
        keys, values = write(self.keys, new.keys), write(self.values, new.values)
        is_next = tf.range(tf.shape(self.mask)[1]) == self.length  # (capacity,)
        return StaticCache(keys, values, self.mask | (new.mask & is_next), self.length + 1)


class DecoderCache(NamedTuple):
    """The static caches of all blocks, with rows on every axis 0, as a search needs them."""

    tensors: Any  # each block's keys and values
    mask: tf.Tensor  # (rows, capacity)
    lengths: tf.Tensor  # (rows,), all the same

    def grown(self) -> DecoderCache:
        """Itself, or with more capacity if it is full."""
        rows, capacity = tf.shape(self.mask)[0], tf.shape(self.mask)[1]
        more = tf.clip_by_value(_POSITIONS_IN_ALL // rows, _LEAST_POSITIONS, _MOST_POSITIONS)
        more *= tf.cast(self.lengths[0] == capacity, tf.int32)

        def longer(old: tf.Tensor) -> tf.Tensor:
            zeros = tf.zeros((rows, old.shape[1], more, old.shape[3]), old.dtype)
            return tf.concat([old, zeros], 2)

        mask = tf.concat([self.mask, tf.zeros((rows, more), tf.bool)], 1)
        return DecoderCache(tf.nest.map_structure(longer, self.tensors), mask, self.lengths)


def with_static_cache(step: Step, state: State) -> tuple[Step, State]:
    """Wraps a model's step and first state, for a search with `LiteRTControlFlow`."""

    def static_step(tokens: tf.Tensor, state: State) -> tuple[tf.Tensor, State]:
        contexts, (tensors, mask, lengths) = state
        length = lengths[0]
        caches = tuple(StaticCache(keys, values, mask, length) for keys, values in tensors)
        logits, (_, caches) = step(tokens, State(contexts, caches))
        return logits, State(contexts, DecoderCache(_tensors(caches), caches[0].mask, lengths + 1))

    contexts, caches = state
    lengths = tf.fill([count_rows(state)], caches[0].length)
    return static_step, State(contexts, DecoderCache(_tensors(caches), caches[0].mask, lengths))


class LiteRTControlFlow(ExportControlFlow):
    """An inner loop steps until the cache is full or an input is done. Shapes change outside it."""

    def search(self, advance: Change, retire: Change, loop: Any) -> Any:
        def can_go_on(loop: Any) -> tf.Tensor:
            found: list[DecoderCache] = []
            _map_caches(found.append, loop)
            return tf.reduce_all(loop.going) & (found[0].lengths[0] < tf.shape(found[0].mask)[1])

        def with_fixed_shapes(loop: Any) -> Any:
            return retire(self.repeat(can_go_on, advance, _map_caches(DecoderCache.grown, loop)))

        return self.repeat(lambda loop: tf.size(loop.going) > 0, with_fixed_shapes, loop)


def _map_caches(function: Change, loop: Any) -> Any:
    """Applies a function to the `DecoderCache`, however deep the logit processors have put it."""
    return keras.tree.traverse(lambda x: function(x) if isinstance(x, DecoderCache) else None, loop)


def _tensors(caches: Any) -> tuple[tuple[tf.Tensor, tf.Tensor], ...]:
    return tuple((cache.keys, cache.values) for cache in caches)
