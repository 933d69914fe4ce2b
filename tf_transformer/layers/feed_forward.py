"""The part of a block that works on each position alone."""

from typing import Any

import keras

from tf_transformer.base import Layer, Shape, Tensor, require_positive
from tf_transformer.dense import Dense


@keras.saving.register_keras_serializable("tf_transformer")
class FeedForward(Layer):
    """activation(x W₁ + b₁) W₂ + b₂. The residual and the layer norm belong to the block.

    Args:
        d_model: The output's width.
        dff: The hidden layer's width.
        activation: Any Keras activation.

    >>> tuple(FeedForward(d_model=16, dff=64)(keras.ops.ones((2, 3, 16))).shape)
    (2, 3, 16)
    """

    def __init__(
        self, d_model: int = 512, dff: int = 2048, *, activation: Any = "relu", **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        require_positive(d_model=d_model, dff=dff)
        self.d_model, self.dff = d_model, dff
        self.hidden_dense = Dense(dff, activation, **self.named("hidden"))
        self.output_dense = Dense(d_model, **self.named("output"))

    def build(self, x_shape: Shape) -> None:
        self.hidden_dense.build(x_shape)
        self.output_dense.build((*x_shape[:-1], self.dff))

    def call(self, x: Tensor) -> Tensor:
        return self.output_dense(self.hidden_dense(x))

    def compute_output_shape(self, x_shape: Shape) -> Shape:
        return (*x_shape[:-1], self.d_model)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {
            "d_model": self.d_model,
            "dff": self.dff,
            "activation": keras.activations.serialize(self.hidden_dense.activation),
        }
