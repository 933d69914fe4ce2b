"""Keras's own ONNX export, run in onnxruntime on other sizes than it was exported with."""

import keras
import numpy as np
import pytest

from tests.small_layers import DFF, HEADS, VOCAB, WIDTH, randomised, transformer
from tf_transformer import (
    Decoder,
    DecoderLayer,
    Encoder,
    EncoderLayer,
    FeedForward,
    MultiHeadAttention,
    PatchEmbedding,
    PositionalEmbedding,
    VectorEmbedding,
)

onnxruntime = pytest.importorskip("onnxruntime")
SIZES = WIDTH, HEADS, DFF


def ids(batch, length):
    rows = np.random.default_rng(length).integers(1, VOCAB, (batch, length), "int32")
    rows[1:, length // 2 + 1 :] = 0
    return rows


def assert_same_in_onnx(model, batches, path):
    model(batches[0])
    model.export(path, format="onnx", verbose=False)
    session = onnxruntime.InferenceSession(path)
    for inputs in batches:
        names = (each.name for each in session.get_inputs())
        found = session.run(None, dict(zip(names, inputs, strict=True)))
        for ours, theirs in zip(keras.tree.flatten(model(inputs)), found, strict=True):
            np.testing.assert_allclose(theirs, ours, atol=2e-4)


def test_a_transformer(tmp_path):
    batches = [(ids(3, 5), ids(3, 4)), (ids(1, 9), ids(1, 1)), (ids(2, 1), ids(2, 7))]
    assert_same_in_onnx(transformer(num_layers=1), batches, tmp_path / "model.onnx")


def test_every_layer(tmp_path):
    source, target = (keras.Input((None,), dtype="int32") for _ in range(2))
    images = keras.Input((4, 4, 1))
    embed = PositionalEmbedding(VOCAB, WIDTH, position="learned")
    context, x = embed(source), embed(target)
    modern = {"position": "rotary", "norm": "rms", "activation": "swiglu", "norm_first": True}
    outputs = [
        *MultiHeadAttention(HEADS, WIDTH)(x, context, return_attention_scores=True),
        MultiHeadAttention(1, WIDTH)(x, context),
        FeedForward(WIDTH, DFF)(x),
        EncoderLayer(*SIZES, causal=True, num_key_value_heads=1, **modern)(x),
        DecoderLayer(*SIZES, position="t5")(x, context),
        Decoder(1, *SIZES, VOCAB)(target, Encoder(1, *SIZES, VOCAB)(source)),
        VectorEmbedding(WIDTH)(x),
        EncoderLayer(*SIZES)(PatchEmbedding(2, WIDTH)(images)),
    ]
    model = randomised(keras.Model([source, target, images], outputs))
    pictures = np.random.default_rng(0).random((3, 4, 4, 1), "float32")
    batches = [[ids(3, 5), ids(3, 4), pictures], [ids(1, 9), ids(1, 1), pictures[:1]]]
    assert_same_in_onnx(model, batches, tmp_path / "model.onnx")
