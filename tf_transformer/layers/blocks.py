"""The Transformer block (Vaswani et al. 2017, section 3.1), for the encoder and for the decoder."""

from typing import Any

import keras
from keras import ops

from tf_transformer.attention import KeyValueCache, MultiHeadAttention
from tf_transformer.attention.multi_head import combine_masks
from tf_transformer.base import Choice, Layer, Outputs, Shape, Tensor, require_positive, reshape
from tf_transformer.primitives import Dense, Dropout, create_norm

# What a model or a stack hands down to each of its blocks.
BLOCK_OPTIONS = (
    *("d_model", "num_heads", "dff", "dropout_rate", "norm_first", "norm", "norm_epsilon"),
    *("activation", "gated", "use_bias", "key_dim", "num_key_value_heads"),
    *("attention_dropout_rate", "drop_path_rate", "kernel_initializer", "kernel_regularizer"),
    *("score", "position", "attention"),
)
_OF_PROJECTIONS = ("use_bias", "kernel_initializer", "kernel_regularizer")


class Block(Layer):
    """What `EncoderLayer` and `DecoderLayer` are made of. Their `call`s say what they do."""

    is_decoder = False

    def __init__(
        self,
        d_model: int = 512,
        num_heads: int = 8,
        dff: int = 2048,
        dropout_rate: float = 0.1,
        *,
        causal: bool | None = None,
        norm_first: bool = False,
        norm: str = "layer",
        norm_epsilon: float = 1e-5,
        activation: Any = "relu",
        gated: bool = False,
        use_bias: bool = True,
        key_dim: int | None = None,
        num_key_value_heads: int | None = None,
        attention_dropout_rate: float = 0.0,
        drop_path_rate: float = 0.0,
        kernel_initializer: Any = "glorot_uniform",
        kernel_regularizer: Any = None,
        score: Choice = "dot",
        position: Choice = None,
        attention: Choice = "full",
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.keep_arguments(locals())
        self.d_model, self.num_heads, self.dff = d_model, num_heads, dff
        self.dropout_rate, self.norm_first = dropout_rate, norm_first
        self.causal = self.is_decoder if causal is None else causal
        self.self_attention = self._attention("self_attention", position, attention)
        self.self_attention.position.join([self])
        self.self_residual = Residual(self, "self_residual")
        options = self.select("activation", "gated", *_OF_PROJECTIONS)
        self.feed_forward = FeedForward(d_model, dff, **options, **self.named("feed_forward"))
        self.feed_forward_residual = Residual(self, "feed_forward_residual")

    def _attention(self, name: str, position: Choice, attention: Choice) -> MultiHeadAttention:
        return MultiHeadAttention(
            **self.select("num_heads", "d_model", "key_dim", "num_key_value_heads"),
            **self.select("score", *_OF_PROJECTIONS),
            dropout_rate=self.arguments.attention_dropout_rate,
            position=position,
            attention=attention,
            **self.named(name),
        )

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

    def compute_output_shape(self, x_shape: Shape, context_shape: Shape | None = None) -> Shape:
        return x_shape


@keras.saving.register_keras_serializable("tf_transformer")
class EncoderLayer(Block):
    """An encoder block: self-attention, then feed-forward.

    Args:
        d_model, dff: The width of the input and output, and of the feed-forward's hidden layer.
        dropout_rate: Dropout on each sublayer's output.
        attention_dropout_rate: Dropout on the attention weights.
        drop_path_rate: Stochastic depth: how often a row of the batch skips a sublayer in training.
        causal: Hides the tokens after each one in every call, as a decoder does by default.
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
        return_named: bool = False,
    ) -> Any:
        residual = self.self_residual
        inputs = residual.pre_norm(x)
        attended = self.self_attention(
            inputs,
            inputs,
            value_mask=combine_masks(mask, x_mask),
            attention_mask=attention_mask,
            use_causal_mask=self.causal or use_causal_mask,
            return_attention_scores=return_attention_scores,
            cache=cache,
            training=training,
            return_named=True,
        )
        x = residual.post_norm(x + residual.drop(attended.x, training))

        residual = self.feed_forward_residual
        x = residual.post_norm(x + residual.drop(self.feed_forward(residual.pre_norm(x)), training))
        return Outputs(x, attended.weights, attended.cache).returned(return_named)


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
        self.cross_attention = self._attention("cross_attention", None, "full")
        self.cross_attention.build(x_shape, context_shape)
        self.cross_residual = Residual(self, "cross_residual")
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
        return_named: bool = False,
    ) -> Any:
        options = {"return_attention_scores": return_attention_scores, "training": training}
        residual = self.self_residual
        inputs = residual.pre_norm(x)
        attended = self.self_attention(
            inputs,
            inputs,
            value_mask=x_mask,
            attention_mask=attention_mask,
            use_causal_mask=self.causal,
            cache=cache,
            return_named=True,
            **options,
        )
        x = residual.post_norm(x + residual.drop(attended.x, training))

        residual = self.cross_residual
        masks = {"value_mask": context_mask, "attention_mask": cross_attention_mask}
        crossed = self._attend_to_context(residual.pre_norm(x), context, masks, options)
        x = residual.post_norm(x + residual.drop(crossed.x, training))

        residual = self.feed_forward_residual
        x = residual.post_norm(x + residual.drop(self.feed_forward(residual.pre_norm(x)), training))
        weights = {"self": attended.weights, "cross": crossed.weights}
        outputs = Outputs(x, weights if return_attention_scores else None, attended.cache)
        return outputs.returned(return_named)

    def _attend_to_context(
        self, x: Tensor, context: Any, masks: dict[str, Any], options: dict[str, Any]
    ) -> Outputs:
        if not isinstance(context, KeyValueCache):
            return self.cross_attention(x, context, return_named=True, **masks, **options)
        # The beams of one source ask as one longer query, so its keys are never copied.
        queries = ops.reshape(x, (ops.shape(context.mask)[0], -1, self.d_model))
        crossed = self.cross_attention(queries, None, cache=context, return_named=True, **options)
        return Outputs(reshape(crossed.x, ops.shape(x)), crossed.weights)


class Residual(Layer):
    """The norm and the dropout of one of a block's residual steps.

    The paper's step is post-norm, norm(x + f(x)). With `norm_first` it is x + f(norm(x)).
    """

    def __init__(self, block: Block, name: str) -> None:
        super().__init__(**block.named(name))
        self.keep_arguments(block.select("norm", "norm_epsilon"))
        self.norm_first, self.norm = block.norm_first, create_norm(self)
        self.dropout = Dropout(block.dropout_rate, **self.named("dropout"))
        self.drop_path = None
        if rate := block.arguments.drop_path_rate:  # one draw for each row of the batch
            self.drop_path = keras.layers.Dropout(rate, (None, 1, 1), **self.named("drop_path"))

    def build(self, x_shape: Shape) -> None:
        self.norm.build(x_shape)

    def pre_norm(self, x: Tensor) -> Tensor:
        return self.norm(x) if self.norm_first else x

    def post_norm(self, x: Tensor) -> Tensor:
        return x if self.norm_first else self.norm(x)

    def drop(self, update: Tensor, training: bool | None) -> Tensor:
        update = self.dropout(update, training=training)
        return update if self.drop_path is None else self.drop_path(update, training=training)


@keras.saving.register_keras_serializable("tf_transformer")
class FeedForward(Layer):
    """The feed-forward layer: activation(x W₁ + b₁) W₂ + b₂, at each position.

    Args:
        d_model: The output's width.
        dff: The hidden layer's width.
        activation: Any Keras activation, `"gelu_tanh"`, or `"swiglu"`: a gated `"silu"`.
        gated: Multiplies the hidden layer by a second projection of x (Shazeer 2020).
        use_bias, kernel_initializer, kernel_regularizer: As in Keras's `Dense`.

    >>> import numpy as np
    >>> from tf_transformer import FeedForward
    >>> tuple(FeedForward(d_model=16, dff=64)(np.ones((2, 3, 16))).shape)
    (2, 3, 16)
    """

    def __init__(
        self,
        d_model: int = 512,
        dff: int = 2048,
        *,
        activation: Any = "relu",
        gated: bool = False,
        use_bias: bool = True,
        kernel_initializer: Any = "glorot_uniform",
        kernel_regularizer: Any = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        require_positive(d_model=d_model, dff=dff)
        if activation == "swiglu":
            activation, gated = "silu", True
        self.keep_arguments(locals())
        self.d_model, self.dff, self.gated = d_model, dff, gated
        options = self.select(*_OF_PROJECTIONS)
        self.hidden_dense = Dense(dff, activation, **options, **self.named("hidden"))
        if gated:
            self.linear_dense = Dense(dff, **options, **self.named("linear"))
        self.output_dense = Dense(d_model, **options, **self.named("output"))

    def build(self, x_shape: Shape) -> None:
        self.hidden_dense.build(x_shape)
        if self.gated:
            self.linear_dense.build(x_shape)
        self.output_dense.build((*x_shape[:-1], self.dff))

    def call(self, x: Tensor) -> Tensor:
        hidden = self.hidden_dense(x)
        return self.output_dense(hidden * self.linear_dense(x) if self.gated else hidden)

    def compute_output_shape(self, x_shape: Shape) -> Shape:
        return (*x_shape[:-1], self.d_model)
