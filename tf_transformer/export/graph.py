"""Strings to strings in one TensorFlow graph: tokenise, search, detokenise."""

from collections.abc import Callable
from functools import partial
from typing import Any

import tensorflow as tf

from tf_transformer.data.batching import with_end
from tf_transformer.export.manifest import (
    MAX_BEAM_SIZE,
    MAX_SOURCE_TOKENS,
    OUTPUT_MARGIN,
    Manifest,
)
from tf_transformer.models import Transformer
from tf_transformer.search import Hypotheses, beam_search, greedy_search
from tf_transformer.search.seam import ControlFlow, Loop
from tf_transformer.text.special_ids import END_ID, START_ID
from tf_transformer.text.tokenizer import Tokenizer

_ROWS_AT_ONCE = 256
_SOURCE_TOKENS_AT_ONCE = 8192


class GraphControlFlow(ControlFlow):
    """The searches' `while` and `if` as graph ops, with shapes that may change."""

    def repeat(
        self, condition: Callable[[Loop], Any], body: Callable[[Loop], Loop], loop: Loop
    ) -> Loop:
        invariants = tf.nest.map_structure(_shape_invariant, loop)
        return tf.while_loop(condition, lambda loop: (body(loop),), (loop,), (invariants,))[0]

    def when(self, condition: Any, change: Callable[[Loop], Loop], value: Loop) -> Loop:
        return tf.cond(condition, lambda: change(value), lambda: value)

    def take_rows(self, tree: Any, rows: Any) -> Any:
        # One op for each tensor, where `ops.take` spends five more on negative indices.
        return tf.nest.map_structure(lambda tensor: tf.gather(tensor, rows), tree)


def _shape_invariant(tensor: tf.Tensor) -> tf.TensorShape:
    if tensor.shape.rank == 4:  # a cache, whose heads the layers need to know
        return tf.TensorShape([None, tensor.shape[1], None, tensor.shape[3]])
    return tf.TensorShape([None] * tensor.shape.rank)


class TranslationGraph:
    """The functions that a SavedModel holds. Training scores its model with them too.

    Each takes strings `(batch,)` and returns a dict of `(batch,)` tensors: `translation`,
    `score`, and `truncated`, which is True if the output met its length limit before it ended.
    """

    def __init__(self, model: Transformer, tokenizer: Tokenizer, manifest: Manifest) -> None:
        self.model, self.tokenizer, self.manifest = model, tokenizer, manifest
        text = tf.TensorSpec([None], tf.string, "text")
        beam_size = tf.TensorSpec([], tf.int32, "beam_size")
        penalty = tf.TensorSpec([], tf.float32, "length_penalty")
        self.greedy = tf.function(self._greedy, [text, penalty], autograph=False)
        self.beam = tf.function(self._beam, [text, beam_size, penalty], autograph=False)

    def _greedy(self, text: tf.Tensor, length_penalty: tf.Tensor) -> dict[str, tf.Tensor]:
        search = partial(greedy_search, length_penalty=length_penalty)
        return self._translate(text, search, beam_size=1)

    def _beam(
        self, text: tf.Tensor, beam_size: tf.Tensor, length_penalty: tf.Tensor
    ) -> dict[str, tf.Tensor]:
        allowed = (beam_size >= 1) & (beam_size <= MAX_BEAM_SIZE) & (length_penalty >= 0)
        message = f"beam_size must be 1 to {MAX_BEAM_SIZE}, and length_penalty at least 0"
        with tf.control_dependencies([tf.raw_ops.Assert(condition=allowed, data=[message])]):
            beam_size = tf.identity(beam_size)
        search = partial(beam_search, beam_size=beam_size, length_penalty=length_penalty)
        return self._translate(text, search, beam_size)

    def _translate(
        self, text: tf.Tensor, search: Callable[..., Hypotheses], beam_size: Any
    ) -> dict[str, tf.Tensor]:
        """Works through the batch in groups of like length, which bounds padding and memory."""
        sources = with_end(self.tokenizer.tokenize(text))
        lengths = tf.cast(sources.row_lengths(), tf.int32)
        fits = tf.reduce_all(lengths <= MAX_SOURCE_TOKENS)
        message = f"a text has more than {MAX_SOURCE_TOKENS} tokens: send its sentences one by one"
        with tf.control_dependencies([tf.raw_ops.Assert(condition=fits, data=[message])]):
            blank = tf.strings.regex_full_match(text, r"[\s\p{Z}]*")
        waiting = tf.cast(tf.where(~blank)[:, 0], tf.int32)
        waiting = tf.gather(waiting, tf.argsort(tf.gather(lengths, waiting), 0, "DESCENDING"))

        def translate_group(start: tf.Tensor, results: dict[str, tf.Tensor]) -> Any:
            size = tf.minimum(_ROWS_AT_ONCE, _SOURCE_TOKENS_AT_ONCE // lengths[waiting[start]])
            size = tf.maximum(1, tf.minimum(size, 2 * size // beam_size))
            rows = waiting[start : start + size]
            group = self._search(tf.gather(sources, rows), search)
            return start + size, {
                name: tf.tensor_scatter_nd_update(results[name], rows[:, None], group[name])
                for name in results
            }

        for_blanks = {
            "translation": tf.fill(tf.shape(text), ""),
            "score": tf.zeros(tf.shape(text)),
            "truncated": tf.zeros(tf.shape(text), tf.bool),
        }
        return tf.while_loop(
            lambda start, _: start < tf.size(waiting),
            translate_group,
            (0, for_blanks),
            parallel_iterations=2,
        )[1]

    def _search(
        self, sources: tf.RaggedTensor, search: Callable[..., Hypotheses]
    ) -> dict[str, tf.Tensor]:
        lengths = tf.cast(sources.row_lengths(), tf.float32)
        found = search(
            self.model.step,
            self.model.start(sources.to_tensor()),
            start_id=START_ID,
            end_id=END_ID,
            max_length=tf.cast(lengths * self.manifest.length_ratio, tf.int32) + OUTPUT_MARGIN,
            control=GraphControlFlow(),
        )
        ids = found.ids[:, 0]  # (rows, length)
        return {
            # A model can spell a line break in bytes, which would shift every later line.
            "translation": tf.strings.regex_replace(self.tokenizer.detokenize(ids), "[\r\n]", " "),
            "score": found.scores[:, 0],
            "truncated": tf.reduce_all(ids != END_ID, axis=1),
        }
