"""The KV cache: the keys and values that a decoder has already computed."""

from __future__ import annotations

from typing import NamedTuple

from keras import ops

from tf_transformer.base import Tensor


class KeyValueCache(NamedTuple):
    """The KV cache: an immutable tree of tensors that goes into a call and comes out longer.

    >>> from keras import ops
    >>> from tf_transformer import MultiHeadAttention
    >>> attention, token = MultiHeadAttention(num_heads=2, d_model=8), ops.ones((1, 1, 8))
    >>> _, cache = attention(token, token, cache=attention.empty_cache(batch_size=1))
    >>> _, cache = attention(token, token, cache=cache)
    >>> tuple(cache.keys.shape)
    (1, 2, 2, 4)
    """

    keys: Tensor  # (batch, num_key_value_heads, length, head_dim)
    values: Tensor  # (batch, num_key_value_heads, length, head_dim)
    mask: Tensor  # (batch, length), False at padding

    @property
    def length(self) -> Tensor:
        """How many positions the cache holds."""
        return ops.shape(self.mask)[1]

    def extended(self, new: KeyValueCache) -> KeyValueCache:
        """A cache with the positions of `new` after these."""
        return KeyValueCache(
            ops.concatenate([self.keys, new.keys], axis=2),
            ops.concatenate([self.values, new.values], axis=2),
            ops.concatenate([self.mask, new.mask], axis=1),
        )
