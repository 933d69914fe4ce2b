"""The KV cache and the cross-attention of a model that a user has composed from our layers.

The model is run as it is, but on the newest token alone, and each of our layers is handed its
cache or its offset on the way. Nothing then reads what the encoder computes in that run, so
TensorFlow prunes the encoder from the step's graph.
"""

from collections.abc import Callable
from enum import Enum, auto
from typing import Any

import tensorflow as tf

from tf_transformer.attention import KeyValueCache
from tf_transformer.attention.multi_head import combine_masks
from tf_transformer.attention.weights import call_with_weights
from tf_transformer.base import reshape
from tf_transformer.interception import intercepted
from tf_transformer.layers import PositionalEmbedding
from tf_transformer.search import State

Run = Callable[[tf.Tensor, tf.Tensor], tf.Tensor]  # from source ids and target ids to logits
Call = Callable[..., Any]


class Role(Enum):
    """What one call of a layer does for the target."""

    NONE = auto()
    POSITIONS = auto()
    SELF_ATTENTION = auto()
    CROSS_ATTENTION = auto()


class Composed:
    """Knows the role of each call of our layers in one run, from the lengths that it was given.

    Args:
        source_ids, target_ids: For a first run. Their lengths must differ.
    """

    def __init__(self, run: Run, source_ids: tf.Tensor, target_ids: tf.Tensor) -> None:
        self._run, self.roles, self.is_full_attention = run, list[Role](), True
        length = target_ids.shape[1]

        def note(layer: Any, call: Call, arguments: dict[str, Any]) -> Any:
            role = Role.NONE
            if isinstance(layer, PositionalEmbedding):
                role = Role.POSITIONS if arguments["ids"].shape[-1] == length else role
            elif arguments.get("value") is not None and arguments["query"].shape[1] == length:
                is_self = arguments["value"].shape[1] == length
                role = Role.SELF_ATTENTION if is_self else Role.CROSS_ATTENTION
                self.is_full_attention &= layer.kernel is None
            self.roles.append(role)
            return call(**arguments)

        with intercepted(note):
            run(source_ids, target_ids)

    def _run_with(self, handlers: dict[Role, Any], *ids: tf.Tensor) -> tf.Tensor:
        roles = iter(self.roles)

        def handle(layer: Any, call: Call, arguments: dict[str, Any]) -> Any:
            handler = handlers.get(next(roles))
            return call(**arguments) if handler is None else handler(layer, call, arguments)

        with intercepted(handle):
            return self._run(*ids)

    def cross_attention(self, source_ids: tf.Tensor, target_ids: tf.Tensor) -> tf.Tensor:
        """`(batch, layers, heads, target, source)`. Layers that differ in heads give their mean."""
        layers = []

        def record(layer: Any, call: Call, arguments: dict[str, Any]) -> Any:
            returned, weights = call_with_weights(call, arguments)
            layers.append(tf.cast(weights, tf.float32))
            return returned

        self._run_with({Role.CROSS_ATTENTION: record}, source_ids, target_ids)
        if len({each.shape[1] for each in layers}) > 1:
            layers = [tf.reduce_mean(each, 1, keepdims=True) for each in layers]
        return tf.stack(layers, axis=1)

    def start(self, source_ids: tf.Tensor) -> State:
        """Encodes `(batch, source)` once."""
        contexts, caches = [], []

        def keep_context(layer: Any, call: Call, arguments: dict[str, Any]) -> Any:
            mask = combine_masks(arguments["value_mask"], arguments["key_mask"])
            contexts.append(layer.context_cache(arguments["value"], mask, arguments["key"]))
            return call(**arguments)

        def begin_cache(layer: Any, call: Call, arguments: dict[str, Any]) -> Any:
            caches.append(layer.empty_cache(tf.shape(source_ids)[0]))
            return call(**arguments)

        handlers = {Role.CROSS_ATTENTION: keep_context, Role.SELF_ATTENTION: begin_cache}
        self._run_with(handlers, source_ids, tf.zeros_like(source_ids[:, :1]))
        return State(per_input=(source_ids, tuple(contexts)), per_hypothesis=tuple(caches))

    def step(self, tokens: tf.Tensor, state: State) -> tuple[tf.Tensor, State]:
        """Reads more tokens `(rows, length)`, and returns the logits of each."""
        (source_ids, contexts), caches = state
        # The input that each row is a beam of.
        beams = tf.shape(tokens)[0] // tf.shape(source_ids)[0]
        inputs = tf.range(tf.shape(tokens)[0]) // beams
        remaining, longer = iter(contexts), list[KeyValueCache]()

        def with_offset(layer: Any, call: Call, arguments: dict[str, Any]) -> Any:
            return call(**arguments | {"offset": arguments["offset"] + caches[0].length})

        def with_cache(layer: Any, call: Call, arguments: dict[str, Any]) -> Any:
            outputs = call(**arguments | {"cache": caches[len(longer)], "return_named": True})
            longer.append(outputs.cache)
            return outputs._replace(cache=None).returned(arguments["return_named"])

        def with_context(layer: Any, call: Call, arguments: dict[str, Any]) -> Any:
            context, query = next(remaining), arguments["query"]
            own = dict.fromkeys(("value", "key", "value_mask", "key_mask"))
            if any(tf.is_tensor(arguments[name]) for name in ("attention_mask", "query_mask")):
                context = KeyValueCache(*(tf.gather(each, inputs) for each in context))
            else:  # the beams of one source ask as one longer query, so its keys are never copied
                own["query"] = tf.reshape(query, (tf.shape(source_ids)[0], -1, query.shape[-1]))
            outputs = call(**arguments | own | {"cache": context, "return_named": True})
            x = reshape(outputs.x, (tf.shape(query)[0], query.shape[1], *outputs.x.shape[2:]))
            return outputs._replace(x=x, cache=None).returned(arguments["return_named"])

        handlers = {
            Role.POSITIONS: with_offset,
            Role.SELF_ATTENTION: with_cache,
            Role.CROSS_ATTENTION: with_context,
        }
        logits = self._run_with(handlers, tf.gather(source_ids, inputs), tokens)
        return logits, State(state.per_input, tuple(longer))
