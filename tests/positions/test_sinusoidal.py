import numpy as np
import pytest
from keras import ops

from tests import formulas
from tests.small_layers import assert_close, dtype_of
from tf_transformer.positions import Sinusoidal


@pytest.mark.parametrize(("length", "width", "offset"), [(5, 12, 0), (5, 7, 0), (1, 1, 9)])
def test_formula(length, width, offset):
    x = np.random.default_rng(0).normal(size=(2, length, width)).astype("float32")
    actual = Sinusoidal().add_to_embeddings(ops.array(x), offset)
    assert_close(actual, x + formulas.sinusoids(length, width, offset))


def test_half_precision_still_tells_far_positions_apart():
    sinusoids = Sinusoidal().add_to_embeddings(ops.zeros((1, 5, 12), "float16"), 4000)
    assert dtype_of(sinusoids) == "float16"
    assert_close(sinusoids[0], formulas.sinusoids(5, 12, 4000), tolerance=2e-3)
