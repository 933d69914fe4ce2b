"""The signatures of a translator's SavedModel: the pipeline and the search, in one graph."""

from collections.abc import Callable
from functools import partial
from typing import Any

import tensorflow as tf

from tf_transformer.data.parallel.epochs import teacher_forcing
from tf_transformer.export.bundle import Bundle
from tf_transformer.export.manifest import DEFAULT_BEAM_SIZE, MAX_EXPLAINED_TOKENS, Manifest
from tf_transformer.text.tokenizer import valid_utf8, with_end
from tf_transformer.translation import spans
from tf_transformer.translation.decoding import cross_attention
from tf_transformer.translation.graph_arrays import TENSORFLOW as ops
from tf_transformer.translation.lexicon import lexicon_of
from tf_transformer.translation.pipeline import Pipeline, Search
from tf_transformer.translation.search_graph import Outputs, SearchGraph, checked_beam
from tf_transformer.translation.spans import PLANE, Kind
from tf_transformer.translation.texts import is_translation

_TEXTS = tf.TensorSpec([None], tf.string, "text")
_BEAM_SIZE, _RANK = (tf.TensorSpec([], tf.int32, name) for name in ("beam_size", "rank"))
_PENALTY = tf.TensorSpec([], tf.float32, "length_penalty")


def _function(*inputs: tf.TensorSpec) -> Callable[[Any], Any]:
    return tf.function(input_signature=inputs, autograph=False)


def signatures(bundle: Bundle) -> dict[str, Any]:
    """Those that docs/export.md describes, and `__call__`."""
    graph, manifest = _Graph(bundle), bundle.manifest

    @_function(_TEXTS, _PENALTY)
    def greedy(text: tf.Tensor, length_penalty: tf.Tensor) -> Outputs:
        return graph.translate(text, 1, length_penalty, 0)

    @_function(_TEXTS, _BEAM_SIZE, _PENALTY)
    def beam(text: tf.Tensor, beam_size: tf.Tensor, length_penalty: tf.Tensor) -> Outputs:
        return graph.translate(text, checked_beam(beam_size, length_penalty), length_penalty, 0)

    @_function(_TEXTS)
    def serve(text: tf.Tensor) -> Outputs:
        found = graph.translate(text, manifest.beam_size, manifest.length_penalty, 0)
        return {"translation": found["translation"], "score": found["score"]}

    @_function(tf.TensorSpec(None, tf.string, "text"))
    def call(text: tf.Tensor) -> tf.Tensor:
        return tf.reshape(serve(tf.reshape(text, [-1]))["translation"], tf.shape(text))

    functions = {"serving_default": serve, "greedy": greedy, "beam": beam, "__call__": call}
    if bundle.model.has_cross_attention:
        functions["explain"] = _function(tf.TensorSpec([], tf.string, "text"))(graph.explain)
    if manifest.architecture is None:  # an engine builds these from the weights of any other model
        functions |= SearchGraph(bundle, graph.normalize).functions
    return functions


