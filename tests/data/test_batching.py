import io
from collections import Counter

import numpy as np
import pytest
import tensorflow as tf

from tf_transformer.data import teacher_forcing
from tf_transformer.data.parallel.batching import (
    Shard,
    training_batches,
    validation_batches,
)
from tf_transformer.data.parallel.buckets import plan_buckets
from tf_transformer.data.parallel.examples import Examples, write_examples
from tf_transformer.text import Tokenizer

PAIRS = 200


class Digits(Tokenizer):
    """A tokeniser for texts that spell out their ids."""

    def __init__(self):
        pass

    def encode(self, texts):
        return [list(map(int, text.split())) for text in texts]


@pytest.fixture(scope="module")
def examples():
    """Pair n is made of the id 10 + n, so a row tells which pair it is."""
    lengths = np.random.default_rng(0).integers(1, 20, (2, PAIRS))
    pairs = [[f"{10 + n} " * length for length in pair] for n, pair in enumerate(lengths.T)]
    return Examples.in_memory(pairs, Digits())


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


def test_a_sorted_corpus_is_mixed_from_the_first_batch(examples):
    buckets = plan_buckets(examples.lengths, 1, 400)
    (first,) = pairs_in(training_batches(examples, buckets, 0).take(1))
    assert {(pair - 10) * 4 // PAIRS for pair in first} == {0, 1, 2, 3}


def test_token_dropout_hides_its_share_of_the_inputs_and_no_label(examples):
    buckets = plan_buckets(examples.lengths, 1, 2000)
    plain, hidden = (next(iter(training_batches(examples, buckets, 0, 0, p))) for p in (0, 0.4))
    np.testing.assert_array_equal(plain[1], hidden[1])
    for before, after, rate in zip(plain[0], hidden[0], (0.2, 0.4), strict=True):
        before, after = before.numpy(), after.numpy()
        assert set(after[before != after]) == {1}
        assert (before != after)[before <= 3].sum() == 0
        assert (before != after)[before > 3].mean() == pytest.approx(rate, abs=0.04)


def test_shards_make_up_the_whole_batch_without_overlap(examples):
    buckets = plan_buckets(examples.lengths, 3, 100)
    whole = training_batches(examples, buckets, 0, 2, 0.3).take(6).as_numpy_iterator()
    workers = [
        training_batches(examples, buckets, 0, 2, 0.3, Shard(mine, 4)).as_numpy_iterator()
        for mine in ([0, 1], [2, 3])
    ]
    for batch in whole:
        parts = [tf.nest.flatten(next(worker)) for worker in workers for _ in range(2)]
        *joined, weights = map(np.concatenate, zip(*parts, strict=True))
        for expected, actual in zip(tf.nest.flatten(batch), joined, strict=True):
            np.testing.assert_array_equal(actual[: len(expected)], expected)
            assert not actual[len(expected) :].any()
        assert weights.mean() == pytest.approx(1)


def test_long_pairs_are_left_out_and_any_damage_to_the_file_is_seen():
    file = io.BytesIO()
    write_examples([("5 6", "7"), ("5 5 5", "8"), ("9", "9 8")], Digits(), file, max_tokens=3)
    padded = Examples(file).padded([1, 0], 2, (3, 3))
    assert np.array(padded).tolist() == [[[9, 3, 0], [5, 6, 3]], [[9, 8, 3], [7, 3, 0]]]
    data = file.getvalue()
    for place in range(len(data)):
        for damaged in (data[:place], data[:place] + bytes([data[place] ^ 1]) + data[place + 1 :]):
            with pytest.raises(ValueError):
                Examples(io.BytesIO(damaged))
