"""The package's one attention layer."""

from typing import Any

import keras
from keras import ops

from tf_transformer.attention.bigbird import BigBird
from tf_transformer.attention.cache import KeyValueCache
from tf_transformer.attention.favor import Favor
from tf_transformer.attention.full import Full
from tf_transformer.attention.kernel import Kernel
from tf_transformer.attention.local import Local
from tf_transformer.attention.lsh import LSH
from tf_transformer.attention.masks import Visibility, both
from tf_transformer.attention.scores import SCORES, Score
from tf_transformer.base import (
    Choice,
    Layer,
    Shape,
    Tensor,
    create,
    describe,
    require_positive,
    unit_mean_square,
    with_extras,
)
from tf_transformer.dense import Dense
from tf_transformer.positions import POSITIONS, Position

KERNELS: dict[str, type[Kernel]] = {
    "full": Full,
    "local": Local,
    "bigbird": BigBird,
    "lsh": LSH,
    "favor": Favor,
}


@keras.saving.register_keras_serializable("tf_transformer")
class MultiHeadAttention(Layer):
    """Lets each query gather from the values whose keys it matches, in several heads at once.

    Args:
        num_heads: How many heads attend side by side.
        d_model: The output's width, which the heads divide among them. With `key_dim` it
            defaults to the query's width, and with neither it is 512.
        key_dim: The width of one head, as in Keras.
        dropout_rate: Dropout on the attention weights.
        use_bias: Whether the four projections have biases.
        score: `"dot"`, `"general"`, `"additive"` or a `Score`.
        position: `"relative"`, `"rotary"`, `"t5"`, `"xl"`, None or a `Position`. `"sinusoidal"`
            and `"learned"` belong to the embedding, and do nothing here.
        attention: `"full"`, `"local"`, `"bigbird"`, `"lsh"`, `"favor"` or a `Kernel`.

    Call arguments:
        query: `(batch, queries, width)`.
        value: `(batch, keys, width)`, or None to attend to `cache` alone.
        key: `(batch, keys, width)`; defaults to `value`.
        attention_mask: `(batch, queries, keys)`, True where a query may see a key. It may leave
            out the batch axis, or have a heads axis after it. Keras masks apply by themselves.
        use_causal_mask: Hides the keys after each query.
        return_attention_scores: Also returns the weights, `(batch, heads, queries, keys)`.
        cache: Earlier keys and values. The cache with `value` added is returned last.

    >>> attention = MultiHeadAttention(num_heads=8, d_model=512)
    >>> query, value = ops.ones((2, 3, 512)), ops.ones((2, 5, 512))
    >>> output, weights = attention(query, value, return_attention_scores=True)
    >>> tuple(output.shape), tuple(weights.shape), attention.count_params() == 4 * 512**2 + 4 * 512
    ((2, 3, 512), (2, 8, 3, 5), True)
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
        if key_dim is None:
            d_model = 512 if d_model is None else d_model
            require_positive(num_heads=num_heads, d_model=d_model)
            if d_model % num_heads:
                raise ValueError(f"d_model={d_model} must be a multiple of num_heads={num_heads}")
            key_dim = d_model // num_heads
        elif d_model is not None:
            require_positive(d_model=d_model)
        require_positive(num_heads=num_heads, key_dim=key_dim)
        self.num_heads, self.d_model, self.key_dim = num_heads, d_model, key_dim
        self.dropout_rate, self.use_bias = dropout_rate, use_bias
        self._choices = {
            "score": describe(score),
            "position": describe(position),
            "attention": describe(attention),
        }
        self.score = create("score", score, Score, SCORES, self)
        self.position = create("position", position, Position, POSITIONS, self)
        self.kernel = create("attention", attention, Kernel, KERNELS, self)
        self.kernel.require_compatible(self.score, self.position, dropout_rate)
        self.query_dense = Dense(num_heads * key_dim, None, use_bias, **self.named("query"))
        if not self.kernel.keys_are_queries:
            self.key_dense = Dense(num_heads * key_dim, None, use_bias, **self.named("key"))
        self.value_dense = Dense(num_heads * key_dim, None, use_bias, **self.named("value"))
        self.dropout = keras.layers.Dropout(dropout_rate, **self.named("dropout"))

    def build(
        self, query_shape: Shape, value_shape: Shape | None = None, key_shape: Shape | None = None
    ) -> None:
        if len(query_shape) != 3:
            raise ValueError(f"query must be (batch, length, width), not {tuple(query_shape)}")
        value_shape = value_shape or query_shape
        self.query_dense.build(query_shape)
        if not self.kernel.keys_are_queries:
            self.key_dense.build(key_shape or value_shape)
        self.value_dense.build(value_shape)
        width = self.d_model or query_shape[-1]
        self.output_dense = Dense(width, None, self.use_bias, **self.named("output"))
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
        _offset: Tensor = 0,  # where queries stand that attend to `cache` alone
        _buckets: Tensor = None,  # from `_hash`
    ) -> Any:
        if self.kernel.keys_are_queries:
            self._require_self_attention(query, value, key)
        mask, offset = both(value_mask, key_mask), _offset
        if cache is None:
            keys, values = self._project(value, key, offset)
        else:
            if value is not None:
                offset = cache.length
                cache = cache.extended(self._cache_of(value, key, mask, offset))
            keys, values, mask = cache

        queries = self.position.rotate(self._split_heads(self.query_dense(query)), offset)
        attend = self.kernel.attend_with_weights if return_attention_scores else self.kernel.attend
        mixed, weights = attend(
            queries,
            keys,
            values,
            Visibility(mask, attention_mask, use_causal_mask, offset, _buckets),
            self.score,
            self.position,
            lambda weights: self.dropout(weights, training=training),
        )
        if return_attention_scores and weights is None:
            raise ValueError(f"{type(self.kernel).__name__} attention has no weights to return")
        output = self.output_dense(self._join_heads(mixed))  # (batch, queries, d_model)
        return with_extras(output, weights if return_attention_scores else None, cache)

    def empty_cache(self, batch_size: Tensor) -> KeyValueCache:
        """The cache that self-attention starts from."""
        nothing = ops.zeros((batch_size, self.num_heads, 0, self.key_dim), self.compute_dtype)
        return KeyValueCache(nothing, nothing, ops.zeros((batch_size, 0), "bool"))

    def context_cache(self, context: Tensor, mask: Tensor = None) -> KeyValueCache:
        """The keys and values of `context`, which cross-attention needs to compute only once."""
        return self._cache_of(context, None, mask, 0)

    def _hash(self, x: Tensor) -> Tensor:
        """The buckets of self-attention over `x`, or None if the kernel has none."""
        is_hashed = isinstance(self.kernel, LSH)
        return self.kernel._hash(self._keys(x, 0)) if is_hashed else None

    def _cache_of(self, value: Tensor, key: Tensor, mask: Tensor, offset: Tensor) -> KeyValueCache:
        mask = ops.ones(ops.shape(value)[:2], "bool") if mask is None else mask
        return KeyValueCache(*self._project(value, key, offset), mask)

    def _project(self, value: Tensor, key: Tensor, offset: Tensor) -> tuple[Tensor, Tensor]:
        keys = self._keys(value if key is None else key, offset)
        return keys, self._split_heads(self.value_dense(value))

    def _keys(self, x: Tensor, offset: Tensor) -> Tensor:
        if self.kernel.keys_are_queries:
            keys = unit_mean_square(self._split_heads(self.query_dense(x)), 1e-6)
        else:
            keys = self._split_heads(self.key_dense(x))
        return self.position.rotate(keys, offset)

    def _require_self_attention(self, query: Tensor, value: Tensor, key: Tensor) -> None:
        lengths = set() if value is None else {query.shape[1], value.shape[1]} - {None}
        if value is None or len(lengths) > 1 or (key is not None and key is not value):
            raise ValueError(
                f"{type(self.kernel).__name__} attention makes its keys from its queries, so it is "
                "for self-attention: pass one sequence as query and value, and no other key"
            )

    def _split_heads(self, x: Tensor) -> Tensor:
        """`(batch, length, heads × head_dim)` to `(batch, heads, length, head_dim)`."""
        batch, length, _ = ops.shape(x)
        x = ops.reshape(x, (batch, length, self.num_heads, self.key_dim))
        return ops.transpose(x, (0, 2, 1, 3))

    def _join_heads(self, x: Tensor) -> Tensor:
        """`(batch, heads, length, head_dim)` to `(batch, length, heads × head_dim)`."""
        batch, _, length, _ = ops.shape(x)
        x = ops.transpose(x, (0, 2, 1, 3))
        return ops.reshape(x, (batch, length, self.num_heads * self.key_dim))

    def compute_output_shape(self, query_shape: Shape, value_shape: Shape | None = None) -> Shape:
        return (*query_shape[:-1], self.d_model or query_shape[-1])

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {
            "num_heads": self.num_heads,
            "d_model": self.d_model,
            "key_dim": self.key_dim,
            "dropout_rate": self.dropout_rate,
            "use_bias": self.use_bias,
            **self._choices,
        }
