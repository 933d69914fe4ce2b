"""A model's own output, in a TensorFlow graph: tokenise, batch, search, detokenise."""

from collections.abc import Callable
from functools import partial
from math import inf
from typing import Any, NamedTuple

import tensorflow as tf

from tf_transformer.export.bundle import Bundle
from tf_transformer.export.manifest import MAX_BEAM_SIZE, MAX_SOURCE_TOKENS
from tf_transformer.process import SEARCHES_AT_ONCE
from tf_transformer.search import Hypotheses, State
from tf_transformer.search.constraints import with_prefix, without_repeats
from tf_transformer.search.graph_control import ExportControlFlow, shape_invariant
from tf_transformer.search.greedy import forced_search
from tf_transformer.search.interface import Step
from tf_transformer.text.subwords import END_ID, PAD_ID
from tf_transformer.text.tokenizer import with_end
from tf_transformer.translation.adapter import Adapter
from tf_transformer.translation.batching import GRAPH_LIMITS, batch_size
from tf_transformer.translation.decoding import (
    cross_attention,
    decode,
    output_limits,
    searches_of,
    weights_read_once,
)
from tf_transformer.translation.graph_arrays import TENSORFLOW

Outputs = dict[str, tf.Tensor]
Search = Callable[..., Hypotheses]  # takes a step function, a state, and its rows in the batch


class _Decoded(NamedTuple):
    """The outputs of the groups so far, one after another."""

    inputs: tf.Tensor  # (): how many are done
    ids: tf.Tensor  # (tokens,)
    lengths: tf.Tensor  # (outputs,)
    scores: tf.Tensor  # (outputs,)


