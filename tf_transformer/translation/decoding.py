"""From source ids to target ids: the part that the SavedModel and the LiteRT form share."""

from collections.abc import Callable
from functools import partial
from typing import Any

import keras
import tensorflow as tf

from tf_transformer.export.bundle import Bundle
from tf_transformer.export.manifest import OUTPUT_MARGIN
from tf_transformer.positions import Learned
from tf_transformer.search import Hypotheses, State, beam_search, greedy_search
from tf_transformer.search.constraints import with_placeholders
from tf_transformer.search.graph_control import ExportControlFlow
from tf_transformer.search.interface import Step
from tf_transformer.search.rules import Rules
from tf_transformer.text.special_ids import END_ID, PAD_ID, PLACEHOLDER_IDS, START_ID
from tf_transformer.translation.litert_flow import LiteRTControlFlow, with_reserved_cache
from tf_transformer.translation.uncached import Uncached

Search = Callable[..., Hypotheses]  # takes a step function, a state, and `greedy_search`'s bounds


def output_limits(bundle: Bundle, source_lengths: tf.Tensor, more_tokens: Any = 0) -> tf.Tensor:
    """The most tokens of each output."""
    limits = tf.cast(tf.cast(source_lengths, tf.float32) * bundle.manifest.length_ratio, tf.int32)
    limits += OUTPUT_MARGIN + more_tokens
    if isinstance(bundle.model, Uncached):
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
    return search(allowed, state, **bounds, control=control)


def weights_read_once(model: Any) -> keras.StatelessScope:
    """TensorFlow runs a loop's iterations serially if they read a variable, so this reads first."""
    return keras.StatelessScope([(weight, tf.identity(weight.value)) for weight in model.weights])
