"""The attention layer and the parts that plug into it."""

from tf_transformer.attention.cache import KeyValueCache
from tf_transformer.attention.full import Full
from tf_transformer.attention.kernel import Kernel
from tf_transformer.attention.masks import Visibility
from tf_transformer.attention.multi_head import MultiHeadAttention
from tf_transformer.attention.scores import Dot, Score

__all__ = ["Dot", "Full", "Kernel", "KeyValueCache", "MultiHeadAttention", "Score", "Visibility"]
