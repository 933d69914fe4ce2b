"""The signatures of a translator's LiteRT form. They go from ids to ids, in built-in ops alone."""

from collections.abc import Callable
from functools import partial
from typing import Any

import tensorflow as tf

from tf_transformer.export.bundle import Bundle
from tf_transformer.text.special_ids import PAD_ID
from tf_transformer.translation.decoding import (
    Search,
    decode,
    output_limits,
    searches_of,
    weights_read_once,
)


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
            _, weights = bundle.model((source_ids, target_ids), return_attention_scores=True)
        return {"weights": weights["cross"]}

    inputs = {greedy: [penalty], beam: [penalty, size, count], attention: [target]}
    return [
        tf.function(function, [source, *others], autograph=False).get_concrete_function()
        for function, others in inputs.items()
    ]
