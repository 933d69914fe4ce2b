"""How a search loops in LiteRT.

LiteRT plans its memory again whenever a shape changes, which costs as much as a step. So the KV
cache has room to spare, and most steps have the shapes of the last one.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import keras
import tensorflow as tf

from tf_transformer.attention import KeyValueCache
from tf_transformer.search.graph_control import ExportControlFlow
from tf_transformer.search.interface import Change, State, Step, count_rows

# Empty positions cost time in each row, and planning costs it once for all rows.
_POSITIONS_IN_ALL, _LEAST_POSITIONS, _MOST_POSITIONS = 64, 4, 32


class _Reserved(NamedTuple):
    """Stands in for a `KeyValueCache`. Positions from `length` on are zeros, and masked."""

    keys: tf.Tensor  # (rows, heads, room, head_dim)
    values: tf.Tensor
    mask: tf.Tensor  # (rows, room)
    length: tf.Tensor  # ()

    def extended(self, new: KeyValueCache) -> _Reserved:
        is_next = tf.range(tf.shape(self.mask)[1]) == self.length  # (room,)
        slot = tf.cast(is_next, self.keys.dtype)[:, None]
        keys, values = self.keys + new.keys * slot, self.values + new.values * slot
        return _Reserved(keys, values, self.mask | (new.mask & is_next), self.length + 1)


class _Room(NamedTuple):
    """The KV caches of all blocks, as a search holds them."""

    tensors: Any  # each block's keys and values
    mask: tf.Tensor
    lengths: tf.Tensor  # (rows,), all the same

    def grown(self) -> _Room:
        """Itself, or with more room if it is full."""
        rows, room = tf.shape(self.mask)[0], tf.shape(self.mask)[1]
        more = tf.clip_by_value(_POSITIONS_IN_ALL // rows, _LEAST_POSITIONS, _MOST_POSITIONS)
        more *= tf.cast(self.lengths[0] == room, tf.int32)

        def longer(old: tf.Tensor) -> tf.Tensor:
            return tf.concat(
                [old, tf.zeros((rows, old.shape[1], more, old.shape[3]), old.dtype)], 2
            )

        mask = tf.concat([self.mask, tf.zeros((rows, more), tf.bool)], 1)
        return _Room(tf.nest.map_structure(longer, self.tensors), mask, self.lengths)


def with_reserved_cache(step: Step, state: State) -> tuple[Step, State]:
    """Wraps a `Transformer`'s step and first state, for a search with `LiteRTControlFlow`."""

    def reserved(tokens: tf.Tensor, state: State) -> tuple[tf.Tensor, State]:
        (context, context_mask), room = state
        contexts = tuple(KeyValueCache(keys, values, context_mask) for keys, values in context)
        mask, length = room.mask, room.lengths[0]
        caches = tuple(_Reserved(keys, values, mask, length) for keys, values in room.tensors)
        logits, (_, caches) = step(tokens, State(contexts, caches))
        room = _Room(_tensors(caches), caches[0].mask, room.lengths + 1)
        return logits, State(state.per_input, room)

    contexts, caches = state
    lengths = tf.fill([count_rows(state)], caches[0].length)
    room = _Room(_tensors(caches), caches[0].mask, lengths)
    return reserved, State((_tensors(contexts), contexts[0].mask), room)


class LiteRTControlFlow(ExportControlFlow):
    """An inner loop steps until the cache is full or an input is done. Shapes change outside it."""

    def search(self, advance: Change, retire: Change, loop: Any) -> Any:
        def can_go_on(loop: Any) -> tf.Tensor:
            rooms: list[_Room] = []
            keras.tree.traverse(lambda x: rooms.append(x) if isinstance(x, _Room) else None, loop)
            return tf.reduce_all(loop.going) & (rooms[0].lengths[0] < tf.shape(rooms[0].mask)[1])

        def stretch(loop: Any) -> Any:
            loop = keras.tree.traverse(lambda x: x.grown() if isinstance(x, _Room) else None, loop)
            return retire(self.repeat(can_go_on, advance, loop))

        return self.repeat(lambda loop: tf.size(loop.going) > 0, stretch, loop)


def _tensors(caches: Any) -> tuple[tuple[tf.Tensor, tf.Tensor], ...]:
    return tuple((cache.keys, cache.values) for cache in caches)