class _Graph:
    """`translate` gives the output of one rank of the beam, through the pipeline if there is one.

    A model of several tasks, a published one and one that does not translate have none.
    """

    def __init__(self, bundle: Bundle) -> None:
        self._bundle, self._searches = bundle, SearchGraph(bundle)
        manifest = bundle.manifest
        self._pipeline = graph_pipeline((bundle.tokenizer, bundle.output_tokenizer), manifest)
        has_pipeline = is_translation(manifest, self._pipeline.source)
        has_pipeline &= not manifest.prefixes and not manifest.generation
        path = self._through_pipeline if has_pipeline else self._raw
        self.translate = _function(_TEXTS, _BEAM_SIZE, _PENALTY, _RANK)(path)

    def normalize(self, texts: tf.Tensor) -> tf.Tensor:
        if self._bundle.manifest.generation:  # a published tokeniser normalises by itself
            return texts
        return self._pipeline.source.normalize(ops, valid_utf8(texts))

    def _raw(self, texts: tf.Tensor, *settings: tf.Tensor) -> Outputs:
        return self._searches.of_rank(self.normalize(texts), *settings)

    def _through_pipeline(self, texts: tf.Tensor, *settings: tf.Tensor) -> Outputs:
        def search(shown: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
            found = self._searches.of_rank(shown, *settings)
            return found["translation"], ops.to_float(found["score"]), found["truncated"]

        return through_pipeline(self._pipeline, texts, search, self._bundle.manifest.longest_source)

    def explain(self, text: tf.Tensor) -> Outputs:
        """One sentence's alternatives, and where the decoder looks as it reads the best."""
        bundle, texts = self._bundle, tf.reshape(text, [1])
        source = with_end(bundle.tokenizer.tokenize(self.normalize(texts))).to_tensor()
        message = f"explain takes at most {MAX_EXPLAINED_TOKENS} tokens: send one sentence"
        texts = ops.require(texts, tf.size(source) <= MAX_EXPLAINED_TOKENS, message)
        settings = DEFAULT_BEAM_SIZE, bundle.manifest.length_penalty

        def of_rank(rank: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            outputs = self.translate(texts, *settings, rank)
            return outputs["translation"][0], outputs["score"][0]

        ranks, types = tf.range(DEFAULT_BEAM_SIZE), (tf.string, tf.float32)
        found, scores = tf.map_fn(of_rank, ranks, fn_output_signature=types)
        # An empty output gives way to its source, and two runs of pieces can spell one text.
        is_other = tf.math.is_finite(scores) & (scores <= scores[0]) & (found != text)
        kept = ops.true_indices(is_other | (ranks == 0))
        kept = tf.gather(kept, tf.math.top_k(tf.gather(scores, kept), tf.size(kept)).indices)
        kept = tf.gather(kept, ops.true_indices(ops.occurrence(tf.gather(found, kept)) == 0))

        target = with_end(bundle.output_tokenizer.tokenize(found[:1])).to_tensor()
        weights = cross_attention(bundle.model, *teacher_forcing(source, target)[0])
        return {
            "translations": tf.gather(found, kept),
            "scores": tf.gather(scores, kept),
            "source": bundle.tokenizer.to_pieces(source[0]),
            "target": bundle.output_tokenizer.to_pieces(target[0]),
            "attention": weights[0],
        }


def graph_pipeline(tokenizers: tuple[Any, Any], manifest: Manifest) -> Pipeline:
    """A model's pipeline, in TensorFlow's ops."""
    source, target = map(lexicon_of, tokenizers, (manifest.source, manifest.target))
    counts = partial(_count, tokenizers[0]), partial(_count, tokenizers[1])
    return Pipeline(ops, (source, target), counts, manifest.placeholders)


def through_pipeline(
    pipeline: Pipeline, texts: tf.Tensor, search: Search, most_tokens: int
) -> Outputs:
    """What `SegmentTranslator` does in Python, less what only Python can do."""
    count = tf.size(texts)
    lines, rows = ops.split(valid_utf8(texts), "\n")
    lines = ops.replace(lines, *spans.GUARDS)
    lines, protected = _with_marks(lines, spans.PROTECTED, tf.zeros(tf.size(lines), tf.int32))
    used = ops.to_int(ops.sum_by_row(protected[1] >= 0, protected[1], tf.size(lines)))
    lines, bare = _with_marks(lines, pipeline.bare_spans, used)

    layout = pipeline.lay_out(*pipeline.cut(spans.without_guards(ops, lines), most_tokens))
    prose = ops.true_indices(layout.is_prose)
    drafts = pipeline.translate(tf.gather(layout.sentence, prose), search)
    lines = pipeline.join(layout, drafts.text, tf.size(lines))
    lines = _without_marks(lines, *map(ops.concatenate, protected, bare))
    whole = pipeline.summed(drafts, tf.gather(rows, tf.gather(layout.row, prose)), count)
    return {
        "translation": ops.join(lines, rows, count, "\n"),
        "score": tf.cast(whole.score, tf.float32),
        "truncated": whole.is_cut,
    }


def _with_marks(lines: tf.Tensor, pattern: str, used: tf.Tensor) -> tuple[tf.Tensor, Any]:
    """Lines with a mark for each match, and the marks, their rows and their spans.

    `used` is how many marks each line has already.
    """
    pieces, rows, is_span = spans.find(ops, lines, pattern)
    indices = ops.true_indices(is_span)
    found, row = spans.without_guards(ops, tf.gather(pieces, indices)), tf.gather(rows, indices)
    number = tf.gather(used, row) + ops.occurrence(row)
    number = ops.require(number, number < PLANE, spans.TOO_MANY_SPANS)
    marks = ops.characters(spans.kinds(ops, found) * PLANE + number)
    return ops.join(ops.put(pieces, indices, marks), rows, tf.size(lines)), (marks, row, found)


def _without_marks(lines: tf.Tensor, marks: tf.Tensor, row: tf.Tensor, found: tf.Tensor) -> Any:
    pieces, rows, _ = spans.find(ops, lines, f"[{spans.marks(Kind.COUNT, Kind.BREAK)}]")
    index = ops.index_in(ops.to_text(rows) + " " + pieces, ops.to_text(row) + " " + marks)
    restored = tf.where(index < 0, pieces, tf.gather(tf.concat([[""], found], 0), index + 1))
    return ops.join(restored, rows, tf.size(lines))


def _count(tokenizer: Any, texts: tf.Tensor) -> tf.Tensor:
    return tf.cast(tokenizer.tokenize(texts).row_lengths(), tf.int32)
