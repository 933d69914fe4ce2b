import keras
import numpy as np
import pytest
import tensorflow as tf

from tf_transformer import Transformer
from tf_transformer.training.loss import SmoothedCrossentropy


@pytest.mark.parametrize("smoothing", [0.0, 0.1])
def test_value_and_gradient_equal_those_of_keras_on_one_hot_labels(smoothing):
    generator = np.random.default_rng(0)
    logits = tf.constant(generator.normal(5, 30, (3, 4, 11)), tf.float32)
    labels = generator.integers(0, 11, (3, 4))
    peer = keras.losses.CategoricalCrossentropy(from_logits=True, label_smoothing=smoothing)
    with tf.GradientTape(persistent=True) as tape:
        tape.watch(logits)
        losses = SmoothedCrossentropy(smoothing)(labels, logits), peer(np.eye(11)[labels], logits)
    np.testing.assert_allclose(*losses, rtol=1e-5)
    np.testing.assert_allclose(*(tape.gradient(loss, logits) for loss in losses), atol=1e-6)


def test_padding_changes_nothing():
    model, loss = Transformer(1, 8, 2, 8, 10, 10), SmoothedCrossentropy(0.1)
    ids = np.array([[[4, 5, 3]], [[2, 6, 7]], [[6, 7, 3]]])
    plain, padded = (
        float(loss(labels, model((source, target))))
        for source, target, labels in (ids, np.pad(ids, [(0, 0), (0, 0), (0, 5)]))
    )
    assert padded == pytest.approx(plain, rel=1e-5)


@pytest.mark.parametrize("from_logits", [None, False])
@pytest.mark.parametrize("compiled", [False, True])
def test_a_model_may_end_in_a_softmax(from_logits, compiled):
    generator = np.random.default_rng(0)
    logits = tf.constant(generator.normal(0, 3, (3, 4, 11)), tf.float32)
    labels = generator.integers(0, 11, (3, 4))
    ours = SmoothedCrossentropy(0.1, from_logits=from_logits)
    peer = keras.losses.CategoricalCrossentropy(from_logits=True, label_smoothing=0.1)

    def measure(loss):
        with tf.GradientTape() as tape:
            tape.watch(logits)
            value = loss()
        return value, tape.gradient(value, logits)

    run = tf.function(measure, jit_compile=True) if compiled else measure
    found = run(lambda: ours(labels, tf.nn.softmax(logits)))
    expected = measure(lambda: peer(np.eye(11)[labels], logits))
    for each, right in zip(found, expected, strict=True):
        np.testing.assert_allclose(each, right, atol=1e-5)
