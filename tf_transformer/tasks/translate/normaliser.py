"""A model's typography, as ops of its graph, so that TensorFlow Serving normalises too."""

from collections.abc import Callable

import tensorflow as tf
import tensorflow_text

from tf_transformer.text.pipeline.typography import Typography


def normaliser(typography: Typography) -> Callable[[tf.Tensor], tf.Tensor]:
    """`typography` for strings `(batch,)`. Traditional Chinese is converted by character here."""
    table = typography.table | typography.simplified
    codes = sorted(table)

    @tf.function(input_signature=[tf.TensorSpec([None], tf.string)], autograph=False)
    def normalise(texts: tf.Tensor) -> tf.Tensor:
        for pattern, replacement in typography.rules:
            texts = tf.strings.regex_replace(texts, pattern, replacement)
        characters = tf.strings.unicode_split(texts, "UTF-8")  # (batch, None)
        found = tf.strings.unicode_decode(texts, "UTF-8").values
        keys, replacements = tf.constant(codes), tf.constant([table[code] for code in codes])
        index = tf.minimum(tf.searchsorted(keys, found), len(codes) - 1)
        is_listed = tf.gather(keys, index) == found
        replaced = tf.where(is_listed, tf.gather(replacements, index), characters.values)
        texts = tf.strings.reduce_join(characters.with_values(replaced), axis=1)
        return tf.strings.regex_replace(tensorflow_text.normalize_utf8(texts, "NFC"), "  +", " ")

    return normalise
