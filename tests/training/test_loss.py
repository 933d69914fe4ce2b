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
