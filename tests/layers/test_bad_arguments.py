import re

import pytest

from tests.small_layers import SOURCE, SOURCE_VECTORS, transformer
from tf_transformer import (
    Decoder,
    Encoder,
    EncoderLayer,
    FeedForward,
    MultiHeadAttention,
    PositionalEmbedding,
    Transformer,
)
from tf_transformer.attention import Dot

MISTAKES = {
    "d_model=10 must be a multiple of num_heads=4": lambda: MultiHeadAttention(4, 10),
    "num_heads must be a whole number above 0, not 0": lambda: MultiHeadAttention(0, 8),
    "key_dim must be a whole number above 0, not 2.5": lambda: MultiHeadAttention(key_dim=2.5),
    "d_model must be a whole number above 0, not -4": lambda: MultiHeadAttention(2, -4, key_dim=2),
    "dff must be a whole number above 0, not True": lambda: FeedForward(8, True),
    "vocab_size must be a whole number above 0, not '9'": lambda: PositionalEmbedding("9", 8),
    "num_layers must be a whole number above 0, not 0": lambda: Decoder(0),
    "1.5": lambda: EncoderLayer(dropout_rate=1.5),
    "-0.1": lambda: MultiHeadAttention(dropout_rate=-0.1),
    "score must be 'dot'": lambda: EncoderLayer(score="cosine"),
    "or a Position object, not 'sine'": lambda: PositionalEmbedding(9, 8, position="sine"),
    "or a Kernel object, not <Dot": lambda: Encoder(attention=Dot()),
    "needs input_vocab_size and target_vocab_size": lambda: Transformer(input_vocab_size=9),
    "tie_embeddings needs one vocabulary": lambda: Transformer(
        input_vocab_size=9, target_vocab_size=10, tie_embeddings=True
    ),
    "the input is 12 wide but d_model is 8": lambda: EncoderLayer(8, 2)(SOURCE_VECTORS),
    "set vocab_size to pass token ids": lambda: Encoder(1, 8, 2)(SOURCE),
    "query must be (batch, length, width)": lambda: MultiHeadAttention(2, 12)(
        SOURCE_VECTORS[0], SOURCE_VECTORS[0]
    ),
}


@pytest.mark.parametrize("message", MISTAKES)
def test_a_mistake_gets_one_line(message):
    with pytest.raises(ValueError, match=re.escape(message)) as error:
        MISTAKES[message]()
    assert "\n" not in str(error.value)


def test_a_transformer_asks_for_a_pair():
    # Keras adds the call's arguments to an error from inside `call`.
    with pytest.raises(ValueError, match=r"takes a pair: \(source_ids, target_ids\)"):
        transformer(1)(SOURCE)
