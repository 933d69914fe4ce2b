"""`MultiHeadAttention` in the place of Keras's layer, which is the oracle."""

import keras
import numpy as np
import pytest

from tests.small_layers import (
    SOURCE_MASK,
    TARGET_MASK,
    assert_close,
    masked,
    numpy,
    randomised,
    vectors,
)
from tests.small_layers import TARGET_VECTORS as QUERY
from tf_transformer import EncoderLayer, MultiHeadAttention

VALUE, KEY = vectors(3, 5, width=7), vectors(4, 5, width=9)
INPUTS = (QUERY, VALUE, KEY)
PENALTIES = {
    "kernel_regularizer": keras.regularizers.L2(0.1),
    "bias_regularizer": "l1",
    "activity_regularizer": keras.regularizers.L1(0.3),
}
SETTINGS = {
    "plain": {},
    "value_dim": {"value_dim": 5},
    "one width": {"output_shape": 6, "use_bias": False},
    "two axes": {"output_shape": (2, 4), "value_dim": 1},
    "dropout": {"dropout": 0.4, "seed": 3},
    "regularisers": PENALTIES,
}


def theirs_with(**settings):
    return randomised(keras.layers.MultiHeadAttention(num_heads=2, key_dim=3, **settings), *INPUTS)


@pytest.mark.parametrize("settings", SETTINGS.values(), ids=SETTINGS)
def test_the_same_arguments_give_the_same_layer(settings, tmp_path):
    theirs = theirs_with(**settings)
    ours = MultiHeadAttention(num_heads=2, key_dim=3, **settings)
    placeholders = [keras.Input((None, x.shape[-1])) for x in INPUTS]
    model = keras.Model(placeholders, ours(*placeholders))
    copied = MultiHeadAttention.from_keras(theirs)
    ours.set_weights(copied.get_weights())
    model.save(tmp_path / "model.keras")
    loaded = keras.models.load_model(tmp_path / "model.keras").layers[-1]

    expected = theirs(*INPUTS, return_attention_scores=True, training=True)
    shapes = [x.shape for x in INPUTS]
    for layer in (ours, copied, loaded):
        assert_close(layer(*INPUTS, return_attention_scores=True, training=True)[0], expected[0])
        assert float(sum(layer.losses)) == pytest.approx(float(sum(theirs.losses)), rel=1e-5)
        assert layer.compute_output_shape(*shapes) == theirs.compute_output_shape(*shapes)
    assert (float(sum(ours.losses)) > 0) == (settings is PENALTIES)


def test_a_sliding_window_becomes_local_attention():
    theirs, x = keras.layers.MultiHeadAttention(2, 3, sliding_window=3), vectors(0, 11)
    expected = randomised(theirs, x, x)(x, x)
    assert_close(MultiHeadAttention.from_keras(theirs)(x, x), expected)


def test_the_three_masks():
    theirs = theirs_with()
    ours, key_mask = MultiHeadAttention.from_keras(theirs), np.tile(np.arange(5) != 1, (3, 1))
    masks = {"value_mask": SOURCE_MASK, "key_mask": key_mask, "return_attention_scores": True}
    # Keras 3.15 reads the query's mask only from the tensor.
    expected = theirs(masked(QUERY, TARGET_MASK), VALUE, KEY, **masks)
    assert_close(ours(*INPUTS, query_mask=TARGET_MASK, **masks), expected)
    # Saved models have outputs at their padding, and those must not change.
    assert_close(ours(masked(QUERY, TARGET_MASK), VALUE, KEY, **masks), ours(*INPUTS, **masks))


def test_initialisers_and_constraints_reach_every_projection_and_draw_afresh():
    layer = MultiHeadAttention(
        key_dim=3,
        num_heads=4,
        kernel_initializer=keras.initializers.RandomUniform(5, 6),
        bias_initializer="ones",
        kernel_constraint="non_neg",
    )
    layer(QUERY, QUERY)
    kernels, biases = layer.get_weights()[::2], layer.get_weights()[1::2]
    assert np.min(kernels) >= 5
    assert np.min(biases) == np.max(biases) == 1
    assert len({kernel.tobytes() for kernel in kernels}) == 4
    assert [weight.constraint is not None for weight in layer.weights] == [True, False] * 4


@pytest.mark.parametrize("groups", [1, 2, 3])
def test_grouped_query_attention_equals_keras_and_caches_only_its_groups(groups):
    theirs = randomised(keras.layers.GroupQueryAttention(4, 6, groups), QUERY, QUERY)
    ours = MultiHeadAttention(6, key_dim=4, num_key_value_heads=groups)
    ours.build(QUERY.shape)
    for weight, array in zip(ours.weights, theirs.get_weights(), strict=True):
        weight.assign(array.reshape(weight.shape))
    expected = numpy(theirs(QUERY, QUERY, use_causal_mask=True))
    assert_close(ours(QUERY, QUERY, use_causal_mask=True), expected)
    cache = ours.empty_cache(3)
    for part in (slice(0, 3), slice(3, 4)):
        output, cache = ours(QUERY[:, part], QUERY[:, part], use_causal_mask=True, cache=cache)
        assert_close(output, expected[:, part])
    assert tuple(cache.keys.shape) == tuple(cache.values.shape) == (3, groups, 4, 4)


@pytest.mark.parametrize("kernel", ["local", "bigbird", "lsh", "favor"])
def test_a_value_dim_in_the_linear_form_and_in_the_cache(kernel):
    from tests.attention.test_variants import layer_and_input

    groups = {} if kernel == "lsh" else {"num_key_value_heads": 1}
    layer, x, _ = layer_and_input(kernel, value_dim=5, **groups)
    expected, _ = layer(x, x, use_causal_mask=True, return_attention_scores=True)
    output, cache = layer(x, x, use_causal_mask=True, cache=layer.empty_cache(3))
    assert_close(output, expected, 1e-4)
    assert cache.values.shape[-1] == 5


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (lambda: EncoderLayer(num_key_value_heads=3), "multiple of num_key_value_heads=3"),
        (lambda: MultiHeadAttention(num_key_value_heads=0), "num_key_value_heads must be"),
        (lambda: MultiHeadAttention(num_key_value_heads=2, attention="lsh"), "every head"),
        (lambda: MultiHeadAttention(value_dim=3, position="relative"), "leave out value_dim"),
        (lambda: MultiHeadAttention(dropout=0.1, dropout_rate=0.2), "give only one"),
        (lambda: MultiHeadAttention(output_shape=(2, 0)), "output_shape must be"),
        (lambda: MultiHeadAttention.from_keras(keras.layers.MultiHeadAttention(2, 3)), "built"),
        (lambda: MultiHeadAttention.from_keras(theirs_with(use_gate=True)), "use_gate"),
    ],
)
def test_what_cannot_work_is_refused_with_the_reason(make, reason):
    with pytest.raises(ValueError, match=reason):
        make()
