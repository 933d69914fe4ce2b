"""From source ids to target ids in a graph, for the SavedModel and for the LiteRT form."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import keras
import tensorflow as tf

from tf_transformer.export.bundle import Bundle
from tf_transformer.export.manifest import OUTPUT_MARGIN
from tf_transformer.positions import Learned
from tf_transformer.primitives import tied_logits_from
from tf_transformer.search import Hypotheses, State, beam_search, greedy_search
from tf_transformer.search.constraints import with_placeholders
from tf_transformer.search.graph_control import ExportControlFlow
from tf_transformer.search.interface import Change, Step
from tf_transformer.search.rules import Rules
from tf_transformer.text.subwords import END_ID, PAD_ID, PLACEHOLDER_IDS, START_ID
from tf_transformer.translation.adapter import Adapter
from tf_transformer.translation.shortlist import Shortlist, gains_from_shortlist
from tf_transformer.translation.static_cache import LiteRTControlFlow, with_static_cache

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
    bundle: Bundle,
    search: Search,
    source_ids: tf.Tensor,
    limits: tf.Tensor,
    beam_size: Any,
    control: ExportControlFlow,
) -> Hypotheses:
    """Runs a search on `(batch, source)`. LiteRT needs its own `control`, and its own KV cache."""
    step, state = bundle.model.step, bundle.model.start(source_ids)
    output_layer: Change | None
    if isinstance(control, LiteRTControlFlow):
        step, state = with_static_cache(step, state)
        output_layer = control.logits if isinstance(control, Shortlist) else None
    else:
        output_layer = _transposed_once(bundle.model, tf.shape(source_ids)[0] * beam_size == 1)

    def over_vocabulary(tokens: tf.Tensor, state: State) -> tuple[tf.Tensor, State]:
        logits, state = step(tokens, state)
        size = bundle.output_tokenizer.vocab_size  # a model may have ids to spare
        return logits if logits.shape[-1] == size else logits[:, :size], state

    allowed: Step = step if isinstance(control, Shortlist) else over_vocabulary
    if bundle.manifest.placeholders:
        allowed, state = with_placeholders(allowed, state, source_ids, PLACEHOLDER_IDS, END_ID)
    bounds = {"start_id": START_ID, "end_id": END_ID, "max_length": limits}
    with tied_logits_from(output_layer):
        return search(allowed, state, **bounds, control=control)


def _transposed_once(model: Any, is_one_row: tf.Tensor) -> Change | None:
    """A tied output layer. TensorFlow is several times slower if it transposes as it multiplies.

    That is not so for a single row, which therefore gets no transposed copy.
    """
    table = None if isinstance(model, Adapter) else model.target_embedding.embeddings
    if table is None or math.prod(table.shape) > _MOST_WEIGHTS_TO_COPY:
        return None
    table = tf.cast(table, model.compute_dtype)
    transposed = tf.cond(is_one_row, lambda: table[:0], lambda: tf.transpose(table))

    def logits(x: tf.Tensor) -> tf.Tensor:
        found = tf.cond(
            is_one_row, lambda: tf.matmul(x, table, transpose_b=True), lambda: x @ transposed
        )
        return tf.ensure_shape(found, (None, table.shape[0]))

    return logits


def cross_attention(model: Any, source_ids: tf.Tensor, target_ids: tf.Tensor) -> tf.Tensor:
    """`(batch, layers, heads, target, source)`."""
    if isinstance(model, Adapter):
        return model.cross_attention(source_ids, target_ids)
    return model((source_ids, target_ids), return_attention_scores=True)[1]["cross"]


def weights_read_once(model: Any) -> keras.StatelessScope:
    """TensorFlow runs a loop's iterations serially if they read a variable, so this reads first."""
    return keras.StatelessScope([(weight, tf.identity(weight.value)) for weight in model.weights])


def litert_signatures(bundle: Bundle, scope: Callable[[Any], Any] = weights_read_once) -> list[Any]:
    """The LiteRT form's `greedy`, `beam` and `attention`: from ids to ids, in built-in ops alone.

    `scope` is given the model, and says what the graph reads for its weights.
    """
    source, target = (
        tf.TensorSpec([None, None], tf.int32, n) for n in ("source_ids", "target_ids")
    )
    size, count = (tf.TensorSpec([], tf.int32, name) for name in ("beam_size", "count"))
    penalty = tf.TensorSpec([], tf.float32, "length_penalty")

    greedy_search, beam_search = searches_of(bundle)

    def run(search: Search, source_ids: tf.Tensor, beam_size: Any) -> dict[str, tf.Tensor]:
        limits = output_limits(bundle, tf.reduce_sum(tf.cast(source_ids != PAD_ID, tf.int32), 1))
        control = LiteRTControlFlow()
        if gains_from_shortlist(bundle):
            control = Shortlist(bundle.model.target_embedding.embeddings, beam_size)
        with scope(bundle.model):
            found = decode(bundle, search, source_ids, limits, beam_size, control)
        return {"ids": found.ids, "scores": found.scores}

    def greedy(source_ids: tf.Tensor, length_penalty: tf.Tensor) -> dict[str, tf.Tensor]:
        return run(partial(greedy_search, length_penalty=length_penalty), source_ids, 1)

    def beam(
        source_ids: tf.Tensor, length_penalty: tf.Tensor, beam_size: tf.Tensor, count: tf.Tensor
    ) -> dict[str, tf.Tensor]:
        options = {"beam_size": beam_size, "length_penalty": length_penalty}
        found = run(partial(beam_search, **options, alternatives=count - 1), source_ids, beam_size)
        return {name: values[:, :count] for name, values in found.items()}

    def attention(source_ids: tf.Tensor, target_ids: tf.Tensor) -> dict[str, tf.Tensor]:
        with scope(bundle.model):
            return {"weights": cross_attention(bundle.model, source_ids, target_ids)}

    inputs = {greedy: [penalty], beam: [penalty, size, count], attention: [target]}
    return [
        tf.function(function, [source, *others], autograph=False).get_concrete_function()
        for function, others in inputs.items()
    ]
