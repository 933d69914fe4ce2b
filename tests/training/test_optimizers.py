import keras
import numpy as np
import tensorflow as tf

from tf_transformer.training.optimizers import BatchedMuon

SHAPES = {
    "a": (6, 6),
    "b": (6, 6),
    "wide": (4, 9),
    "tall": (9, 4),
    "bias": (5,),
    "embedding": (7, 3),
}


def after_three_steps(optimizer_class):
    generator = np.random.default_rng(0)
    weights = [
        keras.Variable(generator.normal(size=shape), dtype="float32", name=name)
        for name, shape in SHAPES.items()
    ]
    optimizer = optimizer_class(0.1, weight_decay=0.05)
    for _ in range(3):
        gradients = [
            generator.normal(size=shape) * 10 ** generator.normal() for shape in SHAPES.values()
        ]
        optimizer.apply([tf.constant(gradient, tf.float32) for gradient in gradients], weights)
    return [weight.numpy() for weight in weights]


def test_updates_equal_those_of_keras():
    for ours, theirs in zip(
        *map(after_three_steps, (BatchedMuon, keras.optimizers.Muon)), strict=True
    ):
        np.testing.assert_allclose(ours, theirs, atol=1e-5)
