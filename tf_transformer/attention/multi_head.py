"""Multi-head attention (Vaswani et al. 2017, section 3.2): the package's one attention layer."""

from dataclasses import replace
from typing import Any

import keras
from keras import ops

from tf_transformer.attention.cache import KeyValueCache
from tf_transformer.attention.kernels import KERNELS, Kernel
from tf_transformer.attention.masks import Visibility, both
from tf_transformer.attention.scores import SCORES, Score
from tf_transformer.base import Choice, Layer, Shape, Tensor, require_positive, with_extras
from tf_transformer.dense import Dense
from tf_transformer.positions import POSITIONS, Position


@keras.saving.register_keras_serializable("tf_transformer")
class MultiHeadAttention(Layer):
    """Multi-head attention: in each head, a query averages the values whose keys it matches.

    Args:
        d_model: The output's width, which the heads divide among them. With `key_dim` it
            defaults to the query's width, and with neither it is 512.
        key_dim: The width of one head, as in Keras.
        dropout_rate: Dropout on the attention weights.
        score, position, attention: The name of a variant, or a `Score`, `Position` or `Kernel`.

    Call arguments:
        query: `(batch, queries, width)`.
        value, key: `(batch, keys, width)`. `key` defaults to `value`, and a `value` of None
            attends to `cache` alone.
        attention_mask: `(batch, queries, keys)`, True where a query may see a key. It may leave
            out the batch axis, or have a heads axis after it. Keras masks apply by themselves.
        use_causal_mask: Hides the keys after each query.
        visibility: A `Visibility`, in place of those two.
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

    def __init__(
        self,
        num_heads: int = 8,
        d_model: int | None = None,
        *,
        key_dim: int | None = None,
        dropout_rate: float = 0.0,
        use_bias: bool = True,
        score: Choice = "dot",
        position: Choice = None,
        attention: Choice = "full",
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        require_positive(num_heads=num_heads, d_model=512 if d_model is None else d_model)
        if key_dim is None:
            key_dim, spare = divmod(d_model := d_model or 512, num_heads)
            if spare:
                raise ValueError(f"d_model={d_model} must be a multiple of num_heads={num_heads}")
        require_positive(key_dim=key_dim)
        self.store_config(num_heads=num_heads, d_model=d_model, key_dim=key_dim)
        self.store_config(dropout_rate=dropout_rate, use_bias=use_bias)
        self.score = self.create_variant("score", score, Score, SCORES)
        self.position = self.create_variant("position", position, Position, POSITIONS)
        self.kernel = self.create_variant("attention", attention, Kernel, KERNELS)
        self.kernel.require_compatible(self.score, self.position, dropout_rate)
        self.query_dense = self._dense("query", num_heads * key_dim)
        replacement = self.kernel.key_projection(self.query_dense, key_dim)
        self.key_dense = replacement or self._dense("key", num_heads * key_dim)
        self.value_dense = self._dense("value", num_heads * key_dim)
        self.dropout = keras.layers.Dropout(dropout_rate, **self.named("dropout"))

    def _dense(self, name: str, units: int) -> Dense:
        return Dense(units, use_bias=self.use_bias, **self.named(name))

    def build(
        self, query_shape: Shape, value_shape: Shape | None = None, key_shape: Shape | None = None
    ) -> None:
        if len(query_shape) != 3:
            raise ValueError(f"query must be (batch, length, width), not {tuple(query_shape)}")
        self.query_dense.build(query_shape)
        self.key_dense.build(key_shape or value_shape or query_shape)
        self.value_dense.build(value_shape or query_shape)
        self.output_dense = self._dense("output", self.d_model or query_shape[-1])
        self.output_dense.build((None, None, self.num_heads * self.key_dim))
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
    ) -> Any:
        self.kernel.require_inputs(query, value, key)
        visibility = visibility or Visibility(pairs=attention_mask, causal=use_causal_mask)
        mask = both(value_mask, key_mask)  # (batch, keys)
        if cache is None:
            keys, values = self._keys_and_values(value, key, offset=0)
        else:
            if value is not None:  # the new tokens come after the cached ones
                visibility = replace(visibility, offset=cache.length)
                cache = cache.extended(self._cache_of(value, key, mask, cache.length))
            keys, values, mask = cache
        visibility = replace(visibility, keys=both(visibility.keys, mask))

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
        output = self.output_dense(self._join_heads(heads))  # (batch, queries, d_model)
        return with_extras(output, weights if return_attention_scores else None, cache)

    def empty_cache(self, batch_size: Tensor) -> KeyValueCache:
        """The KV cache that self-attention starts from."""
        nothing = ops.zeros((batch_size, self.num_heads, 0, self.key_dim), self.compute_dtype)
        return KeyValueCache(nothing, nothing, ops.zeros((batch_size, 0), "bool"))

    def context_cache(self, context: Tensor, mask: Tensor = None) -> KeyValueCache:
        """The keys and values of `context`, which cross-attention needs to compute only once."""
        return self._cache_of(context, None, mask, offset=0)

    def _cache_of(self, value: Tensor, key: Tensor, mask: Tensor, offset: Tensor) -> KeyValueCache:
        mask = ops.ones(ops.shape(value)[:2], "bool") if mask is None else mask
        return KeyValueCache(*self._keys_and_values(value, key, offset), mask)

    def _keys_and_values(self, value: Tensor, key: Tensor, offset: Tensor) -> tuple[Tensor, Tensor]:
        keys = split_heads(self.key_dense(value if key is None else key), self.key_dim)
        values = split_heads(self.value_dense(value), self.key_dim)
        return self.position.rotate(keys, offset), values

    def _join_heads(self, x: Tensor) -> Tensor:
        """`(batch, heads, length, head_dim)` to `(batch, length, heads × head_dim)`."""
        x = ops.transpose(x, (0, 2, 1, 3))
        batch, length, _, _ = ops.shape(x)
        return ops.reshape(x, (batch, length, self.num_heads * self.key_dim))

    def compute_output_shape(self, query_shape: Shape, value_shape: Shape | None = None) -> Shape:
        return (*query_shape[:-1], self.d_model or query_shape[-1])


def split_heads(x: Tensor, head_dim: int) -> Tensor:
    """`(batch, length, heads × head_dim)` to `(batch, heads, length, head_dim)`."""
    batch, length, width = ops.shape(x)
    return ops.transpose(ops.reshape(x, (batch, length, width // head_dim, head_dim)), (0, 2, 1, 3))
