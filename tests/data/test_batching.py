from collections import Counter

import numpy as np
import pytest
import tensorflow as tf

from tf_transformer.data.batching import (
    Examples,
    teacher_forcing,
    training_batches,
    validation_batches,
)
from tf_transformer.data.buckets import plan_buckets

PAIRS = 200


@pytest.fixture(scope="module")
def examples():
    """Pair n is made of the id 10 + n, so a row tells which pair it is."""
    lengths = np.random.default_rng(0).integers(1, 20, (2, PAIRS))
    sides = ([[10 + n] * length + [3] for n, length in enumerate(side)] for side in lengths)
    return Examples(*map(tf.ragged.constant, sides))


def pairs_in(batches):
    return [labels[:, 0].numpy().tolist() for _, labels in batches]


def test_the_decoder_reads_the_labels_one_token_late():
    (_, inputs), _ = teacher_forcing(None, tf.constant([[7, 8, 3, 0], [7, 8, 9, 3]]))
    assert inputs.numpy().tolist() == [[2, 7, 8, 0], [2, 7, 8, 9]]


def test_batches_have_the_planned_shapes_and_whole_pairs_equally_often(examples):
    buckets = plan_buckets(examples.lengths, 3, 100)
    shapes, seen = set(), Counter()
    batches = training_batches(examples, buckets, 0).take(round(5 * buckets.batches_per_epoch))
    for (source, _), labels in batches.as_numpy_iterator():
        shapes.add((*source.shape, labels.shape[1]))
        seen.update(source[:, 0])
        assert (source[:, 0] == labels[:, 0]).all()
        found = np.stack([np.count_nonzero(side, axis=1) for side in (source, labels)], 1)
        assert (found == examples.lengths[source[:, 0] - 10]).all()
    assert shapes == set(map(tuple, np.column_stack([buckets.rows, buckets.widths])))
    assert len(seen) == PAIRS
    assert set(seen.values()) <= {4, 5, 6}


def test_the_seed_fixes_the_order_and_skipping_keeps_it(examples):
    buckets = plan_buckets(examples.lengths, 3, 100)
    whole = pairs_in(training_batches(examples, buckets, 1).take(40))
    assert pairs_in(training_batches(examples, buckets, 1, skip=30).take(10)) == whole[30:]
    assert pairs_in(training_batches(examples, buckets, 2).take(40)) != whole


def test_validation_sees_each_pair_once(examples):
    seen = [pair for batch in pairs_in(validation_batches(examples)) for pair in batch]
    assert sorted(seen) == list(range(10, 10 + PAIRS))
