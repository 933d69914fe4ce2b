"""The LiteRT form's vocabulary shortlist, which the model draws up for itself at each step.

A shortlist that is learned from a corpus would lose rare words. This one is found by the whole
output layer, so it loses none, and does not depend on the batch. Greedy search runs that layer in
int8, and scores only the listed tokens in float32. Beam search runs it in float32, because int8's
small errors in the total would decide close races between beams. Its logit processors and its
ranking still work on the short list.
"""

from typing import Any

import numpy as np
import tensorflow as tf

from tf_transformer.export.bundle import Bundle
from tf_transformer.export.litert import ROUGH_LOGITS
from tf_transformer.search.interface import top
from tf_transformer.text.subwords import PLACEHOLDER_IDS
from tf_transformer.translation.static_cache import LiteRTControlFlow

_LEAST_WEIGHTS = 500_000  # a smaller output layer takes less time than the shortlist's own ops
_ALWAYS_LISTED = max(PLACEHOLDER_IDS) + 1  # the first ids, whose logits `with_placeholders` changes
_SPARE_TOKENS = 3  # int8 may swap two tokens that are almost as likely


def gains_from_shortlist(bundle: Bundle) -> bool:
    """Whether the output layer is a large tied table. A published model's rules need all logits."""
    model = bundle.model
    if bundle.manifest.architecture != "Transformer" or bundle.manifest.generation:
        return False
    is_table = not model.has_output_layer and not model.arguments.output_bias
    is_large = model.target_vocab_size * model.d_model >= _LEAST_WEIGHTS
    return is_table and is_large and model.target_vocab_size == bundle.output_tokenizer.vocab_size


class Shortlist(LiteRTControlFlow):
    """`logits` stands in for the output layer, and `best_tokens` turns its columns into ids.

    `beam_size` is 1 for greedy search, and a tensor for beam search.
    """

    def __init__(self, table: Any, beam_size: Any) -> None:
        is_greedy = not tf.is_tensor(beam_size)
        self._table, self._name = table, ROUGH_LOGITS if is_greedy else "logits"
        self._size = beam_size + (_SPARE_TOKENS if is_greedy else 1)
        with tf.init_scope():
            self._first_rows = table.value[:_ALWAYS_LISTED].numpy()

    def logits(self, x: tf.Tensor) -> tf.Tensor:
        """From `(rows, d_model)`: the first ids, the likeliest others, and the rest as one."""
        table = tf.convert_to_tensor(self._table)
        others_only = np.where(np.arange(table.shape[0]) < _ALWAYS_LISTED, -1e9, 0)
        with tf.name_scope(self._name):
            rough = tf.matmul(x, table, transpose_b=True) + others_only.astype("float32")
        best, tokens = super().best_tokens(rough, self._size)  # (rows, size)
        # A score is a log-probability, so it needs the total of the tokens that are left out.
        shares = self.pick(tf.nn.softmax(rough), tokens)
        left_out = tf.maximum(1 - tf.reduce_sum(shares, 1, keepdims=True), 1e-9)
        rest = best[:, :1] + tf.math.log(left_out / shares[:, :1])  # (rows, 1)

        first = tf.matmul(x, self._first_rows, transpose_b=True)
        listed = tf.reduce_sum(tf.gather(table, tokens) * x[:, None], 2)
        self._tokens = tokens
        return tf.concat([first, listed, rest], 1)

    def best_tokens(self, logits: tf.Tensor, count: Any) -> tuple[tf.Tensor, tf.Tensor]:
        best, columns = top(logits[:, :-1], count)
        listed = self.pick(self._tokens, tf.maximum(columns - _ALWAYS_LISTED, 0))
        return best, tf.where(columns < _ALWAYS_LISTED, columns, listed)