class SearchGraph:
    """A translator's searches, from strings to strings, and without the pipeline.

    Attributes:
        functions: `greedy_search` takes strings `(batch,)` and returns `(batch,)` tensors:
            `translation`, `score`, and `truncated`, which is True if the output met its length
            limit before it ended. `search` is beam search, and returns the same as
            `(batch, count)`, best first. `score` gives each given `target`'s mean log-probability.
            `attention` goes from both sides' ids to the cross-attention's `weights`.
    """

    def __init__(
        self, bundle: Bundle, normalize: Callable[[tf.Tensor], tf.Tensor] = tf.identity
    ) -> None:
        self.bundle, self.model, self.manifest = bundle, bundle.model, bundle.manifest
        self.tokenizer, self.output_tokenizer = bundle.tokenizer, bundle.output_tokenizer
        self._greedy_search, self._beam_search = searches_of(bundle)
        self._normalize = normalize
        text, prefix, target = (
            tf.TensorSpec([None], tf.string, name) for name in ("text", "target_prefix", "target")
        )
        beam_size, count, ngram_size = (
            tf.TensorSpec([], tf.int32, name)
            for name in ("beam_size", "count", "no_repeat_ngram_size")
        )
        penalty = tf.TensorSpec([], tf.float32, "length_penalty")
        function = partial(tf.function, autograph=False)
        self.functions = {
            "greedy_search": function(self._greedy, [text, penalty]),
            "search": function(self._search, [text, beam_size, penalty, count, prefix, ngram_size]),
            "score": function(self._score, [text, target]),
        }
        if self.model.has_cross_attention:
            ids = [tf.TensorSpec([None, None], tf.int32, n) for n in ("source_ids", "target_ids")]
            self.functions["attention"] = function(self._attention, ids)

    def _attention(self, source_ids: tf.Tensor, target_ids: tf.Tensor) -> Outputs:
        return {"weights": cross_attention(self.model, source_ids, target_ids)}

    def _greedy(self, text: tf.Tensor, length_penalty: tf.Tensor) -> Outputs:
        def search(step: Step, state: State, rows: tf.Tensor, **bounds: Any) -> Hypotheses:
            return self._greedy_search(step, state, length_penalty=length_penalty, **bounds)

        return _best(self._translate(text, search, beam_size=1, count=1))

    def of_rank(
        self, text: tf.Tensor, beam_size: tf.Tensor, length_penalty: tf.Tensor, rank: tf.Tensor
    ) -> Outputs:
        """Like `greedy_search`, for any place in a beam. The best has the rank 0."""

        def beam() -> Outputs:
            options = _beam_options(beam_size, length_penalty, rank + 1)

            def search(step: Step, state: State, rows: tf.Tensor, **bounds: Any) -> Hypotheses:
                return self._beam_search(step, state, **options, **bounds)

            found = self._translate(text, search, options["beam_size"], rank + 1)
            return {name: values[:, rank] for name, values in found.items()}

        return tf.cond(beam_size == 1, lambda: self._greedy(text, length_penalty), beam)

    def _search(
        self,
        text: tf.Tensor,
        beam_size: tf.Tensor,
        length_penalty: tf.Tensor,
        count: tf.Tensor,
        target_prefix: tf.Tensor,
        no_repeat_ngram_size: tf.Tensor,
    ) -> Outputs:
        beam = _beam_options(beam_size, length_penalty, count)
        prefixes, most = self.output_tokenizer.tokenize(target_prefix), self.manifest.max_length
        lengths = tf.cast(prefixes.row_lengths(), tf.int32)
        message = f"a target prefix has {most} tokens or more: shorten it"
        lengths = TENSORFLOW.require(lengths, lengths < most, message)
        ngram_size = tf.minimum(no_repeat_ngram_size, MAX_SOURCE_TOKENS)

        def search(step: Step, state: State, rows: tf.Tensor, **bounds: Any) -> Hypotheses:
            step, state = without_repeats(step, state, ngram_size)
            step, state = with_prefix(step, state, tf.gather(prefixes, rows).to_tensor())
            return self._beam_search(step, state, **beam, **bounds)

        return self._translate(text, search, beam["beam_size"], count, more_tokens=lengths)

    def _score(self, text: tf.Tensor, target: tf.Tensor) -> Outputs:
        targets = with_end(self.output_tokenizer.tokenize(target))
        lengths = tf.cast(targets.row_lengths(), tf.int32)
        source_lengths = self.tokenizer.tokenize(self._normalize(text)).row_lengths() + 1
        most = self.manifest.max_length
        fits = (source_lengths <= most) & (lengths <= MAX_SOURCE_TOKENS)

        def search(step: Step, state: State, rows: tf.Tensor, **bounds: Any) -> Hypotheses:
            return forced_search(step, state, tf.gather(targets, rows).to_tensor(), **bounds)

        text = tf.where(fits, text, "")  # a blank text is not searched, and gets a score of 0
        found = _best(self._translate(text, search, 1, 1, more_tokens=lengths))
        is_scored = ~_is_blank(self._normalize(text)) & ~found["truncated"]
        return {"score": tf.where(is_scored, found["score"] / tf.cast(lengths, tf.float32), -inf)}

    def _translate(
        self, text: tf.Tensor, search: Search, beam_size: Any, count: Any, more_tokens: Any = 0
    ) -> Outputs:
        """`more_tokens` raises the length limit, of every output or of each."""
        text = self._normalize(text)
        sources = with_end(self.tokenizer.tokenize(text))
        lengths = tf.cast(sources.row_lengths(), tf.int32)
        most = self.manifest.max_length
        message = f"a text has more than {most} tokens: send its sentences one by one"
        lengths = TENSORFLOW.require(lengths, lengths <= most, message)
        order = tf.where(~_is_blank(text))[:, 0]
        order = tf.gather(order, tf.argsort(tf.gather(lengths, order), 0, "DESCENDING"))
        limits = output_limits(self.bundle, lengths, more_tokens)

        decoded = self._search_in_groups(sources, limits, order, search, beam_size, count)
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
        self,
        sources: tf.RaggedTensor,
        limits: tf.Tensor,
        order: tf.Tensor,
        search: Search,
        beam_size: Any,
        count: Any,
    ) -> _Decoded:
        """Works through the rows in `order`, longest first, in groups that bound memory."""
        lengths = tf.gather(tf.cast(sources.row_lengths(), tf.int32), order)

        def search_group(decoded: _Decoded) -> tuple[_Decoded]:
            limit = tf.reduce_max(tf.gather(limits, order[decoded.inputs :][: GRAPH_LIMITS[0]]))
            size = self._group_size(lengths[decoded.inputs :], limit, beam_size)
            rows = order[decoded.inputs : decoded.inputs + size]
            source_ids, own_limits = tf.gather(sources, rows).to_tensor(), tf.gather(limits, rows)
            own_search, control = partial(search, rows=rows), ExportControlFlow()
            found = decode(self.bundle, own_search, source_ids, own_limits, beam_size, control)
            ids = found.ids[:, :count]  # (rows, count, length)
            real = ids != PAD_ID
            new = (ids[real], tf.reduce_sum(tf.cast(real, tf.int32), 2), found.scores[:, :count])
            longer = [
                tf.concat([old, tf.reshape(more, [-1])], 0)
                for old, more in zip(decoded[1:], new, strict=True)
            ]
            return (_Decoded(decoded.inputs + size, *longer),)

        nothing = _Decoded(tf.constant(0), *(tf.zeros(0, t) for t in ("int32", "int32", "float32")))
        with weights_read_once(self.model):
            return tf.while_loop(
                lambda decoded: decoded.inputs < tf.size(lengths),
                search_group,
                (nothing,),
                (tf.nest.map_structure(shape_invariant, nothing),),
                parallel_iterations=SEARCHES_AT_ONCE,
            )[0]

    def _group_size(self, lengths: tf.Tensor, limit: tf.Tensor, beam_size: Any) -> tf.Tensor:
        """How many of the sources with these `lengths`, longest first, to decode together."""
        size = batch_size(TENSORFLOW, lengths[0], beam_size, GRAPH_LIMITS)
        if isinstance(self.model, Adapter):
            size = tf.minimum(size, self.model.rows_at_once(limit) // beam_size)
            if not self.model.ignores_batch:  # or a translation would depend on its batch
                size = tf.minimum(size, tf.reduce_sum(tf.cast(lengths == lengths[0], tf.int32)))
        return tf.maximum(1, size)


def checked_beam(beam_size: tf.Tensor, length_penalty: tf.Tensor) -> tf.Tensor:
    """The beam size, unless it or the penalty is out of range."""
    allowed = (beam_size >= 1) & (beam_size <= MAX_BEAM_SIZE) & (length_penalty >= 0)
    message = f"beam_size must be 1 to {MAX_BEAM_SIZE}, and length_penalty at least 0"
    return TENSORFLOW.require(beam_size, allowed, message)


def _beam_options(beam_size: tf.Tensor, length_penalty: tf.Tensor, count: tf.Tensor) -> Outputs:
    beam_size, allowed = (
        checked_beam(beam_size, length_penalty),
        (count >= 1) & (count <= beam_size),
    )
    beam_size = TENSORFLOW.require(beam_size, allowed, "count must be 1 to beam_size")
    return {"beam_size": beam_size, "length_penalty": length_penalty, "alternatives": count - 1}


def _is_blank(text: tf.Tensor) -> tf.Tensor:
    return tf.strings.regex_full_match(text, r"[\s\p{Z}]*")


def _best(outputs: Outputs) -> Outputs:
    return {name: values[:, 0] for name, values in outputs.items()}
