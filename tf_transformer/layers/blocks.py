"""The Transformer block, without cross-attention (encoder) and with it (decoder)."""

from typing import Any

import keras
from keras import ops

from tf_transformer.attention import KeyValueCache, MultiHeadAttention
from tf_transformer.attention.masks import both
from tf_transformer.base import Choice, Layer, Shape, Tensor, describe, split_extras, with_extras
from tf_transformer.layers.feed_forward import FeedForward
from tf_transformer.layers.residual import NORM_EPSILON, Residual


class Block(Layer):
    """Self-attention and feed-forward, each inside a residual connection."""

    is_decoder = False

    def __init__(
        self,
        d_model: int = 512,
        num_heads: int = 8,
        dff: int = 2048,
        dropout_rate: float = 0.1,
        *,
        norm_first: bool = False,
        activation: Any = "relu",
        score: Choice = "dot",
        position: Choice = None,
        attention: Choice = "full",
        key_dim: int | None = None,
        gated: bool = False,
        use_bias: bool = True,
        norm: str = "layer",
        norm_epsilon: float = NORM_EPSILON,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.d_model, self.num_heads, self.dff = d_model, num_heads, dff
        self.dropout_rate, self.norm_first = dropout_rate, norm_first
        self._choices = {
            "score": describe(score),
            "position": describe(position),
            "attention": describe(attention),
        }
        self._projections: dict[str, Any] = {"key_dim": key_dim, "use_bias": use_bias}
        self._norm = (norm, norm_epsilon)
        self.self_attention = MultiHeadAttention(
            num_heads, d_model, **self._choices, **self._projections, **self.named("self_attention")
        )
        self.self_attention.position.in_decoder = self.is_decoder
        self.self_residual = self._residual("self_residual")
        self.feed_forward = FeedForward(
            d_model,
            dff,
            activation=activation,
            gated=gated,
            use_bias=use_bias,
            **self.named("feed_forward"),
        )
        self.feed_forward_residual = self._residual("feed_forward_residual")

    def _residual(self, name: str) -> Residual:
        return Residual(self.dropout_rate, self.norm_first, *self._norm, **self.named(name))

    def build(self, x_shape: Shape) -> None:
        if x_shape[-1] != self.d_model:
            raise ValueError(
                f"the input is {x_shape[-1]} wide but d_model is {self.d_model}: "
                f"set d_model={x_shape[-1]}, or put Dense({self.d_model}) before this layer"
            )
        self.self_attention.build(x_shape)
        self.self_residual.build(x_shape)
        self.feed_forward.build(x_shape)
        self.feed_forward_residual.build(x_shape)

    def _attend_to_self(
        self, x: Tensor, scores: bool, cache: Any, training: bool | None, **masks: Any
    ) -> tuple[Tensor, Tensor, Any]:
        inputs = self.self_residual.enter(x)
        result = self.self_attention(
            inputs, inputs, return_attention_scores=scores, cache=cache, training=training, **masks
        )
        update, weights, cache = split_extras(result, scores, cache is not None)
        return self.self_residual(x, update, training=training), weights, cache

    def _feed_forward(self, x: Tensor, training: bool | None) -> Tensor:
        update = self.feed_forward(self.feed_forward_residual.enter(x))
        return self.feed_forward_residual(x, update, training=training)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {
            "d_model": self.d_model,
            "num_heads": self.num_heads,
            "dff": self.dff,
            "dropout_rate": self.dropout_rate,
            "norm_first": self.norm_first,
            "activation": self.feed_forward.get_config()["activation"],
            "gated": self.feed_forward.gated,
            "norm": self._norm[0],
            "norm_epsilon": self._norm[1],
            **self._projections,
            **self._choices,
        }


@keras.saving.register_keras_serializable("tf_transformer")
class EncoderLayer(Block):
    """Self-attention, then feed-forward.

    Args:
        d_model: The width of the input and the output.
        num_heads: Attention heads, each `d_model / num_heads` wide unless `key_dim` says otherwise.
        dff: The feed-forward layer's hidden width.
        dropout_rate: Dropout on each sublayer's output.
        norm_first: Normalises before each sublayer instead of after its residual.
        norm, norm_epsilon: `"layer"` or `"rms"`, and what is added under its root.
        activation, gated: As in `FeedForward`.
        score, position, attention, key_dim, use_bias: As in `MultiHeadAttention`.

    Call arguments:
        x: `(batch, length, d_model)`.
        mask: `(batch, length)`, False at padding. Defaults to the Keras mask of `x`.
        attention_mask, use_causal_mask, return_attention_scores, cache: As in
            `MultiHeadAttention`.

    >>> tuple(EncoderLayer(d_model=16, num_heads=2, dff=32)(ops.ones((2, 5, 16))).shape)
    (2, 5, 16)
    """

    def call(
        self,
        x: Tensor,
        mask: Tensor = None,
        attention_mask: Tensor = None,
        use_causal_mask: bool = False,
        return_attention_scores: bool = False,
        cache: KeyValueCache | None = None,
        x_mask: Tensor = None,  # where Keras puts the mask when a call has several tensors
        training: bool | None = None,
    ) -> Any:
        x, weights, cache = self._attend_to_self(
            x,
            return_attention_scores,
            cache,
            training,
            value_mask=both(mask, x_mask),
            attention_mask=attention_mask,
            use_causal_mask=use_causal_mask,
        )
        return with_extras(self._feed_forward(x, training), weights, cache)

    def _look_up(self, x: Tensor, cache: KeyValueCache, training: bool | None, **rules: Any) -> Any:
        """The block for vectors that attend to `cache`, and add no keys of their own."""
        queries = self.self_residual.enter(x)
        update, _ = self.self_attention(
            queries, value=None, cache=cache, training=training, **rules
        )
        return self._feed_forward(self.self_residual(x, update, training=training), training)


@keras.saving.register_keras_serializable("tf_transformer")
class DecoderLayer(Block):
    """Causal self-attention, then cross-attention to the context, then feed-forward.

    It takes the arguments of `EncoderLayer`. `position` and `attention` apply to self-attention:
    cross-attention is always full and has no positions.

    Call arguments:
        x: `(batch, target, d_model)`.
        context: The encoder's output `(batch, source, width)`, or its `context_cache`.
        x_mask, context_mask: False at padding. They default to the Keras masks.
        return_attention_scores: Also returns `{"self": ..., "cross": ...}`, each
            `(batch, heads, target, keys)`.
        cache: Self-attention's cache. The longer one is returned last.

    >>> layer = DecoderLayer(d_model=16, num_heads=2, dff=32)
    >>> tuple(layer(ops.ones((2, 3, 16)), ops.ones((2, 5, 16))).shape)
    (2, 3, 16)
    """

    is_decoder = True

    def build(self, x_shape: Shape, context_shape: Shape | None = None) -> None:
        super().build(x_shape)
        self.cross_attention = MultiHeadAttention(
            self.num_heads,
            self.d_model,
            score=self._choices["score"],
            **self._projections,
            **self.named("cross_attention"),
        )
        self.cross_attention.build(x_shape, context_shape)
        self.cross_residual = self._residual("cross_residual")
        self.cross_residual.build(x_shape)

    def call(
        self,
        x: Tensor,
        context: Tensor,
        x_mask: Tensor = None,
        context_mask: Tensor = None,
        return_attention_scores: bool = False,
        cache: KeyValueCache | None = None,
        training: bool | None = None,
    ) -> Any:
        x, self_weights, cache = self._attend_to_self(
            x, return_attention_scores, cache, training, value_mask=x_mask, use_causal_mask=True
        )
        x, cross_weights = self._attend_to_context(
            x, context, context_mask, return_attention_scores, training
        )
        weights = {"self": self_weights, "cross": cross_weights}
        x = self._feed_forward(x, training)
        return with_extras(x, weights if return_attention_scores else None, cache)

    def _attend_to_context(
        self, x: Tensor, context: Any, mask: Tensor, scores: bool, training: bool | None
    ) -> tuple[Tensor, Tensor]:
        queries = self.cross_residual.enter(x)
        cached = isinstance(context, KeyValueCache)
        if cached:
            # The beams of one source ask as one longer query, so its keys are never copied.
            queries = ops.reshape(queries, (ops.shape(context.mask)[0], -1, self.d_model))
            memory = {"value": None, "cache": context}
        else:
            memory = {"value": context, "value_mask": mask}
        result = self.cross_attention(
            queries, **memory, return_attention_scores=scores, training=training
        )
        update, weights, _ = split_extras(result, scores, cached)
        if cached:
            update = ops.reshape(update, ops.shape(x))
        return self.cross_residual(x, update, training=training), weights
