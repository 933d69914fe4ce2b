"""The batches of `train`: endless ones to learn from, and one pass to validate on."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from tf_transformer.data.parallel.buckets import Buckets
from tf_transformer.data.parallel.epochs import teacher_forcing
from tf_transformer.data.parallel.examples import Examples
from tf_transformer.text.subwords import END_ID, START_ID, UNKNOWN_ID


class Shard(NamedTuple):
    """The replicas that one worker feeds, out of the `total` that share each batch."""

    replicas: Sequence[int]
    total: int


def training_batches(
    examples: Examples,
    buckets: Buckets,
    seed: int,
    skip: int = 0,
    token_dropout: float = 0.0,
    shard: Shard | None = None,
) -> tf.data.Dataset:
    """Endless full batches, shuffled anew each epoch. A resumed run skips those it has seen.

    The inputs of packed rows are `(source, target, source_segments, target_segments)`.
    With a `shard`, each batch comes as its replicas' parts, one after another, with weights.
    """
    replicas, count = shard or Shard([0], 1)

    def part(number: int, indices: np.ndarray, replica: int) -> list[np.ndarray]:
        rows, widths = -(-len(indices) // count), buckets.widths[buckets.of_row[indices[0]]]
        mine = slice(replica * rows, (replica + 1) * rows)
        pairs = [buckets.pairs_in(row) for row in indices]
        source, labels = examples.padded(pairs[mine], rows, widths)
        # Drawn for the whole batch, so that the number of replicas changes nothing.
        chance = np.random.default_rng([seed, number]).random((rows * count, sum(widths)))[mine]
        # Keras takes the mean over a replica's tokens, and then the mean over the replicas.
        weight = count * np.count_nonzero(labels) / examples.lengths[np.concatenate(pairs), 1].sum()
        return [source, labels, chance.astype("float32"), np.full(labels.shape, weight, "float32")]

    def batch(number: tf.Tensor, indices: tf.Tensor, replica: tf.Tensor) -> Any:
        types = [tf.int32, tf.int32, tf.float32, tf.float32]
        arrays = tf.numpy_function(part, [number, indices, replica], types)
        source, labels, chance, weights = (tf.ensure_shape(array, [None, None]) for array in arrays)
        if len(buckets.widths) == 1 and not shard:  # a step of one known shape is traced sooner
            source = tf.ensure_shape(source, [buckets.rows[0], buckets.widths[0, 0]])
            labels = tf.ensure_shape(labels, [buckets.rows[0], buckets.widths[0, 1]])
        (source, target), labels = teacher_forcing(source, labels)
        width = tf.shape(source)[1]
        source = _drop_tokens(source, chance[:, :width] < token_dropout / 2)
        target = _drop_tokens(target, chance[:, width:] < token_dropout)
        inputs = (source, target) if buckets.packing is None else _packed(source, target, labels)
        return (inputs, labels, weights) if shard else (inputs, labels)

    def for_each_replica(number: tf.Tensor, indices: tf.Tensor) -> tf.data.Dataset:
        mine = tf.data.Dataset.from_tensor_slices(list(replicas))
        return mine.map(lambda replica: (number, indices, replica))

    numbered = _shuffled_indices(buckets, seed).enumerate().skip(skip)
    return numbered.flat_map(for_each_replica).map(batch).prefetch(2 * len(replicas))


def _shuffled_indices(buckets: Buckets, seed: int) -> tf.data.Dataset:
    """Which rows are in each batch. Only numbers are shuffled, so the whole corpus is mixed."""
    bucket_of_row, rows = (
        tf.constant(buckets.of_row, tf.int8),
        tf.constant(buckets.rows, tf.int64),
    )

    def shuffled(epoch: tf.Tensor) -> tf.data.Dataset:
        indices = tf.range(len(buckets.of_row), dtype=tf.int64)
        epoch_seed = tf.stack([tf.constant(seed, tf.int64), epoch])
        return tf.data.Dataset.from_tensor_slices(
            tf.random.experimental.stateless_shuffle(indices, epoch_seed)
        )

    # A bucket's leftovers wait for the next epoch, so every batch has its bucket's exact shape.
    return (
        tf.data.Dataset.counter()
        .flat_map(shuffled)
        .group_by_window(
            key_func=lambda index: tf.cast(bucket_of_row[index], tf.int64),
            reduce_func=lambda bucket, window: window.batch(rows[bucket]),
            window_size_func=lambda bucket: rows[bucket],
        )
    )


def _packed(source: tf.Tensor, target: tf.Tensor, labels: tf.Tensor) -> tuple[tf.Tensor, ...]:
    """After each end token a new segment begins, and the decoder reads the start token."""
    ends = (tf.cast(ids == END_ID, tf.int32) for ids in (source, labels))
    segments = (tf.cumsum(side, axis=1, exclusive=True) for side in ends)
    return source, tf.where(target == END_ID, START_ID, target), *segments


def _drop_tokens(ids: tf.Tensor, chosen: tf.Tensor) -> tf.Tensor:
    """Token dropout: with some tokens unknown, a model cannot learn a small corpus by heart."""
    return tf.ensure_shape(tf.where(chosen & (ids > END_ID), UNKNOWN_ID, ids), ids.shape)


def validation_batches(examples: Examples, tokens: int = 512) -> tf.data.Dataset:
    """Every pair once, in order of length. Few target `tokens` at once keep the logits small."""
    order = np.argsort(examples.lengths[:, 1], kind="stable")
    batch_of_pair = np.unique(examples.lengths[order, 1].cumsum() // tokens, return_inverse=True)[1]

    def padded(indices: np.ndarray) -> list[np.ndarray]:
        return examples.padded(
            indices.tolist(), len(indices), examples.lengths[indices].max(axis=0)
        )

    def batch(indices: tf.Tensor) -> Any:
        sides = tf.numpy_function(padded, [indices], [tf.int32, tf.int32])
        return teacher_forcing(*(tf.ensure_shape(side, [None, None]) for side in sides))

    batches = tf.RaggedTensor.from_value_rowids(order, batch_of_pair)
    return tf.data.Dataset.from_tensor_slices(batches).map(batch)
