"""`attention_weights`. The oracle is each layer's own `return_attention_scores`."""

import keras
import numpy as np
import pytest

from tests.small_layers import (
    DFF,
    HEADS,
    SOURCE,
    TARGET,
    VOCAB,
    WIDTH,
    assert_close,
    randomised,
    transformer,
)
from tf_transformer import EncoderLayer, PositionalEmbedding
from tf_transformer.attention import attention_weights
from tf_transformer.models import DecoderOnly, Recurrent, Reformer, TransformerXL
from tf_transformer.plots import attention_heat_map


def test_a_model_inside_a_model_gives_every_layer_without_dropout():
    inner = transformer(name="inner", dropout_rate=0.5)
    inputs = {name: keras.Input((None,), dtype="int32") for name in ("source", "target")}
    model = keras.Model(inputs, inner(inputs))
    found = attention_weights(model, {"source": SOURCE, "target": TARGET})
    _, own = inner((SOURCE, TARGET), return_attention_scores=True)
    expected = {f"inner/encoder/block_{n}/self_attention": own["encoder"][:, n] for n in (0, 1)}
    for n in (0, 1):
        expected[f"inner/decoder/block_{n}/self_attention"] = own["decoder"][:, n]
        expected[f"inner/decoder/block_{n}/cross_attention"] = own["cross"][:, n]
    assert list(found) == list(expected)
    assert_close(found, expected)
    weights = found["inner/decoder/block_1/cross_attention"][0]
    assert attention_heat_map(weights, [*"abcde"], [*"wxyz"]).axes


def test_a_shared_layer_gives_each_of_its_calls():
    embed, block = PositionalEmbedding(VOCAB, WIDTH), EncoderLayer(WIDTH, HEADS, DFF, name="block")
    ids = keras.Input((None,), dtype="int32")
    model = randomised(keras.Model(ids, block(block(embed(ids)))))
    x, first = block(embed(SOURCE), return_attention_scores=True)
    _, second = block(x, return_attention_scores=True)
    expected = {"block/self_attention": first, "block/self_attention:2": second}
    assert_close(attention_weights(model, SOURCE), expected)


@pytest.mark.parametrize("kind", [DecoderOnly, Reformer, TransformerXL])
def test_language_models(kind):
    options = {"segment_length": 5} if kind is TransformerXL else {}
    found = attention_weights(
        kind(VOCAB, num_layers=2, d_model=WIDTH, num_heads=HEADS, dff=DFF, **options), SOURCE
    )
    assert [each.shape[:3] for each in found.values()] == [(3, HEADS, 5)] * 2
    for weights in found.values():
        np.testing.assert_allclose(weights[0].sum(-1), 1, atol=1e-5)


@pytest.mark.parametrize("attention", ["bahdanau", "luong"])
def test_a_recurrent_model_gives_its_steps_as_one_map(attention):
    model = randomised(Recurrent(WIDTH, WIDTH, VOCAB, VOCAB, attention=attention))
    (found,) = attention_weights(model, (SOURCE, TARGET)).values()
    assert_close(found, model((SOURCE, TARGET), return_attention_scores=True)[1]["cross"][:, 0])


def test_a_model_without_our_attention_is_refused():
    model = keras.Sequential([PositionalEmbedding(VOCAB, WIDTH)])
    with pytest.raises(ValueError, match="not built"):
        attention_weights(model, SOURCE)
    model(SOURCE)
    with pytest.raises(ValueError, match="calls no"):
        attention_weights(model, SOURCE)
