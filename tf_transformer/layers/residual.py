"""What surrounds every sublayer of a block."""

from typing import Any

import keras

from tf_transformer.base import Layer, Shape, Tensor
from tf_transformer.layers.dropout import Dropout

NORM_EPSILON = 1e-5


class Residual(Layer):
    """norm(x + dropout(f(x))), or with `norm_first`, x + dropout(f(norm(x))).

    A block writes this as `residual(x, f(residual.enter(x)))`.
    """

    def __init__(self, dropout_rate: float, norm_first: bool, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.norm_first = norm_first
        self.norm = keras.layers.LayerNormalization(epsilon=NORM_EPSILON, **self.named("norm"))
        self.dropout = Dropout(dropout_rate, **self.named("dropout"))

    def build(self, x_shape: Shape) -> None:
        self.norm.build(x_shape)

    def enter(self, x: Tensor) -> Tensor:
        """What the sublayer reads."""
        return self.norm(x) if self.norm_first else x

    def call(self, x: Tensor, update: Tensor, training: bool | None = None) -> Tensor:
        x = x + self.dropout(update, training=training)
        return x if self.norm_first else self.norm(x)
