"""Strings to strings in one TensorFlow graph: tokenise, search, detokenise."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import keras
import tensorflow as tf

from tf_transformer.data.parallel.examples import with_end
from tf_transformer.export.bundle import Bundle
from tf_transformer.export.manifest import (
    MAX_BEAM_SIZE,
    OUTPUT_MARGIN,
)
from tf_transformer.export.threads import SEARCHES_AT_ONCE
from tf_transformer.positions import Learned
from tf_transformer.search import Hypotheses, State, beam_search, greedy_search
from tf_transformer.search.graph_control import ExportControlFlow, shape_invariant
from tf_transformer.tasks.task import checked
from tf_transformer.tasks.translate.uncached import Uncached
from tf_transformer.text.special_ids import END_ID, PAD_ID, START_ID

_ROWS_AT_ONCE = 256
_SOURCE_TOKENS_AT_ONCE = 8192

Outputs = dict[str, tf.Tensor]
Search = Callable[..., Hypotheses]


class _Decoded(NamedTuple):
    """The outputs of the groups so far, one after another."""

    inputs: tf.Tensor  # (): how many are done
    ids: tf.Tensor  # (tokens,)
    lengths: tf.Tensor  # (outputs,)
    scores: tf.Tensor  # (outputs,)


class TranslationGraph:
    """A translator's searches, from strings to strings.

    `greedy` and `beam` take strings `(batch,)` and return `(batch,)` tensors: `translation`,
    `score`, and `truncated`, which is True if the output met its length limit before it ended.
    `n_best` returns the same as `(batch, count)`, best first.
    """

    def __init__(self, bundle: Bundle) -> None:
        self.model, self.manifest = bundle.model, bundle.manifest
        self.tokenizer, self.output_tokenizer = bundle.tokenizer, bundle.output_tokenizer
        text = tf.TensorSpec([None], tf.string, "text")
        beam_size, count = (tf.TensorSpec([], tf.int32, name) for name in ("beam_size", "count"))
        penalty = tf.TensorSpec([], tf.float32, "length_penalty")
        self.greedy = tf.function(self._greedy, [text, penalty], autograph=False)
        self.beam = tf.function(self._beam, [text, beam_size, penalty], autograph=False)
        self.n_best = tf.function(self._n_best, [text, beam_size, penalty, count], autograph=False)

    def _greedy(self, text: tf.Tensor, length_penalty: tf.Tensor) -> Outputs:
        search = partial(greedy_search, length_penalty=length_penalty)
        return _best(self._translate(text, search, beam_size=1, count=1))

    def _beam(self, text: tf.Tensor, beam_size: tf.Tensor, length_penalty: tf.Tensor) -> Outputs:
        return _best(self.n_best(text, beam_size, length_penalty, 1))

    def _n_best(
        self, text: tf.Tensor, beam_size: tf.Tensor, length_penalty: tf.Tensor, count: tf.Tensor
    ) -> Outputs:
        allowed = (beam_size >= 1) & (beam_size <= MAX_BEAM_SIZE) & (length_penalty >= 0)
        message = f"beam_size must be 1 to {MAX_BEAM_SIZE}, and length_penalty at least 0"
        beam_size = checked(beam_size, allowed, message)
        search = partial(
            beam_search, beam_size=beam_size, length_penalty=length_penalty, alternatives=count - 1
        )
        return self._translate(text, search, beam_size, count)

    def _translate(self, text: tf.Tensor, search: Search, beam_size: Any, count: Any) -> Outputs:
        sources = with_end(self.tokenizer.tokenize(text))
        lengths = tf.cast(sources.row_lengths(), tf.int32)
        most = self.manifest.max_length
        message = f"a text has more than {most} tokens: send its sentences one by one"
        lengths = checked(lengths, tf.reduce_all(lengths <= most), message)
        order = tf.where(~tf.strings.regex_full_match(text, r"[\s\p{Z}]*"))[:, 0]
        order = tf.gather(order, tf.argsort(tf.gather(lengths, order), 0, "DESCENDING"))

        decoded = self._search_in_groups(tf.gather(sources, order), search, beam_size, count)
        ids = tf.RaggedTensor.from_row_lengths(decoded.ids, tf.cast(decoded.lengths, tf.int64))
        translations = self.output_tokenizer.detokenize(ids)
        outputs = {
            # A model can spell a line break in bytes, which would shift every later line.
            "translation": tf.strings.regex_replace(translations, "[\r\n]", " "),
            "score": decoded.scores,
            "truncated": tf.reduce_all(tf.not_equal(ids, END_ID), axis=1),
        }
        return {  # a blank text keeps the zeros: "", 0 and False
            name: tf.tensor_scatter_nd_update(
                tf.zeros((tf.size(text), count), values.dtype),
                order[:, None],
                tf.reshape(values, (-1, count)),
            )
            for name, values in outputs.items()
        }

    def _search_in_groups(
        self, sources: tf.RaggedTensor, search: Search, beam_size: Any, count: Any
    ) -> _Decoded:
        """Works through sources, longest first, in groups that bound padding and memory."""
        lengths = tf.cast(sources.row_lengths(), tf.int32)
        limits = tf.cast(tf.cast(lengths, tf.float32) * self.manifest.length_ratio, tf.int32)
        limits += OUTPUT_MARGIN
        if isinstance(self.model, Uncached):
            limits = tf.minimum(limits, self.model.max_target)
        elif isinstance(position := self.model.target_embedding.position, Learned):
            limits = tf.minimum(limits, position.max_length)

        def search_group(decoded: _Decoded) -> tuple[_Decoded]:
            size = self._group_size(lengths[decoded.inputs :], limits[decoded.inputs], beam_size)
            rows = tf.range(decoded.inputs, tf.minimum(decoded.inputs + size, tf.size(lengths)))
            found = search(
                self._step,
                self.model.start(tf.gather(sources, rows).to_tensor()),
                start_id=START_ID,
                end_id=END_ID,
                max_length=tf.gather(limits, rows),
                control=ExportControlFlow(),
            )
            ids = found.ids[:, :count]  # (rows, count, length)
            real = ids != PAD_ID
            new = (ids[real], tf.reduce_sum(tf.cast(real, tf.int32), 2), found.scores[:, :count])
            longer = [
                tf.concat([old, tf.reshape(more, [-1])], 0)
                for old, more in zip(decoded[1:], new, strict=True)
            ]
            return (_Decoded(decoded.inputs + size, *longer),)

        nothing = _Decoded(tf.constant(0), *(tf.zeros(0, t) for t in ("int32", "int32", "float32")))
        # A loop that touches a variable takes its turns one by one, so the weights are read first.
        weights = [(weight, tf.identity(weight.value)) for weight in self.model.weights]
        with keras.StatelessScope(weights):
            return tf.while_loop(
                lambda decoded: decoded.inputs < tf.size(lengths),
                search_group,
                (nothing,),
                (tf.nest.map_structure(shape_invariant, nothing),),
                parallel_iterations=SEARCHES_AT_ONCE,
            )[0]

    def _group_size(self, lengths: tf.Tensor, limit: tf.Tensor, beam_size: Any) -> tf.Tensor:
        """How many of the sources with these `lengths`, longest first, to decode together."""
        size = tf.minimum(_ROWS_AT_ONCE, _SOURCE_TOKENS_AT_ONCE // lengths[0])
        size = tf.minimum(size, 2 * size // beam_size)
        if isinstance(self.model, Uncached):
            size = tf.minimum(size, self.model.rows_at_once(limit) // beam_size)
            if not self.model.masks_padding:  # or a translation would depend on its batch
                size = tf.minimum(size, tf.reduce_sum(tf.cast(lengths == lengths[0], tf.int32)))
        return tf.maximum(1, size)

    def _step(self, tokens: tf.Tensor, state: State) -> tuple[tf.Tensor, State]:
        logits, state = self.model.step(tokens, state)
        size = self.output_tokenizer.vocab_size  # a model may have ids to spare
        return logits if logits.shape[-1] == size else logits[:, :size], state


def _best(outputs: Outputs) -> Outputs:
    return {name: values[:, 0] for name, values in outputs.items()}
