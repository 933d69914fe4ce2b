"""Tiny layers and inputs for tests that run on any Keras back end.

Tests share these sizes because JAX compiles every op again for each new shape.
"""

import warnings
from contextlib import contextmanager

import keras
import numpy as np
from keras import ops

from tf_transformer import Transformer

WIDTH, HEADS, DFF, VOCAB = 12, 2, 16, 11
SOURCE = np.array([[4, 7, 5, 9, 3], [6, 8, 3, 0, 0], [10, 3, 0, 0, 0]], "int32")
TARGET = np.array([[2, 5, 0, 0], [2, 9, 4, 7], [2, 6, 10, 0]], "int32")
SOURCE_MASK, TARGET_MASK = SOURCE != 0, TARGET != 0


def vectors(seed, length, width=WIDTH):
    return np.random.default_rng(seed).normal(size=(3, length, width)).astype("float32")


SOURCE_VECTORS, TARGET_VECTORS = vectors(1, SOURCE.shape[1]), vectors(2, TARGET.shape[1])


def randomised(layer, *inputs, seed=0):
    """Builds a layer on `inputs`, if any, and draws every weight, so biases and norms matter."""
    if inputs:
        layer(*inputs)
    random = np.random.default_rng(seed)
    for variable in layer.weights:
        centre = 1.0 if variable.name == "gamma" else 0.0
        variable.assign(random.normal(centre, 0.3, variable.shape).astype("float32"))
    return layer


def transformer(num_layers=2, seed=0, **options):
    model = Transformer(num_layers, WIDTH, HEADS, DFF, VOCAB, VOCAB, **options)
    return randomised(model, seed=seed)


def masked(x, mask):
    """A new tensor that carries `mask` as its Keras mask."""
    return _AttachMask()(x, attached=mask)


class _AttachMask(keras.layers.Layer):
    def call(self, x, attached):
        self._attached = attached
        return ops.copy(x)

    def compute_mask(self, x, previous_mask):
        return self._attached


def mask_of(x):
    """The Keras mask that the next layer would be given, or None."""
    reader = _ReadMask()
    reader(x)
    return reader.seen


class _ReadMask(keras.layers.Layer):
    def __init__(self):
        super().__init__()
        self.supports_masking = True

    def call(self, x, mask=None):
        self.seen = None if mask is None else numpy(mask)
        return x


def numpy(tree):
    return keras.tree.map_structure(_to_numpy, tree)


def _to_numpy(x):
    # By way of a tensor, because Keras warns when it converts a TensorFlow variable.
    return ops.convert_to_numpy(x * 1 if isinstance(x, keras.Variable) else x)


def dtype_of(x):
    return keras.backend.standardize_dtype(x.dtype)


def assert_close(actual, expected, tolerance=2e-5):
    """Two trees of tensors have one structure, the same shapes, and equal finite values."""
    keras.tree.assert_same_structure(actual, expected)
    for pair in zip(keras.tree.flatten(actual), keras.tree.flatten(expected), strict=True):
        first, second = (numpy(x).astype("float64") for x in pair)
        assert np.isfinite(first).all()
        np.testing.assert_allclose(first, second, tolerance, tolerance, strict=True)


def assert_differs(first, second):
    assert np.abs(numpy(first) - numpy(second)).max() > 1e-3


@contextmanager
def no_warnings():
    """Records warnings instead of raising them, which Keras would catch in places."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        # Keras's own, whenever it saves a TensorFlow variable. Python hides it from users.
        warnings.filterwarnings("ignore", "__array__ implementation", DeprecationWarning, "keras")
        yield
    assert not caught, {f"{warning.filename}: {warning.message}" for warning in caught}


@contextmanager
def global_policy(name):
    before = keras.config.dtype_policy()
    keras.config.set_dtype_policy(name)
    try:
        yield
    finally:
        keras.config.set_dtype_policy(before)
