"""Given the same weights, the layers equal those of Keras and keras-nlp.

Keras blanks the rows of padded queries, so only the other rows are compared.
"""

import keras
import numpy as np
import pytest

from tests.small_layers import (
    DFF,
    HEADS,
    SOURCE_MASK,
    SOURCE_VECTORS,
    TARGET_MASK,
    TARGET_VECTORS,
    WIDTH,
    assert_close,
    masked,
    numpy,
    randomised,
    vectors,
)
from tf_transformer import DecoderLayer, EncoderLayer, MultiHeadAttention


@pytest.fixture(scope="module")
def nlp_layers():
    import keras_nlp  # takes seconds, so not while tests are collected

    return keras_nlp.layers


def copy_weights(ours, theirs):
    for source, destination in zip(ours.weights, theirs.weights, strict=True):
        destination.assign(numpy(source).reshape(destination.shape))


def copy_attention(ours, theirs):
    for name in ("query_dense", "key_dense", "value_dense", "output_dense"):
        copy_weights(getattr(ours, name), getattr(theirs, name))


def copy_block(ours, theirs):
    copy_attention(ours.self_attention, theirs._self_attention_layer)
    copy_weights(ours.self_residual.norm, theirs._self_attention_layer_norm)
    copy_weights(ours.feed_forward.hidden_dense, theirs._feedforward_intermediate_dense)
    copy_weights(ours.feed_forward.output_dense, theirs._feedforward_output_dense)
    copy_weights(ours.feed_forward_residual.norm, theirs._feedforward_layer_norm)
    if isinstance(ours, DecoderLayer):
        copy_attention(ours.cross_attention, theirs._cross_attention_layer)
        copy_weights(ours.cross_residual.norm, theirs._cross_attention_layer_norm)
    assert ours.count_params() == theirs.count_params()


def real_rows(result, mask):
    output, weights = numpy(result)
    return output[mask], weights.swapaxes(1, 2)[mask]


@pytest.mark.parametrize("case", ["plain", "padding", "causal", "attention_mask", "key"])
def test_multi_head_attention(case):
    def run(layer):
        query, value = TARGET_VECTORS, SOURCE_VECTORS
        if case != "plain":
            query, value = masked(query, TARGET_MASK), masked(value, SOURCE_MASK)
        pairs = np.random.default_rng(0).random((3, 4, 5)) < 0.6
        pairs[:, :, 0] = True
        arguments = {
            "causal": {"use_causal_mask": True},
            "attention_mask": {"attention_mask": pairs},
            "key": {"key": vectors(3, 5)},
        }.get(case, {})
        result = layer(query, value, return_attention_scores=True, **arguments)
        return real_rows(result, TARGET_MASK)

    shapes = TARGET_VECTORS.shape, SOURCE_VECTORS.shape
    ours = MultiHeadAttention(num_heads=HEADS, key_dim=6)
    theirs = keras.layers.MultiHeadAttention(num_heads=HEADS, key_dim=6)
    ours.build(*shapes)
    theirs.build(*shapes)
    copy_attention(randomised(ours), theirs)
    assert_close(run(ours), run(theirs))


@pytest.mark.parametrize("norm_first", [False, True])
def test_encoder_layer(nlp_layers, norm_first):
    x = SOURCE_VECTORS
    ours = randomised(EncoderLayer(WIDTH, HEADS, DFF, norm_first=norm_first), x)
    theirs = nlp_layers.TransformerEncoder(DFF, HEADS, normalize_first=norm_first)
    theirs.build(x.shape)
    copy_block(ours, theirs)
    actual, expected = (
        real_rows(layer(masked(x, SOURCE_MASK), return_attention_scores=True), SOURCE_MASK)
        for layer in (ours, theirs)
    )
    assert_close(actual, expected)


@pytest.mark.filterwarnings("ignore:.*of type EinsumDense")  # from keras-nlp's decoder
@pytest.mark.parametrize("norm_first", [False, True])
def test_decoder_layer(nlp_layers, norm_first):
    x, context = TARGET_VECTORS, SOURCE_VECTORS
    mask = TARGET_MASK.copy()
    mask[1, 1] = False  # the causal mask alone would hide padding at the end
    ours = randomised(DecoderLayer(WIDTH, HEADS, DFF, norm_first=norm_first), x, context)
    theirs = nlp_layers.TransformerDecoder(DFF, HEADS, normalize_first=norm_first)
    theirs.build(x.shape, context.shape)
    copy_block(ours, theirs)
    actual, expected = (
        numpy(layer(masked(x, mask), masked(context, SOURCE_MASK)))[mask]
        for layer in (ours, theirs)
    )
    assert_close(actual, expected)
