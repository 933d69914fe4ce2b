"""From source ids to target ids in a graph, for the SavedModel and for the LiteRT form."""

from __future__ import annotations

import math
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from typing import Any, NamedTuple

import keras
import tensorflow as tf

from tf_transformer.attention import KeyValueCache
from tf_transformer.export.bundle import Bundle
from tf_transformer.export.manifest import OUTPUT_MARGIN
from tf_transformer.positions import Learned
from tf_transformer.primitives import transposed_once
from tf_transformer.search import Hypotheses, State, beam_search, greedy_search
from tf_transformer.search.constraints import with_placeholders
from tf_transformer.search.graph_control import ExportControlFlow
from tf_transformer.search.interface import Change, Step, count_rows
from tf_transformer.search.rules import Rules
from tf_transformer.text.subwords import END_ID, PAD_ID, PLACEHOLDER_IDS, START_ID
from tf_transformer.translation.adapter import Adapter

# How a search loops in LiteRT. LiteRT plans its memory again whenever a shape changes, which costs
# as much as a step. So the KV cache has room to spare, and most steps have the shapes of the last
# one.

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
    """Wraps a model's step and first state, for a search with `LiteRTControlFlow`."""

    def reserved(tokens: tf.Tensor, state: State) -> tuple[tf.Tensor, State]:
        contexts, room = state
        mask, length = room.mask, room.lengths[0]
        caches = tuple(_Reserved(keys, values, mask, length) for keys, values in room.tensors)
        logits, (_, caches) = step(tokens, State(contexts, caches))
        room = _Room(_tensors(caches), caches[0].mask, room.lengths + 1)
        return logits, State(contexts, room)

    contexts, caches = state
    lengths = tf.fill([count_rows(state)], caches[0].length)
    room = _Room(_tensors(caches), caches[0].mask, lengths)
    return reserved, State(contexts, room)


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


Search = Callable[..., Hypotheses]  # takes a step function, a state, and `greedy_search`'s bounds
_MOST_WEIGHTS_TO_COPY = 8_000_000


def output_limits(bundle: Bundle, source_lengths: tf.Tensor, more_tokens: Any = 0) -> tf.Tensor:
    """The most tokens of each output."""
    limits = tf.cast(tf.cast(source_lengths, tf.float32) * bundle.manifest.length_ratio, tf.int32)
    limits += OUTPUT_MARGIN + more_tokens
    if isinstance(bundle.model, Adapter):
        return tf.minimum(limits, bundle.model.max_target)
    if isinstance(position := bundle.model.target_embedding.position, Learned):
        return tf.minimum(limits, position.max_length)
    return limits


def searches_of(bundle: Bundle) -> tuple[Search, Search]:
    """Greedy and beam search. A published model's obey its generation_config."""
    if not bundle.manifest.generation:
        return greedy_search, beam_search
    rules = Rules(bundle.manifest.generation, built_in=len(bundle.model.target_prefix))
    most = rules.count("max")

    def obeying(search: Search, step: Step, state: State, max_length: Any, **rest: Any) -> Any:
        # An output that is made to end gets padding for its end token, and so counts as truncated.
        step, state = rules.wrap(step, state, END_ID, PAD_ID, most)
        max_length = max_length if most is None else tf.minimum(max_length, most)
        return search(step, state, max_length=max_length, **rest)

    return partial(obeying, greedy_search), partial(obeying, beam_search, _ranking=rules)


def decode(
    bundle: Bundle, search: Search, source_ids: tf.Tensor, limits: tf.Tensor, reserve: bool = False
) -> Hypotheses:
    """Runs a search on `(batch, source)`. With `reserve`, the KV cache grows in blocks."""
    step, state = bundle.model.step, bundle.model.start(source_ids)
    if reserve:
        step, state = with_reserved_cache(step, state)

    def over_vocabulary(tokens: tf.Tensor, state: State) -> tuple[tf.Tensor, State]:
        logits, state = step(tokens, state)
        size = bundle.output_tokenizer.vocab_size  # a model may have ids to spare
        return logits if logits.shape[-1] == size else logits[:, :size], state

    allowed: Step = over_vocabulary
    if bundle.manifest.placeholders:
        allowed, state = with_placeholders(allowed, state, source_ids, PLACEHOLDER_IDS, END_ID)
    bounds = {"start_id": START_ID, "end_id": END_ID, "max_length": limits}
    control = LiteRTControlFlow() if reserve else ExportControlFlow()
    # LiteRT packs its matrices by itself, and a published model's table is too large to copy.
    table = None if isinstance(bundle.model, Adapter) else bundle.model.target_embedding.embeddings
    copies = not reserve and table is not None and math.prod(table.shape) <= _MOST_WEIGHTS_TO_COPY
    with transposed_once(table) if copies else nullcontext():
        return search(allowed, state, **bounds, control=control)


def cross_attention(model: Any, source_ids: tf.Tensor, target_ids: tf.Tensor) -> tf.Tensor:
    """`(batch, layers, heads, target, source)`."""
    if isinstance(model, Adapter):
        return model.cross_attention(source_ids, target_ids)
    return model((source_ids, target_ids), return_attention_scores=True)[1]["cross"]


def weights_read_once(model: Any) -> keras.StatelessScope:
    """TensorFlow runs a loop's iterations serially if they read a variable, so this reads first."""
    return keras.StatelessScope([(weight, tf.identity(weight.value)) for weight in model.weights])


# The signatures of a translator's LiteRT form. They go from ids to ids, in built-in ops alone.


def litert_signatures(bundle: Bundle, scope: Callable[[Any], Any] = weights_read_once) -> list[Any]:
    """`greedy`, `beam` and `attention`, as docs/export.md describes them.

    `scope` is given the model, and says what the graph reads for its weights.
    """
    source, target = (
        tf.TensorSpec([None, None], tf.int32, n) for n in ("source_ids", "target_ids")
    )
    size, count = (tf.TensorSpec([], tf.int32, name) for name in ("beam_size", "count"))
    penalty = tf.TensorSpec([], tf.float32, "length_penalty")

    greedy_search, beam_search = searches_of(bundle)

    def run(search: Search, source_ids: tf.Tensor) -> dict[str, tf.Tensor]:
        limits = output_limits(bundle, tf.reduce_sum(tf.cast(source_ids != PAD_ID, tf.int32), 1))
        with scope(bundle.model):
            found = decode(bundle, search, source_ids, limits, reserve=True)
        return {"ids": found.ids, "scores": found.scores}

    def greedy(source_ids: tf.Tensor, length_penalty: tf.Tensor) -> dict[str, tf.Tensor]:
        return run(partial(greedy_search, length_penalty=length_penalty), source_ids)

    def beam(
        source_ids: tf.Tensor, length_penalty: tf.Tensor, beam_size: tf.Tensor, count: tf.Tensor
    ) -> dict[str, tf.Tensor]:
        options = {"beam_size": beam_size, "length_penalty": length_penalty}
        found = run(partial(beam_search, **options, alternatives=count - 1), source_ids)
        return {name: values[:, :count] for name, values in found.items()}

    def attention(source_ids: tf.Tensor, target_ids: tf.Tensor) -> dict[str, tf.Tensor]:
        with scope(bundle.model):
            return {"weights": cross_attention(bundle.model, source_ids, target_ids)}

    inputs = {greedy: [penalty], beam: [penalty, size, count], attention: [target]}
    return [
        tf.function(function, [source, *others], autograph=False).get_concrete_function()
        for function, others in inputs.items()
    ]
