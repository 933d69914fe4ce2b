"""The position-wise feed-forward layer (Vaswani et al. 2017, section 3.3)."""

from typing import Any

import keras

from tf_transformer.base import Layer, Shape, Tensor, require_positive
from tf_transformer.dense import Dense
from tf_transformer.layers.activations import find_activation, serialize_activation


@keras.saving.register_keras_serializable("tf_transformer")
class FeedForward(Layer):
    """The feed-forward layer: activation(x W₁ + b₁) W₂ + b₂, at each position.

    Args:
        d_model: The output's width.
        dff: The hidden layer's width.
        activation: Any Keras activation, `"gelu_tanh"`, or `"swiglu"`: a gated `"silu"`.
        gated: Multiplies the hidden layer by a second projection of x (Shazeer 2020).
        use_bias: Whether the projections have biases.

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
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        require_positive(d_model=d_model, dff=dff)
        if activation == "swiglu":
            activation, gated = "silu", True
        self.store_config(d_model=d_model, dff=dff, gated=gated, use_bias=use_bias)
        activation = find_activation(activation)
        self.hidden_dense = Dense(dff, activation, use_bias, **self.named("hidden"))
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
        activation = serialize_activation(self.hidden_dense.activation)
        return super().get_config() | {"activation": activation}
