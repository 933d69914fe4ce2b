"""Sampled softmax (Jean et al. 2015): each step scores only a part of a large vocabulary.

In a small model the output layer would otherwise take half of the step. Only training changes.
"""

from dataclasses import dataclass
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tf_transformer.primitives import tied_logits
from tf_transformer.text.special_ids import PAD_ID


@dataclass
class SampledSoftmax:
    """Chooses the candidates of a step: its labels, and a draw that favours frequent tokens."""

    counts: np.ndarray  # (vocabulary,) how often each token is a label
    size: int  # of the draw: less than the vocabulary, and no less than a batch's labels
    seed: int

    def candidates(self, labels: tf.Tensor, step: Any) -> tuple[tf.Tensor, tf.Tensor]:
        """Token ids `(size,)`, and the number of tokens that each one stands for.

        This is priority sampling (Duffield et al. 2007). A sum over the candidates, weighted by
        those numbers, is an unbiased estimate of the sum over the whole vocabulary.
        """
        vocabulary = len(self.counts)
        favour = tf.constant(np.sqrt(self.counts + 1), tf.float32)
        labels = tf.reshape(labels, (-1, 1))
        is_label = tf.scatter_nd(labels, tf.ones_like(labels[:, 0]), (vocabulary,)) > 0
        seed = tf.stack([self.seed, tf.cast(step, tf.int32)])
        chance = 1 - tf.random.stateless_uniform((vocabulary,), seed)
        priorities = tf.where(is_label, np.inf, favour / chance)
        priorities, ids = tf.math.top_k(priorities, self.size + 1)
        threshold, ids = priorities[-1], ids[:-1]
        stands_for = tf.where(is_label, 1.0, tf.maximum(1.0, threshold / favour))
        return ids, tf.gather(stands_for, ids)

    def mixed_into(self, model_class: type[keras.Model]) -> type[keras.Model]:
        """The subclass of a translator with tied embeddings that `fit` trains in this way."""
        return type(model_class.__name__, (_Sampled, model_class), {"softmax": self})


class _Sampled(keras.Model):
    softmax: SampledSoftmax

    def logits(self, x: tf.Tensor) -> tf.Tensor:
        return x  # the output layer has to wait for the labels

    def compute_loss(
        self, x: Any, y: Any, y_pred: Any, sample_weight: Any = None, training: bool = True
    ) -> tf.Tensor:
        ids, stands_for = self.softmax.candidates(y, self.optimizer.iterations)
        logits = tied_logits(y_pred, tf.gather(self.target_embedding.embeddings, ids))
        logits = tf.cast(logits, tf.float32) + tf.math.log(stands_for)  # (batch, length, size)
        columns = tf.range(self.softmax.size)
        column_of = tf.scatter_nd(ids[:, None], columns, self.softmax.counts.shape)
        logits._keras_mask = y != PAD_ID
        return super().compute_loss(x, tf.gather(column_of, y), logits, sample_weight, training)
