import numpy as np
import pytest

from tests import formulas
from tests.small_layers import (
    HEADS,
    SOURCE_MASK,
    TARGET_MASK,
    WIDTH,
    assert_close,
    mask_of,
    masked,
    numpy,
    randomised,
    vectors,
)
from tests.small_layers import SOURCE_VECTORS as VALUE
from tests.small_layers import TARGET_VECTORS as QUERY
from tf_transformer import MultiHeadAttention
from tf_transformer.attention import Kernel


@pytest.fixture(scope="module")
def layer():
    return randomised(MultiHeadAttention(HEADS, WIDTH), QUERY, VALUE)


def random_mask(shape):
    return np.random.default_rng(0).random(shape) < 0.6


def test_formula(layer):
    expected = formulas.attention(layer, HEADS, QUERY, VALUE)
    assert_close(layer(QUERY, VALUE, return_attention_scores=True), expected)
    assert_close(layer(QUERY, VALUE), expected[0])


@pytest.mark.parametrize("shape", [(4, 5), (3, 4, 5), (3, 1, 5), (3, HEADS, 4, 5)], ids=str)
def test_formula_with_an_attention_mask(layer, shape):
    mask = random_mask(shape)
    visible = mask[:, None] if len(shape) == 3 else mask
    assert_close(
        layer(QUERY, VALUE, attention_mask=mask, return_attention_scores=True),
        formulas.attention(layer, HEADS, QUERY, VALUE, visible=visible),
    )


@pytest.mark.parametrize("dtype", ["int32", "float32"])
def test_a_mask_may_be_ones_and_zeros(layer, dtype):
    mask = random_mask((3, 4, 5))
    expected, _ = formulas.attention(layer, HEADS, QUERY, VALUE, visible=mask[:, None])
    assert_close(layer(QUERY, VALUE, attention_mask=mask.astype(dtype)), expected)


def test_formula_with_all_masks_at_once(layer):
    mask, x = random_mask((3, 5, 5)), masked(VALUE, SOURCE_MASK)
    visible = mask[:, None] & formulas.keys_only(SOURCE_MASK) & formulas.not_future(5)
    assert_close(
        layer(x, x, attention_mask=mask, use_causal_mask=True, return_attention_scores=True),
        formulas.attention(layer, HEADS, VALUE, VALUE, visible=visible),
    )


def test_formula_with_a_separate_key_and_three_widths():
    value, key = vectors(3, 5, width=7), vectors(4, 5, width=9)
    layer = randomised(MultiHeadAttention(HEADS, d_model=8), QUERY, value, key)
    assert_close(
        layer(QUERY, value, masked(key, SOURCE_MASK), return_attention_scores=True),
        formulas.attention(layer, HEADS, QUERY, value, key, formulas.keys_only(SOURCE_MASK)),
    )


@pytest.mark.parametrize(("d_model", "width"), [(None, WIDTH), (8, 8)])
def test_key_dim_sets_the_width_of_a_head(d_model, width):
    layer = randomised(MultiHeadAttention(5, d_model, key_dim=3), QUERY, VALUE)
    assert tuple(layer.query_dense.kernel.shape) == (WIDTH, 5 * 3)
    assert layer.compute_output_shape(QUERY.shape, VALUE.shape) == (3, 4, width)
    assert tuple(layer(QUERY, VALUE).shape) == (3, 4, width)
    assert_close(layer(QUERY, VALUE), formulas.attention(layer, 5, QUERY, VALUE)[0])


def test_the_defaults_are_the_papers():
    layer = MultiHeadAttention()
    layer.build((None, None, 512))
    assert (layer.num_heads, layer.key_dim) == (8, 64)
    assert layer.count_params() == 4 * 512**2 + 4 * 512


def test_the_output_carries_the_querys_mask_and_the_inputs_keep_theirs(layer):
    query, value = masked(QUERY, TARGET_MASK), masked(VALUE, SOURCE_MASK)
    output, weights = layer(query, value, return_attention_scores=True)
    np.testing.assert_array_equal(mask_of(output), TARGET_MASK)
    np.testing.assert_array_equal(mask_of(value), SOURCE_MASK)
    assert mask_of(weights) is None
    assert mask_of(layer(QUERY, value)) is None


def test_a_hidden_key_gets_no_weight_however_well_it_matches(layer):
    loud = np.where(SOURCE_MASK[..., None], VALUE, 1e4 * VALUE)
    assert_close(layer(QUERY, masked(loud, SOURCE_MASK)), layer(QUERY, masked(VALUE, SOURCE_MASK)))


def test_a_cache_takes_several_positions_at_a_time_and_is_not_changed(layer):
    visible = formulas.keys_only(SOURCE_MASK) & formulas.not_future(5)
    expected, _ = formulas.attention(layer, HEADS, VALUE, VALUE, visible=visible)
    caches = [layer.empty_cache(3)]
    for part in (slice(0, 3), slice(3, 5)):
        x = masked(VALUE[:, part], SOURCE_MASK[:, part])
        output, cache = layer(x, x, use_causal_mask=True, cache=caches[-1])
        assert_close(output, expected[:, part])
        caches.append(cache)
    assert [int(cache.length) for cache in caches] == [0, 3, 5]
    np.testing.assert_array_equal(numpy(caches[-1].mask), SOURCE_MASK)


def test_a_context_cache_stands_for_the_value(layer):
    output, _ = layer(QUERY, None, cache=layer.context_cache(VALUE, SOURCE_MASK))
    visible = formulas.keys_only(SOURCE_MASK)
    assert_close(output, formulas.attention(layer, HEADS, QUERY, VALUE, visible=visible)[0])


def test_a_kernel_without_weights_says_so():
    class OwnValue(Kernel):
        def attend(self, queries, keys, values, visibility, score, position, dropout):
            return values, None

    layer = MultiHeadAttention(HEADS, WIDTH, attention=OwnValue())
    with pytest.raises(ValueError, match="OwnValue attention has no weights"):
        layer(QUERY, QUERY, return_attention_scores=True)
