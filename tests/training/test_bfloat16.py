from dataclasses import replace
from unittest import mock

import keras
import numpy as np
import pytest
import tensorflow as tf

from tests.tiny import TINY
from tf_transformer import bfloat16
from tf_transformer.export.manifest import Manifest
from tf_transformer.training import SmoothedCrossentropy
from tf_transformer.training.stepping import compiled_model


def rounded(array):
    return tf.cast(tf.cast(array, tf.bfloat16), tf.float64).numpy()


@pytest.mark.parametrize("transpose", [False, True])
@pytest.mark.parametrize("batch", [(1, 1), (1, 7), (7, 1), (5, 12)])
def test_a_projection_and_its_gradients_are_those_of_rounded_inputs(batch, transpose):
    """XLA has no kernel for some ways to write them, and which it is given goes by the shape."""
    shapes = (*batch, 17), (17, 33), (np.prod(batch), 33)
    x, matrix, upstream = (np.random.default_rng(0).normal(size=s).astype("f") for s in shapes)

    @tf.function(jit_compile=True, autograph=False)
    def compute(x, matrix):
        with tf.GradientTape() as tape:
            tape.watch([x, matrix])
            y = bfloat16.project(x, matrix, transpose)
        return y, *tape.gradient(y, [x, matrix], tf.constant(upstream))

    y, for_x, for_matrix = compute(x, matrix.T if transpose else matrix)
    rows, matrix, upstream = rounded(x).reshape(-1, 17), rounded(matrix), rounded(upstream)
    close = {"atol": 0.05 if batch == (1, 1) else 1e-4}  # XLA does not round for a vector
    np.testing.assert_allclose(y, rows @ matrix, **close)
    np.testing.assert_allclose(for_x, (upstream @ matrix.T).reshape(x.shape), **close)
    expected = upstream.T @ rows if transpose else rows.T @ upstream
    np.testing.assert_allclose(for_matrix, expected, **close)


def test_auto_takes_nearly_the_steps_of_float32_which_a_cpu_without_bfloat16_takes():
    source, target, labels = np.random.default_rng(0).integers(4, 50, (3, 8, 12))

    def losses(has_bfloat16):
        keras.utils.set_random_seed(0)
        recipe = replace(TINY, precision="auto")
        manifest = Manifest("translate", "Transformer", recipe.model_arguments(50))
        with mock.patch("tf_transformer.training.stepping.cpu_has_bfloat16", lambda: has_bfloat16):
            model = compiled_model(recipe, manifest, SmoothedCrossentropy())
        return model.fit((source, target), labels, epochs=6, shuffle=False, verbose=0).history

    auto, plain = losses(True)["loss"], losses(False)["loss"]
    assert auto != plain and plain[-1] < 0.7 * plain[0]
    np.testing.assert_allclose(auto, plain, rtol=0.01)
