"""Documents × sentences × tokens, and ragged inputs."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from keras.layers import TimeDistributed

from tests import formulas
from tests.small_layers import (
    DFF,
    HEADS,
    SOURCE,
    VOCAB,
    WIDTH,
    assert_close,
    mask_of,
    randomised,
    transformer,
)
from tf_transformer import (
    Encoder,
    EncoderLayer,
    MultiHeadAttention,
    PositionalEmbedding,
    VectorEmbedding,
)
from tf_transformer.models import DecoderOnly, EncoderOnly, Recurrent

# As many sentences as tokens, so that positions along the wrong axis would still broadcast.
DOCUMENTS = np.stack([SOURCE[[0, 1, 2, 1, 0]], SOURCE[[2, 2, 0, 1, 1]]])
SIZES = {"num_layers": 1, "d_model": WIDTH, "num_heads": HEADS, "dff": DFF}


def by_document(function):
    return np.stack([function(sentences) for sentences in DOCUMENTS])


@pytest.mark.parametrize("position", ["sinusoidal", "learned"])
def test_positions_count_along_the_last_axis(position):
    layer = randomised(PositionalEmbedding(VOCAB, WIDTH, position=position), DOCUMENTS)
    assert_close(layer(DOCUMENTS), by_document(layer))
    assert_close(layer(SOURCE[0]), layer(SOURCE)[0])
    np.testing.assert_array_equal(mask_of(layer(DOCUMENTS)), DOCUMENTS != 0)
    if position == "sinusoidal":
        assert_close(layer(DOCUMENTS), by_document(lambda ids: formulas.embedding(layer, ids)))


def test_a_built_vector_embedding_counts_along_the_last_axis_but_one():
    layer, x = VectorEmbedding(WIDTH), DOCUMENTS[..., None].astype("float32")
    expected = np.stack([layer(rows) for rows in x])
    assert_close(layer(x), expected)


@pytest.mark.parametrize("sentences", [5, None])
@pytest.mark.parametrize("kind", ["embedding", "encoder", "block", "sequential"])
def test_time_distributed_reads_each_sentence_alone_and_without_its_padding(kind, sentences):
    embedding, block = PositionalEmbedding(VOCAB, WIDTH), EncoderLayer(WIDTH, HEADS, DFF)
    inner = {
        "embedding": embedding,
        "encoder": Encoder(**SIZES, vocab_size=VOCAB),
        "block": lambda ids: block(embedding(ids)),
        "sequential": keras.Sequential([embedding, block]),
    }[kind]
    ids = keras.Input((sentences, None), dtype="int32")
    x = TimeDistributed(block)(embedding(ids)) if kind == "block" else TimeDistributed(inner)(ids)
    model = randomised(keras.Model(ids, x))
    assert_close(model(DOCUMENTS), by_document(inner))


@pytest.mark.parametrize(
    "call",
    [
        lambda: Encoder(**SIZES, vocab_size=VOCAB)(DOCUMENTS),
        lambda: transformer(1)((DOCUMENTS, DOCUMENTS), training=True),
        lambda: DecoderOnly(VOCAB, **SIZES)(DOCUMENTS),
        lambda: EncoderOnly(VOCAB, **SIZES)(DOCUMENTS),
    ],
)
def test_attention_refuses_a_further_axis(call):
    with pytest.raises(ValueError, match="wrap the layer in TimeDistributed"):
        call()


def test_a_ragged_input_is_refused_in_one_line():
    ids = tf.ragged.constant([[4, 5, 6], [7]])
    x = tf.gather(tf.ones((VOCAB, WIDTH)), ids)
    for call in (
        lambda: PositionalEmbedding(VOCAB, WIDTH)(ids),
        lambda: PositionalEmbedding(VOCAB, WIDTH)(keras.Input((None,), ragged=True)),
        lambda: MultiHeadAttention(HEADS, WIDTH)(x.to_tensor(), value=x),
        lambda: EncoderLayer(WIDTH, HEADS, DFF)(x),
        lambda: transformer(1)((ids.to_tensor(), ids)),
        lambda: transformer(1).start(ids),
        lambda: Recurrent(4, 4, VOCAB, VOCAB)((ids, ids)),
    ):
        with pytest.raises(ValueError, match=r"^\w+ takes no ragged input: pad it first.*\Z"):
            call()
