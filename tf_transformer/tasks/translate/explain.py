"""The `explain` signature: one sentence's alternatives, and where the decoder looked."""

from typing import Any

import tensorflow as tf

from tf_transformer.data.parallel.batching import teacher_forcing
from tf_transformer.data.parallel.examples import with_end
from tf_transformer.export.manifest import DEFAULT_BEAM_SIZE
from tf_transformer.tasks.task import checked
from tf_transformer.tasks.translate.graph import Outputs, TranslationGraph

MAX_EXPLAINED_TOKENS = 100  # the weights grow with the square of the length


def explainer(graph: TranslationGraph) -> Any:
    """A function from one string to `translations` and `scores` `(alternatives,)`, the `source`
    and `target` pieces of the best, and its `attention` `(layers, heads, target, source)`."""

    def ids_of(texts: tf.Tensor, tokenizer: Any) -> tf.Tensor:
        return with_end(tokenizer.tokenize(texts)).to_tensor()  # (1, length)

    @tf.function(input_signature=[tf.TensorSpec([], tf.string, "text")], autograph=False)
    def explain(text: tf.Tensor) -> Outputs:
        texts = tf.reshape(text, [1])
        source = ids_of(graph.normalise(texts), graph.tokenizer)
        message = f"explain takes at most {MAX_EXPLAINED_TOKENS} tokens: send one sentence"
        texts = checked(texts, tf.size(source) <= MAX_EXPLAINED_TOKENS, message)
        penalty = graph.manifest.length_penalty
        found = graph.n_best(texts, DEFAULT_BEAM_SIZE, penalty, DEFAULT_BEAM_SIZE)
        filled = tf.math.is_finite(found["score"][0])
        # Two runs of pieces can spell one text. The better one comes first.
        translations, indices = tf.unique(found["translation"][0][filled])
        scores = tf.math.unsorted_segment_max(
            found["score"][0][filled], indices, tf.size(translations)
        )

        inputs, target = teacher_forcing(source, ids_of(translations[:1], graph.output_tokenizer))
        _, weights = graph.model(inputs, return_attention_scores=True)
        return {
            "translations": translations,
            "scores": scores,
            "source": graph.tokenizer.to_pieces(source[0]),
            "target": graph.output_tokenizer.to_pieces(target[0]),
            "attention": weights["cross"][0],
        }

    return explain
