"""The part of a block that works on each position alone."""

from typing import Any

import keras

from tf_transformer.base import Layer, Shape, Tensor, require_positive
from tf_transformer.dense import Dense


def gelu_tanh(x: Tensor) -> Tensor:
    return keras.activations.gelu(x, approximate=True)


def find_activation(activation: Any) -> Any:
    """Keras has no name for the estimate of GELU that GPT-2, ALBERT and Flan-T5 use."""
    return gelu_tanh if activation == "gelu_tanh" else activation


@keras.saving.register_keras_serializable("tf_transformer")
class FeedForward(Layer):
    """activation(x W₁ + b₁) W₂ + b₂. The residual and the layer norm belong to the block.

    Args:
        d_model: The output's width.
        dff: The hidden layer's width.
        activation: Any Keras activation, or `"gelu_tanh"`.
        gated: Multiplies the hidden layer by a second projection of x (Shazeer 2020).
        use_bias: Whether the projections have biases.

    >>> tuple(FeedForward(d_model=16, dff=64)(keras.ops.ones((2, 3, 16))).shape)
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
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        require_positive(d_model=d_model, dff=dff)
        self.d_model, self.dff, self.gated, self.use_bias = d_model, dff, gated, use_bias
        self.hidden_dense = Dense(
            dff, find_activation(activation), use_bias, **self.named("hidden")
        )
        if gated:
            self.linear_dense = Dense(dff, None, use_bias, **self.named("linear"))
        self.output_dense = Dense(d_model, None, use_bias, **self.named("output"))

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

    def get_config(self) -> dict[str, Any]:
        function = self.hidden_dense.activation
        activation = "gelu_tanh" if function is gelu_tanh else keras.activations.serialize(function)
        return super().get_config() | {
            "d_model": self.d_model,
            "dff": self.dff,
            "activation": activation,
            "gated": self.gated,
            "use_bias": self.use_bias,
        }
