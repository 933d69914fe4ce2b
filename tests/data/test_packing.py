from collections import Counter

import keras
import numpy as np
import pytest
import tensorflow as tf

from tests.data.test_batching import PAIRS, examples  # noqa: F401
from tf_transformer import Transformer
from tf_transformer.attention import Full
from tf_transformer.base import VARIANTS
from tf_transformer.data import teacher_forcing
from tf_transformer.data.parallel.batching import Shard, training_batches
from tf_transformer.data.parallel.buckets import plan_packing
from tf_transformer.positions import Position, Rotary
from tf_transformer.training import SmoothedCrossentropy


def sentence_lengths(count, seed, ratio=1.0):
    random = np.random.default_rng(seed)
    lengths = random.lognormal(2.6, 0.4, (count, 1)) * random.lognormal(0, 0.15, (count, 2))
    return (lengths * [ratio, 1]).round().clip(1, 256).astype("int32")


@pytest.mark.parametrize("seed", range(12))
def test_each_pair_is_in_one_row_that_holds_it(seed):
    lengths = sentence_lengths([1, 2, 30, 2000][seed % 4], seed, ratio=[1, 0.1, 12][seed % 3])
    lengths[0] = [(256, 1), (1, 256), (1, 1)][seed // 4]
    buckets = plan_packing(lengths, 1 + seed % 5, 300, 256)
    rows = [buckets.pairs_in(row) for row in range(len(buckets.of_row))]
    assert sorted(np.concatenate(rows)) == list(range(len(lengths)))
    assert ([lengths[pairs].sum(0) for pairs in rows] <= buckets.widths[buckets.of_row]).all()
    assert len(buckets.widths) <= 1 + seed % 5 and buckets.widths.max() <= 256
    assert (buckets.rows >= 1).all() and (buckets.rows <= np.bincount(buckets.of_row)).all()


@pytest.mark.parametrize("ratio", [0.5, 1, 2])
def test_rows_are_full_and_a_long_pair_does_not_widen_them(ratio):
    lengths = sentence_lengths(5000, 0, ratio)
    lengths[0] = 256
    buckets = plan_packing(lengths, 2, 2000, 256)
    assert lengths.sum() / buckets.widths[buckets.of_row].sum() > 0.92
    assert np.median(buckets.widths[buckets.of_row, 1]) < 64
    assert lengths[:, 1].sum() / buckets.batches_per_epoch == pytest.approx(2000, rel=0.1)


def test_batches_hold_each_pair_equally_often_and_shards_make_them_up(examples):  # noqa: F811
    buckets = plan_packing(examples.lengths, 1, 200, 256)
    count = round(5 * buckets.batches_per_epoch)
    whole = list(training_batches(examples, buckets, 0).take(count).as_numpy_iterator())
    seen = Counter(np.concatenate([labels[inputs[1] == 2] for inputs, labels in whole]))
    assert len(seen) == PAIRS and set(seen.values()) <= {4, 5, 6}
    parts = training_batches(examples, buckets, 0, 3, shard=Shard([0, 1], 2)).take(2)
    *joined, weights = map(np.concatenate, zip(*map(tf.nest.flatten, parts), strict=True))
    for expected, actual in zip(tf.nest.flatten(whole[3]), joined, strict=True):
        np.testing.assert_array_equal(actual[: len(expected)], expected)
    assert weights.mean() == pytest.approx(1)


def loss_and_gradients(model, inputs, labels):
    with tf.GradientTape() as tape:
        loss = SmoothedCrossentropy()(labels, model(inputs))
    return [loss, *map(tf.convert_to_tensor, tape.gradient(loss, model.trainable_weights))]


@pytest.mark.parametrize(
    "options",
    [
        *({"position": name} for name in VARIANTS["position"]),
        {"position": Rotary(100.0), "attention": Full(), "norm_first": True},
    ],
    ids=lambda options: "+".join(options) if len(options) > 1 else str(options["position"]),
)
def test_loss_and_gradients_are_those_of_the_same_pairs_unpacked(examples, options):  # noqa: F811
    model = Transformer(2, 8, 2, 8, PAIRS + 10, PAIRS + 10, **options)
    buckets = plan_packing(examples.lengths, 1, 100, 256)
    inputs, labels = next(iter(training_batches(examples, buckets, 0)))
    pairs = labels[inputs[1] == 2].numpy() - 10
    assert len(pairs) > 2 * len(labels)
    alone = teacher_forcing(*map(tf.constant, examples.padded(pairs, len(pairs), (20, 20))))
    packed = loss_and_gradients(model, inputs, labels)
    for actual, expected in zip(packed, loss_and_gradients(model, *alone), strict=True):
        np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-6)


@keras.saving.register_keras_serializable("tests")
class OwnPosition(Position):
    pass


@pytest.mark.parametrize(
    "options",
    [
        {"attention": "local"},
        {"score": "additive"},
        {"source_prefix": [4]},
        {"position": OwnPosition()},
    ],
)
def test_a_model_that_could_mix_pairs_up_refuses_packed_rows(options):
    with pytest.raises(ValueError, match="packed rows need"):
        Transformer(1, 8, 2, 8, 9, 9, **options)((np.ones((1, 4), "int32"),) * 4)
