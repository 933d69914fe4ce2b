"""The Transformer block, without cross-attention (encoder) and with it (decoder)."""

from typing import Any

import keras
from keras import ops

from tf_transformer.attention import KeyValueCache, MultiHeadAttention
from tf_transformer.attention.masks import both
from tf_transformer.base import Layer, Shape, Tensor, reshape, split_extras, with_extras
from tf_transformer.layers.config import BlockConfig
from tf_transformer.layers.feed_forward import FeedForward
from tf_transformer.layers.residual import Residual


class Block(Layer):
    """Self-attention and feed-forward, each inside a residual connection."""

    is_decoder = False

    @BlockConfig.as_keywords_of
    def __init__(
        self,
        d_model: int = 512,
        num_heads: int = 8,
        dff: int = 2048,
        dropout_rate: float = 0.1,
        **kwargs: Any,
    ) -> None:
        config = BlockConfig.take(kwargs, d_model, num_heads, dff, dropout_rate)
        super().__init__(**kwargs)
        self.block_config, self.d_model, self.num_heads, self.dff = config, d_model, num_heads, dff
        self.dropout_rate, self.norm_first = dropout_rate, config.norm_first
        self.self_attention = self._attention(
            "self_attention", position=config.position, attention=config.attention
        )
        self.self_attention.position.join([self])
        self.self_residual = Residual(config, **self.named("self_residual"))
        options = config.select("activation", "gated", "use_bias")
        self.feed_forward = FeedForward(d_model, dff, **options, **self.named("feed_forward"))
        self.feed_forward_residual = Residual(config, **self.named("feed_forward_residual"))

    def _attention(self, name: str, **variants: Any) -> MultiHeadAttention:
        sizes = self.block_config.select("num_heads", "d_model", "key_dim", "num_key_value_heads")
        options = self.block_config.select("use_bias", "score")
        return MultiHeadAttention(**sizes, **options, **variants, **self.named(name))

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

    def apply_feed_forward(self, x: Tensor, training: bool | None) -> Tensor:
        update = self.feed_forward(self.feed_forward_residual.enter(x))
        return self.feed_forward_residual(x, update, training=training)

    def compute_output_shape(self, x_shape: Shape, context_shape: Shape | None = None) -> Shape:
        return x_shape

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | self.block_config.serialized()


@keras.saving.register_keras_serializable("tf_transformer")
class EncoderLayer(Block):
    """An encoder block: self-attention, then feed-forward.

    Args:
        d_model, dff: The width of the input and output, and of the feed-forward's hidden layer.
        dropout_rate: Dropout on each sublayer's output.
        norm_first: Pre-norm: normalises before each sublayer. The default is post-norm.
        norm, norm_epsilon: `"layer"` or `"rms"` (RMSNorm), and what is added under its root.
        The others are those of `MultiHeadAttention` and `FeedForward`.

    Call arguments:
        x: `(batch, length, d_model)`.
        mask: `(batch, length)`, False at padding. Defaults to the Keras mask of `x`.
        The others are those of `MultiHeadAttention`.

    >>> import numpy as np
    >>> from tf_transformer import EncoderLayer
    >>> tuple(EncoderLayer(d_model=16, num_heads=2, dff=32)(np.ones((2, 5, 16))).shape)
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
        masks = {"attention_mask": attention_mask, "use_causal_mask": use_causal_mask}
        x, weights, cache = self._attend_to_self(
            x, return_attention_scores, cache, training, value_mask=both(mask, x_mask), **masks
        )
        return with_extras(self.apply_feed_forward(x, training), weights, cache)


@keras.saving.register_keras_serializable("tf_transformer")
class DecoderLayer(Block):
    """A decoder block: causal self-attention, cross-attention to the context, then feed-forward.

    It takes the arguments of `EncoderLayer`. `position` and `attention` apply to self-attention:
    cross-attention is always full and has no positions.

    Call arguments:
        x: `(batch, target, d_model)`.
        context: The encoder's output `(batch, source, width)`, or its `context_cache`.
        x_mask, context_mask: False at padding. They default to the Keras masks.
        return_attention_scores: Also returns `{"self": ..., "cross": ...}`, each
            `(batch, heads, target, keys)`.
        cache: Self-attention's KV cache. The longer one is returned last.
        attention_mask, cross_attention_mask: `(batch, target, keys)`, True where a query may see
            a key. Self-attention stays causal.

    >>> import numpy as np
    >>> from tf_transformer import DecoderLayer
    >>> layer = DecoderLayer(d_model=16, num_heads=2, dff=32)
    >>> tuple(layer(np.ones((2, 3, 16)), np.ones((2, 5, 16))).shape)
    (2, 3, 16)
    """

    is_decoder = True

    def build(self, x_shape: Shape, context_shape: Shape | None = None) -> None:
        super().build(x_shape)
        self.cross_attention = self._attention("cross_attention")
        self.cross_attention.build(x_shape, context_shape)
        self.cross_residual = Residual(self.block_config, **self.named("cross_residual"))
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
        attention_mask: Tensor = None,
        cross_attention_mask: Tensor = None,
    ) -> Any:
        scores = return_attention_scores
        masks = {"value_mask": x_mask, "attention_mask": attention_mask, "use_causal_mask": True}
        x, self_weights, cache = self._attend_to_self(x, scores, cache, training, **masks)
        masks = {"value_mask": context_mask, "attention_mask": cross_attention_mask}
        x, cross_weights = self._attend_to_context(x, context, masks, scores, training)
        weights = {"self": self_weights, "cross": cross_weights} if scores else None
        return with_extras(self.apply_feed_forward(x, training), weights, cache)

    def _attend_to_context(
        self, x: Tensor, context: Any, masks: dict[str, Any], scores: bool, training: bool | None
    ) -> tuple[Tensor, Tensor]:
        queries, source = self.cross_residual.enter(x), {"value": context, **masks}
        if cached := isinstance(context, KeyValueCache):
            # The beams of one source ask as one longer query, so its keys are never copied.
            queries = ops.reshape(queries, (ops.shape(context.mask)[0], -1, self.d_model))
            source = {"value": None, "cache": context}
        result = self.cross_attention(
            queries, **source, return_attention_scores=scores, training=training
        )
        update, weights, _ = split_extras(result, scores, cached)
        update = reshape(update, ops.shape(x)) if cached else update
        return self.cross_residual(x, update, training=training), weights
