"""The layers that a Transformer is made of."""

from tf_transformer.layers.blocks import DecoderLayer, EncoderLayer, FeedForward
from tf_transformer.layers.embedding import PositionalEmbedding
from tf_transformer.layers.stacks import Decoder, Encoder
from tf_transformer.layers.vectors import PatchEmbedding, VectorEmbedding

__all__ = [
    "Decoder",
    "DecoderLayer",
    "Encoder",
    "EncoderLayer",
    "FeedForward",
    "PatchEmbedding",
    "PositionalEmbedding",
    "VectorEmbedding",
]
