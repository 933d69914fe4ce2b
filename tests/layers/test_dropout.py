"""With zero weights and a few chosen ones, a layer's output shows what dropout kept."""

import keras
import numpy as np
import pytest

from tests.small_layers import (
    DFF,
    HEADS,
    SOURCE,
    TARGET,
    WIDTH,
    assert_close,
    assert_differs,
    numpy,
    transformer,
)
from tf_transformer import DecoderLayer, Encoder, MultiHeadAttention, primitives

ZEROS = np.zeros((64, 48, WIDTH), "float32")


@pytest.fixture(autouse=True)
def seeded():
    keras.utils.set_random_seed(0)


def zeroed(layer, *inputs):
    layer(*inputs)
    layer.set_weights([np.zeros(variable.shape) for variable in layer.weights])
    return layer


def fill(variable, value):
    variable.assign(np.full(variable.shape, value, "float32"))


@pytest.mark.parametrize("hashed", [False, True])
@pytest.mark.parametrize("rate", [0.1, 0.6])
def test_each_sublayer_drops_by_itself_at_the_rate_and_keeps_the_mean(rate, hashed, monkeypatch):
    monkeypatch.setattr(primitives, "is_compiled_by_xla", lambda: hashed)
    layer = zeroed(DecoderLayer(WIDTH, HEADS, DFF, rate, norm_first=True), ZEROS, ZEROS)
    for bit, sublayer in enumerate(
        [layer.self_attention, layer.cross_attention, layer.feed_forward]
    ):
        fill(sublayer.output_dense.bias, 2**bit)
    assert_close(layer(ZEROS, ZEROS), ZEROS + 7)

    sums = numpy(layer(ZEROS, ZEROS, training=True)) * (1 - rate)
    assert_close(sums, sums.round(), tolerance=5e-3)
    kept = np.stack([sums.round().astype(int) >> bit & 1 for bit in range(3)])
    assert kept.mean(axis=(1, 2, 3)) == pytest.approx([1 - rate] * 3, abs=0.01)
    for axis in range(4):  # sublayers, rows, positions, columns: no draw is shared along any
        first, second = np.delete(kept, 0, axis), np.delete(kept, -1, axis)
        assert abs(np.corrcoef(first.ravel(), second.ravel())[0, 1]) < 0.02


def test_a_stack_drops_its_input():
    stack = zeroed(Encoder(1, WIDTH, HEADS, DFF, dropout_rate=0.3, norm_first=True), ZEROS)
    fill(stack.norm.gamma, 1)
    below_the_mean = numpy(stack(ZEROS + 1, training=True)) < -0.01
    assert below_the_mean.mean() == pytest.approx(0.3, abs=0.01)


def test_attention_drops_weights_but_returns_them_whole():
    one_hot = np.tile(np.eye(WIDTH, dtype="float32"), (64, 1, 1))
    layer = zeroed(MultiHeadAttention(1, WIDTH, dropout_rate=0.25), ZEROS, one_hot)
    layer.value_dense.kernel.assign(one_hot[0])
    layer.output_dense.kernel.assign(one_hot[0])
    assert_close(layer(ZEROS, one_hot), ZEROS + 1 / WIDTH)

    output, weights = numpy(layer(ZEROS, one_hot, return_attention_scores=True, training=True))
    assert (output == 0).mean() == pytest.approx(0.25, abs=0.01)
    assert_close(output * WIDTH, (output != 0) / 0.75, tolerance=5e-3)
    assert_close(weights[:, 0], ZEROS + 1 / WIDTH)


def test_dropout_acts_only_in_training_and_draws_afresh():
    model, without = transformer(dropout_rate=0.3), transformer(dropout_rate=0.0)
    inputs = (SOURCE, TARGET)
    assert_close(model(inputs), without(inputs, training=True))
    assert_close(model(inputs, training=False), without(inputs))
    assert_differs(model(inputs, training=True), model(inputs, training=True))


def test_a_compiled_training_step_draws_afresh():
    model = keras.Sequential([Encoder(1, WIDTH, HEADS, DFF, dropout_rate=0.3)])
    model.compile(keras.optimizers.SGD(0.0), "mean_absolute_error", jit_compile=True)
    x = np.random.default_rng(0).normal(size=(1, 4, WIDTH)).astype("float32")
    losses = model.fit(x, x, epochs=3, verbose=0).history["loss"]
    assert len(set(losses)) == 3


@pytest.mark.skipif(keras.backend.backend() != "tensorflow", reason="needs a graph")
@pytest.mark.parametrize("jit_compile", [False, True])
def test_the_hash_is_used_only_under_xla(jit_compile):
    import tensorflow as tf

    layer = primitives.Dropout(0.5)
    function = tf.function(lambda x: layer(x, training=True), jit_compile=jit_compile)
    operations = function.get_concrete_function(tf.ones((2, 3, 4))).graph.get_operations()
    assert any(op.type == "BitwiseXor" for op in operations) == jit_compile
