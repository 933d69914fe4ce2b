"""The tf.data pipeline: tokenised pairs, batched by length, shifted for teacher forcing."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from tf_transformer.data.buckets import Buckets
from tf_transformer.text.special_ids import END_ID, PAD_ID, START_ID, UNKNOWN_ID
from tf_transformer.text.tokenizer import Tokenizer


class Examples(NamedTuple):
    """Tokenised pairs. Each side is `(pairs, None)` and ends with the end token."""

    sources: tf.RaggedTensor
    targets: tf.RaggedTensor

    @property
    def lengths(self) -> np.ndarray:
        """`(pairs, 2)`: source and target tokens."""
        return np.stack([side.row_lengths().numpy() for side in self], axis=1)

    def no_longer_than(self, max_tokens: int) -> "Examples":
        """The pairs with at most `max_tokens` on each side."""
        kept = np.flatnonzero(self.lengths.max(axis=1) <= max_tokens)
        return Examples(tf.gather(self.sources, kept), tf.gather(self.targets, kept))


def tokenize_pairs(pairs: Sequence[tuple[str, str]], tokenizer: Tokenizer) -> Examples:
    """Runs both sides of every pair through the tokeniser."""
    sides = (tf.constant(side, tf.string) for side in zip(*pairs, strict=True))
    return Examples(*(with_end(tokenizer.tokenize(side)) for side in sides))


def with_end(ids: tf.RaggedTensor) -> tf.RaggedTensor:
    """Puts the end token after each row."""
    return tf.concat([ids, tf.fill((ids.nrows(), 1), END_ID)], axis=1)


def teacher_forcing(source: tf.Tensor, labels: tf.Tensor) -> Any:
    """`((source, inputs), labels)`: the decoder reads the right answer, one token late.

    Both arguments are ids `(batch, length)`, whose rows end with the end token and then padding.

    >>> (_, inputs), _ = teacher_forcing(tf.constant([[9, 3]]), tf.constant([[7, 8, 3, 0]]))
    >>> inputs.numpy().tolist()
    [[2, 7, 8, 0]]
    """
    shifted = tf.pad(labels[:, :-1], [[0, 0], [1, 0]], constant_values=START_ID)
    # The end token predicts nothing, so as an input it is padding too.
    return (source, tf.where(labels == PAD_ID, PAD_ID, shifted)), labels


def training_batches(
    examples: Examples, buckets: Buckets, seed: int, skip: int = 0, token_dropout: float = 0.0
) -> tf.data.Dataset:
    """Endless full batches, shuffled anew each epoch. A resumed run skips those it has seen."""
    bucket_of_pair = tf.constant(buckets.of_pair, tf.int64)
    rows, widths = tf.constant(buckets.rows, tf.int64), tf.constant(buckets.widths, tf.int64)

    def shuffled(epoch: tf.Tensor) -> tf.data.Dataset:
        indices = tf.range(len(buckets.of_pair), dtype=tf.int64)
        epoch_seed = tf.stack([tf.constant(seed, tf.int64), epoch])
        return tf.data.Dataset.from_tensor_slices(
            tf.random.experimental.stateless_shuffle(indices, epoch_seed)
        )

    def padded(number: tf.Tensor, indices: tf.Tensor) -> Any:
        width = widths[bucket_of_pair[indices[0]]]
        source, labels = (
            tf.gather(side, indices).to_tensor(shape=[tf.size(indices, tf.int64), width[index]])
            for index, side in enumerate(examples)
        )
        (source, inputs), labels = teacher_forcing(source, labels)
        seeds = tf.random.split(tf.stack([tf.constant(seed, tf.int64), number]))
        source = _hide(source, token_dropout / 2, seeds[0])
        return (source, _hide(inputs, token_dropout, seeds[1])), labels

    # A bucket's leftovers wait for the next epoch, so every batch has its bucket's exact shape.
    batches = (
        tf.data.Dataset.counter()
        .flat_map(shuffled)
        .group_by_window(
            key_func=lambda index: bucket_of_pair[index],
            reduce_func=lambda bucket, window: window.batch(rows[bucket]),
            window_size_func=lambda bucket: rows[bucket],
        )
    )
    return batches.enumerate().skip(skip).map(padded).prefetch(2)


def _hide(ids: tf.Tensor, rate: float, seed: tf.Tensor) -> tf.Tensor:
    """Makes some words unknown, so that a model cannot learn a small corpus by heart."""
    chosen = tf.random.stateless_uniform(tf.shape(ids), seed) < rate
    return tf.where(chosen & (ids > END_ID), UNKNOWN_ID, ids)


def validation_batches(examples: Examples, rows: int = 32) -> tf.data.Dataset:
    """Every pair once, in order of length."""

    def padded(indices: tf.Tensor) -> Any:
        return teacher_forcing(*(tf.gather(side, indices).to_tensor() for side in examples))

    order = np.argsort(examples.lengths[:, 1], kind="stable")
    return tf.data.Dataset.from_tensor_slices(order).batch(rows).map(padded)
