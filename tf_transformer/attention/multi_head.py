"""Multi-head attention (Vaswani et al. 2017, section 3.2), with its masks and its KV cache."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, NamedTuple

import keras
from keras import ops

from tf_transformer.attention.options import (
    PROJECTION_OPTIONS,
    SharedKeys,
    copy_from_keras,
    require_compatible_variants,
    require_sequences,
    require_sizes,
    shared_keys,
)
from tf_transformer.base import Choice, Layer, Outputs, Shape, Tensor, reshape
from tf_transformer.interception import interceptable
from tf_transformer.primitives import Dense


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
        return_named: Returns the named tuple `(x, weights, cache)`, with None for what is absent.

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
        value_dim: int | None = None,
        num_key_value_heads: int | None = None,
        dropout_rate: float = 0.0,
        score: Choice = "dot",
        position: Choice = None,
        attention: Choice = "full",
        dropout: float | None = None,
        output_shape: Any = None,
        seed: int | None = None,
        use_bias: bool = True,
        kernel_initializer: Any = "glorot_uniform",
        bias_initializer: Any = "zeros",
        kernel_regularizer: Any = None,
        bias_regularizer: Any = None,
        activity_regularizer: Any = None,
        kernel_constraint: Any = None,
        bias_constraint: Any = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        d_model = 512 if d_model is None and key_dim is None else d_model
        self.keep_arguments(locals())
        require_sizes(self.arguments)
        self.num_heads, self.d_model, self.use_bias = num_heads, d_model, use_bias
        self.key_dim = key_dim or self.arguments.d_model // num_heads
        self.value_dim = value_dim or self.key_dim
        self.num_key_value_heads = num_key_value_heads or num_heads
        self.dropout_rate = dropout or dropout_rate

        is_plain = score == "dot" and attention == "full"
        self.score = None if is_plain else self.create_variant("score", score)
        self.position = self.create_variant("position", position)  # None gives one that is idle
        self.kernel = None if is_plain else self.create_variant("attention", attention)
        require_compatible_variants(self)
        self.query_dense = self._dense("query", num_heads * self.key_dim)
        self.key_dense = shared_keys(self) or self._dense(
            "key", self.num_key_value_heads * self.key_dim
        )
        self.value_dense = self._dense("value", self.num_key_value_heads * self.value_dim)
        self.dropout = keras.layers.Dropout(self.dropout_rate, seed=seed, **self.named("dropout"))

    def _dense(self, name: str, units: int) -> Dense:
        return Dense(units, **self.select(*PROJECTION_OPTIONS), **self.named(name))

    def build(
        self, query_shape: Shape, value_shape: Shape | None = None, key_shape: Shape | None = None
    ) -> None:
        require_sequences(query_shape)
        self.query_dense.build(query_shape)
        self.key_dense.build(key_shape or value_shape or query_shape)
        self.value_dense.build(value_shape or query_shape)
        self.output_dims = self.compute_output_shape(query_shape)[2:]
        self.output_dense = self._dense("output", math.prod(self.output_dims))
        self.output_dense.build((None, None, self.num_heads * self.value_dim))
        for variant in (self.score, self.position, self.kernel):
            if variant is not None and not variant.built:  # a position may be shared
                variant.build((None, self.num_heads, None, self.key_dim))

    @interceptable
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
        return_named: bool = False,
    ) -> Any:
        require_sequences(query.shape)
        if isinstance(self.key_dense, SharedKeys):
            self.key_dense.require_self_attention(query, value, key)
        visibility = visibility or Visibility(pairs=attention_mask, causal=use_causal_mask)
        mask = combine_masks(value_mask, key_mask)  # (batch, keys)
        if cache is None:
            keys, values = self._keys_and_values(value, key, offset=0)
        else:
            if value is not None:  # the new tokens come after the cached ones
                visibility = replace(visibility, offset=cache.length)
                cache = cache.extended(self._cache_of(value, key, mask, cache.length))
            keys, values, mask = cache.keys, cache.values, cache.mask
        visibility = replace(visibility, keys=combine_masks(visibility.keys, mask))
        group = self.num_heads // self.num_key_value_heads
        if group > 1:
            keys, values = ops.repeat(keys, group, axis=1), ops.repeat(values, group, axis=1)
        queries = project_to_heads(query, self.query_dense, self.key_dim)
        queries = self.position.rotate(queries, visibility.offset)

        attend = self.attend
        if self.kernel is not None:  # sparse or linear attention, or another score
            kernel = self.kernel
            attend = kernel.attend_with_weights if return_attention_scores else kernel.attend

        def dropout(weights: Tensor) -> Tensor:
            return self.dropout(weights, training=training)

        heads, weights = attend(
            queries, keys, values, visibility, self.score, self.position, dropout
        )
        if not return_attention_scores:
            weights = None
        elif weights is None:
            raise ValueError(f"{type(self.kernel).__name__} attention has no weights to return")
        if query_mask is not True and query_mask is not None:  # a masked query sees no key
            real = ops.cast(ops.expand_dims(query_mask, (1, 3)), heads.dtype)
            heads, weights = heads * real, None if weights is None else weights * real
        output = self.output_dense(join_heads(heads, self.num_heads * self.value_dim))
        if len(self.output_dims) > 1:
            output = ops.reshape(output, (*ops.shape(output)[:2], *self.output_dims))
        return Outputs(output, weights, cache).returned(return_named)

    @staticmethod
    def attend(
        queries: Tensor,  # (batch, heads, queries, head_dim)
        keys: Tensor,  # (batch, heads, keys, head_dim)
        values: Tensor,  # (batch, heads, keys, head_dim)
        visibility: Visibility,
        score: Any,
        position: Any,
        dropout: Callable[[Tensor], Tensor],
    ) -> tuple[Tensor, Tensor]:
        """Scaled dot-product attention, softmax(Q Kᵀ / √head_dim) V, and its weights.

        Only relative positions, such as T5's, add anything to the logits or the values.
        """
        if score is None:
            logits = ops.matmul(queries * queries.shape[-1] ** -0.5, ops.swapaxes(keys, 2, 3))
        else:
            logits = score(queries, keys)
        logits = position.add_to_logits(logits, queries, visibility.offset)
        visible = visibility.matrix(ops.shape(queries)[2], ops.shape(keys)[2])
        all_see_a_key = visibility.keys is None and visibility.pairs is None
        weights = masked_softmax(logits, visible, all_see_a_key)  # (batch, heads, queries, keys)
        weights = ops.cast(weights, values.dtype)
        dropped = dropout(weights)
        output = ops.matmul(dropped, values)  # (batch, heads, queries, head_dim)
        return position.add_to_values(output, dropped, visibility.offset), weights

    def empty_cache(self, batch_size: Tensor) -> KeyValueCache:
        """The KV cache that self-attention starts from."""
        keys, values = (
            ops.zeros((batch_size, self.num_key_value_heads, 0, width), self.compute_dtype)
            for width in (self.key_dim, self.value_dim)
        )
        return KeyValueCache(keys, values, ops.zeros((batch_size, 0), "bool"))

    def context_cache(
        self, context: Tensor, mask: Tensor = None, key: Tensor = None
    ) -> KeyValueCache:
        """The keys and values of `context`, which cross-attention needs to compute only once."""
        return self._cache_of(context, key, mask, offset=0)

    def _cache_of(self, value: Tensor, key: Tensor, mask: Tensor, offset: Tensor) -> KeyValueCache:
        mask = ops.ones(ops.shape(value)[:2], "bool") if mask is None else mask
        return KeyValueCache(*self._keys_and_values(value, key, offset), mask)

    def _keys_and_values(self, value: Tensor, key: Tensor, offset: Tensor) -> tuple[Tensor, Tensor]:
        keys = project_to_heads(value if key is None else key, self.key_dense, self.key_dim)
        values = project_to_heads(value, self.value_dense, self.value_dim)
        return self.position.rotate(keys, offset), values

    @classmethod
    def from_keras(cls, layer: keras.layers.MultiHeadAttention) -> MultiHeadAttention:
        """A layer with the settings and a copy of the weights of a built layer of Keras's.

        >>> import keras
        >>> from tf_transformer import MultiHeadAttention
        >>> theirs, x = keras.layers.MultiHeadAttention(2, 4), keras.random.normal((1, 3, 6))
        >>> expected = theirs(x, x)
        >>> ours = MultiHeadAttention.from_keras(theirs)
        >>> bool(keras.ops.max(keras.ops.abs(ours(x, x) - expected)) < 1e-5)
        True
        """
        return copy_from_keras(layer, cls)

    def compute_output_shape(
        self, query_shape: Shape, value_shape: Shape | None = None, key_shape: Shape | None = None
    ) -> Shape:
        last = self.arguments.output_shape or self.d_model or query_shape[-1]
        return (*query_shape[:-1], *keras.tree.flatten(last))


def project_to_heads(x: Tensor, dense: Callable[[Tensor], Tensor], head_dim: int) -> Tensor:
    """Projects `(batch, length, width)`, and splits it into `(batch, heads, length, head_dim)`."""
    batch, length, _ = ops.shape(x)  # of the input, or tf2onnx would merge two reshapes wrongly
    x = dense(x)  # (batch, length, heads × head_dim)
    if x.shape[-1] == head_dim:  # tf2onnx would get the transpose of a single head wrong
        return ops.expand_dims(x, 1)
    x = reshape(x, (batch, length, x.shape[-1] // head_dim, head_dim))
    return ops.transpose(x, (0, 2, 1, 3))


def join_heads(x: Tensor, width: int) -> Tensor:
    """`(batch, heads, length, head_dim)` to `(batch, length, heads × head_dim)`."""
    batch, _, length, _ = ops.shape(x)
    return reshape(ops.transpose(x, (0, 2, 1, 3)), (batch, length, width))


def masked_softmax(logits: Tensor, visible: Tensor, all_see_a_key: bool = False) -> Tensor:
    """Softmax over the visible keys. A query that sees no key gets all zeros."""
    logits = ops.cast(logits, keras.backend.result_type(logits.dtype, "float32"))  # -1e9 must fit
    if visible is not None:
        visible = ops.cast(visible, logits.dtype)
        logits = logits + (visible - 1) * 1e9  # so low that the exponential is 0
    # `ops.softmax` warns when there is one key, as there is in a decoder's first step.
    weights = ops.exp(logits - logits) if logits.shape[-1] == 1 else ops.softmax(logits)
    return weights if visible is None or all_see_a_key else weights * visible


def combine_masks(first: Tensor, second: Tensor) -> Tensor:
    """True where both masks are. A mask that is None hides nothing."""
    masks = [ops.cast(mask, "bool") for mask in (first, second) if mask is not None]
    return reduce(ops.logical_and, masks) if masks else None


@dataclass(frozen=True)
class Visibility:
    """What each query may see. Masks are boolean, and True means "may attend".

    The rules are kept apart, so that sparse attention need not build a queries × keys matrix.

    >>> from keras import ops
    >>> from tf_transformer.attention import Visibility
    >>> ops.convert_to_numpy(Visibility(causal=True, offset=1).matrix(2, 3))[0, 0]
    array([[ True,  True, False],
           [ True,  True,  True]])
    """

    keys: Tensor = None  # (batch, keys), False at padding
    pairs: Tensor = None  # the user's attention_mask: ([batch, [heads,]] queries, keys)
    causal: bool = False
    offset: Tensor = 0  # the first query's position: above 0 in a cached step
    buckets: Tensor = None  # a kernel's grouping of the tokens, if an earlier pass has fixed it

    def matrix(self, num_queries: Tensor, num_keys: Tensor) -> Tensor:
        """All rules as one mask that broadcasts to `(batch, heads, queries, keys)`, or None."""
        masks = []
        if self.keys is not None:
            masks.append(ops.expand_dims(self.keys, (1, 2)))
        if self.pairs is not None:
            masks.append(_with_heads_axis(self.pairs))
        if self.causal:
            query_positions = ops.arange(num_queries, dtype="int32") + self.offset
            not_future = ops.arange(num_keys, dtype="int32") <= ops.expand_dims(query_positions, 1)
            masks.append(ops.expand_dims(not_future, (0, 1)))
        return reduce(ops.logical_and, masks) if masks else None

    def narrowed(self, pattern: Tensor) -> Visibility:
        """These rules and one more, which broadcasts to `(batch, heads, queries, keys)`."""
        own = None if self.pairs is None else _with_heads_axis(self.pairs)
        return replace(self, pairs=combine_masks(own, pattern))

    def in_linear_form(self) -> Visibility:
        """The same rules. An `attention_mask` with one row for all queries becomes padding."""
        if self.pairs is None or len(self.pairs.shape) < 3:
            return self
        if any(size != 1 for size in self.pairs.shape[1:-1]) or self.pairs.shape[-1] == 1:
            return self
        row = ops.reshape(self.pairs, (ops.shape(self.pairs)[0], -1))
        return replace(self, keys=combine_masks(self.keys, row), pairs=None)


def _with_heads_axis(pairs: Tensor) -> Tensor:
    pairs = ops.cast(pairs, "bool")
    return ops.expand_dims(pairs, 1) if len(pairs.shape) == 3 else pairs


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
