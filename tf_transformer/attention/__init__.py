"""The attention layer and the parts that plug into it."""

from tf_transformer.attention.cache import KeyValueCache
from tf_transformer.attention.kernels import LSH, BigBird, Favor, Full, Kernel, Local
from tf_transformer.attention.masks import Visibility
from tf_transformer.attention.multi_head import MultiHeadAttention
from tf_transformer.attention.scores import Additive, Dot, General, Score

__all__ = [
    "LSH",
    "Additive",
    "BigBird",
    "Dot",
    "Favor",
    "Full",
    "General",
    "Kernel",
    "KeyValueCache",
    "Local",
    "MultiHeadAttention",
    "Score",
    "Visibility",
]
