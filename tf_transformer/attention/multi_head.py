"""Multi-head attention (Vaswani et al. 2017, section 3.2): the package's one attention layer."""

import math
from dataclasses import replace
from typing import Any

import keras
from keras import ops

from tf_transformer.attention.cache import KeyValueCache
from tf_transformer.attention.config import (
    AttentionConfig,
    noting_positional_d_model,
    warn_if_key_dim_was_meant,
)
from tf_transformer.attention.from_keras import copy_of
from tf_transformer.attention.kernels import KERNELS, Kernel
from tf_transformer.attention.masks import Visibility, both
from tf_transformer.attention.scores import SCORES, Score
from tf_transformer.base import Choice, Layer, Shape, Tensor, reshape, with_extras
from tf_transformer.dense import Dense
from tf_transformer.positions import POSITIONS, Position


@keras.saving.register_keras_serializable("tf_transformer")
class MultiHeadAttention(Layer):
    """Multi-head attention: in each head, a query averages the values whose keys it matches.

    Args:
        d_model: The output's width, which the heads divide among them. With `key_dim` it
            defaults to the query's width, and with neither it is 512.
        key_dim, value_dim: The width of one head's keys, and of its values if that differs.
        num_key_value_heads: Grouped-query attention: the heads share this many keys and values.
        dropout_rate, dropout: Two names for the dropout on the attention weights.
        score, position, attention: The name of a variant, or a `Score`, `Position` or `Kernel`.
        The others are those of `keras.layers.MultiHeadAttention`.

    Call arguments:
        query: `(batch, queries, width)`.
        value, key: `(batch, keys, width)`. `key` defaults to `value`, and a `value` of None
            attends to `cache` alone.
        attention_mask: `(batch, queries, keys)`, True where a query may see a key. It may leave
            out the batch axis, or have a heads axis after it. Keras masks apply by themselves.
        query_mask, value_mask, key_mask: `(batch, length)`, False at padding.
        use_causal_mask: Hides the keys after each query.
        visibility: A `Visibility`, in place of `attention_mask` and `use_causal_mask`.
        return_attention_scores: Also returns the weights, `(batch, heads, queries, keys)`.
        cache: The KV cache. The cache with `value` added is returned last.

    >>> import numpy as np
    >>> from tf_transformer import MultiHeadAttention
    >>> attention = MultiHeadAttention(num_heads=8, d_model=512)
    >>> query, value = np.ones((2, 3, 512)), np.ones((2, 5, 512))
    >>> output, weights = attention(query, value, return_attention_scores=True)
    >>> tuple(output.shape), tuple(weights.shape)
    ((2, 3, 512), (2, 8, 3, 5))
    """

    @noting_positional_d_model
    @AttentionConfig.as_keywords_of
    def __init__(
        self,
        num_heads: int = 8,
        d_model: int | None = None,
        *,
        score: Choice = "dot",
        position: Choice = None,
        attention: Choice = "full",
        **kwargs: Any,
    ) -> None:
        config = AttentionConfig.take(kwargs, num_heads, d_model).completed()
        super().__init__(**kwargs)
        self.attention_config, self.num_heads, self.d_model = config, num_heads, config.d_model
        self.key_dim, self.value_dim = config.key_dim, config.value_dim or config.key_dim
        self.num_key_value_heads = config.num_key_value_heads or num_heads
        self.dropout_rate, self.use_bias = config.dropout_rate, config.use_bias
        self.score = self.create_variant("score", score, Score, SCORES)
        self.position = self.create_variant("position", position, Position, POSITIONS)
        self.kernel = self.create_variant("attention", attention, Kernel, KERNELS)
        self.kernel.require_compatible(self.score, self.position, config.dropout_rate)
        config.require_compatible(self.kernel, self.position)
        self.query_dense = self._dense("query", num_heads * self.key_dim)
        replacement = self.kernel.key_projection(self.query_dense, self.key_dim)
        self.key_dense = replacement or self._dense("key", self.num_key_value_heads * self.key_dim)
        self.value_dense = self._dense("value", self.num_key_value_heads * self.value_dim)
        rate, seed = config.dropout_rate, config.seed
        self.dropout = keras.layers.Dropout(rate, seed=seed, **self.named("dropout"))

    def _dense(self, name: str, units: int) -> Dense:
        return Dense(units, **self.attention_config.for_a_projection(), **self.named(name))

    def build(
        self, query_shape: Shape, value_shape: Shape | None = None, key_shape: Shape | None = None
    ) -> None:
        _require_sequences(query_shape)
        warn_if_key_dim_was_meant(self, query_shape[-1])
        self.query_dense.build(query_shape)
        self.key_dense.build(key_shape or value_shape or query_shape)
        self.value_dense.build(value_shape or query_shape)
        self.output_dims = self.attention_config.output_dims(query_shape)
        self.output_dense = self._dense("output", math.prod(self.output_dims))
        self.output_dense.build((None, None, self.num_heads * self.value_dim))
        for variant in (self.score, self.position, self.kernel):
            if not variant.built:  # a position may be shared
                variant.build((None, self.num_heads, None, self.key_dim))

    def call(
        self,
        query: Tensor,
        value: Tensor,
        key: Tensor = None,
        attention_mask: Tensor = None,
        use_causal_mask: bool = False,
        return_attention_scores: bool = False,
        cache: KeyValueCache | None = None,
        value_mask: Tensor = None,
        key_mask: Tensor = None,
        training: bool | None = None,
        visibility: Visibility | None = None,
        query_mask: Tensor = True,  # for None, Keras would put in the query's own mask
    ) -> Any:
        _require_sequences(query.shape)
        self.kernel.require_inputs(query, value, key)
        visibility = visibility or Visibility(pairs=attention_mask, causal=use_causal_mask)
        mask = both(value_mask, key_mask)  # (batch, keys)
        if cache is None:
            keys, values = self._keys_and_values(value, key, offset=0)
        else:
            if value is not None:  # the new tokens come after the cached ones
                visibility = replace(visibility, offset=cache.length)
                cache = cache.extended(self._cache_of(value, key, mask, cache.length))
            keys, values, mask = cache.keys, cache.values, cache.mask
        visibility = replace(visibility, keys=both(visibility.keys, mask))
        if (group := self.num_heads // self.num_key_value_heads) > 1:
            keys, values = ops.repeat(keys, group, axis=1), ops.repeat(values, group, axis=1)

        queries = split_heads(self.query_dense(query), self.key_dim)
        attend = self.kernel.attend_with_weights if return_attention_scores else self.kernel.attend
        heads, weights = attend(  # (batch, heads, queries, head_dim), (batch, heads, queries, keys)
            self.position.rotate(queries, visibility.offset),
            keys,
            values,
            visibility,
            self.score,
            self.position,
            lambda weights: self.dropout(weights, training=training),
        )
        if return_attention_scores and weights is None:
            raise ValueError(f"{type(self.kernel).__name__} attention has no weights to return")
        if query_mask is not True and query_mask is not None:  # a masked query sees no key
            real = ops.cast(ops.expand_dims(query_mask, (1, 3)), heads.dtype)
            heads, weights = heads * real, None if weights is None else weights * real
        output = self.output_dense(join_heads(heads, self.num_heads * self.value_dim))
        if len(self.output_dims) > 1:
            output = ops.reshape(output, (*ops.shape(output)[:2], *self.output_dims))
        return with_extras(output, weights if return_attention_scores else None, cache)

    def empty_cache(self, batch_size: Tensor) -> KeyValueCache:
        """The KV cache that self-attention starts from."""
        keys, values = (
            ops.zeros((batch_size, self.num_key_value_heads, 0, width), self.compute_dtype)
            for width in (self.key_dim, self.value_dim)
        )
        return KeyValueCache(keys, values, ops.zeros((batch_size, 0), "bool"))

    def context_cache(self, context: Tensor, mask: Tensor = None) -> KeyValueCache:
        """The keys and values of `context`, which cross-attention needs to compute only once."""
        return self._cache_of(context, None, mask, offset=0)

    def _cache_of(self, value: Tensor, key: Tensor, mask: Tensor, offset: Tensor) -> KeyValueCache:
        mask = ops.ones(ops.shape(value)[:2], "bool") if mask is None else mask
        return KeyValueCache(*self._keys_and_values(value, key, offset), mask)

    def _keys_and_values(self, value: Tensor, key: Tensor, offset: Tensor) -> tuple[Tensor, Tensor]:
        keys = split_heads(self.key_dense(value if key is None else key), self.key_dim)
        values = split_heads(self.value_dense(value), self.value_dim)
        return self.position.rotate(keys, offset), values

    @classmethod
    def from_keras(cls, layer: keras.layers.MultiHeadAttention) -> "MultiHeadAttention":
        """A layer with the settings and a copy of the weights of a built layer of Keras's.

        >>> import keras
        >>> from tf_transformer import MultiHeadAttention
        >>> theirs, x = keras.layers.MultiHeadAttention(2, 4), keras.random.normal((1, 3, 6))
        >>> expected = theirs(x, x)
        >>> ours = MultiHeadAttention.from_keras(theirs)
        >>> bool(keras.ops.max(keras.ops.abs(ours(x, x) - expected)) < 1e-5)
        True
        """
        return copy_of(layer, cls)

    def compute_output_shape(
        self, query_shape: Shape, value_shape: Shape | None = None, key_shape: Shape | None = None
    ) -> Shape:
        return (*query_shape[:-1], *self.attention_config.output_dims(query_shape))

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | self.attention_config.serialized()


def split_heads(x: Tensor, head_dim: int) -> Tensor:
    """`(batch, length, heads × head_dim)` to `(batch, heads, length, head_dim)`."""
    batch, length, width = ops.shape(x)
    return ops.transpose(reshape(x, (batch, length, width // head_dim, head_dim)), (0, 2, 1, 3))


def join_heads(x: Tensor, width: int) -> Tensor:
    """`(batch, heads, length, head_dim)` to `(batch, length, heads × head_dim)`."""
    batch, _, length, _ = ops.shape(x)
    return reshape(ops.transpose(x, (0, 2, 1, 3)), (batch, length, width))


def _require_sequences(shape: Shape) -> None:
    if len(shape) != 3:
        advice = ": for more axes, wrap the layer in TimeDistributed" * (len(shape) > 3)
        raise ValueError(f"query must be (batch, length, width), not {tuple(shape)}{advice}")
