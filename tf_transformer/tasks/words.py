"""What an encoder offers before any fine-tuning: a missing word, and a vector for a text."""

import re
from typing import Any

import tensorflow as tf

from tf_transformer.data.labelled.task_files import Row
from tf_transformer.export.bundle import Bundle
from tf_transformer.tasks.task import Task, at_most, checked, over_texts
from tf_transformer.text.published import PAD, PublishedTokenizer

_GUESSES = 5


def split_at_masks(tokenizer: PublishedTokenizer, text: tf.Tensor) -> tf.RaggedTensor:
    """The text around each `[MASK]`. The space before one belongs to the missing word."""
    own = re.escape(tokenizer.pieces([tokenizer.id_of("mask")])[0])
    return tf.strings.split(
        tf.strings.regex_replace(text, rf"\s*(\[MASK\]|{own})", "[MASK]"), "[MASK]"
    )


class FillMask(Task):
    def signatures(self, bundle: Bundle) -> dict[str, Any]:
        model, tokenizer, manifest = bundle.model, bundle.tokenizer, bundle.manifest
        mask_id = tokenizer.id_of("mask")

        @over_texts("text")
        def fill(text: tf.Tensor) -> dict[str, tf.Tensor]:
            sides = split_at_masks(tokenizer, text)
            has_one = tf.reduce_all(sides.row_lengths() == 2)
            sides = checked(
                sides.values, has_one, "each text needs the word MASK in square brackets, once"
            )
            left, right = tokenizer.tokenize(sides[0::2]), tokenizer.tokenize(sides[1::2])
            ids = tf.concat([left, tf.fill([left.nrows(), 1], mask_id), right], 1)
            vectors = model.encode(tokenizer.frame(at_most(ids, manifest.max_length - 2)))
            logits = model.logits(tf.gather(vectors, left.row_lengths() + 1, batch_dims=1))
            scores, best = tf.math.top_k(tf.nn.softmax(logits), _GUESSES)
            words = tf.strings.strip(tokenizer.detokenize(best[:, :, None]))
            return {"words": words, "scores": scores}

        return {"serving_default": fill}

    def result(self, outputs: dict[str, Any], given: dict[str, str], labels: list[str]) -> Row:
        return {"words": outputs["words"], "scores": outputs["scores"]}


class Embed(Task):
    def signatures(self, bundle: Bundle) -> dict[str, Any]:
        model, tokenizer, manifest = bundle.model, bundle.tokenizer, bundle.manifest

        @over_texts("text")
        def embed(text: tf.Tensor) -> dict[str, tf.Tensor]:
            ids, segments = tokenizer.frame(
                at_most(tokenizer.tokenize(text), manifest.max_length - 2)
            )
            real = tf.cast(ids != PAD, tf.float32)[:, :, None]
            total = tf.reduce_sum(model.encode((ids, segments)) * real, 1)
            return {"vector": total / tf.reduce_sum(real, 1)}

        return {"serving_default": embed}
