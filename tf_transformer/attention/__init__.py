"""The attention layer and the parts that plug into it."""

from tf_transformer.attention.bigbird import BigBird
from tf_transformer.attention.favor import Favor
from tf_transformer.attention.kernel import Full, Kernel
from tf_transformer.attention.local import Local
from tf_transformer.attention.lsh import LSH
from tf_transformer.attention.multi_head import KeyValueCache, MultiHeadAttention, Visibility
from tf_transformer.attention.scores import Additive, Dot, General, Score
from tf_transformer.attention.weights import attention_weights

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
    "attention_weights",
]
