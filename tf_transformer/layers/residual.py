"""What surrounds every sublayer of a block."""

from typing import Any

import keras

from tf_transformer.base import Layer, Shape, Tensor, unit_mean_square
from tf_transformer.layers.dropout import Dropout

NORM_EPSILON = 1e-5


class RMSNorm(Layer):
    """x / √(mean(x²) + ε) × γ (Zhang and Sennrich 2019): layer norm without the centring."""

    def __init__(self, epsilon: float, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.epsilon = epsilon

    def build(self, x_shape: Shape) -> None:
        self.gamma = self.add_weight(x_shape[-1:], "ones", name="gamma")

    def call(self, x: Tensor) -> Tensor:
        return unit_mean_square(x, self.epsilon) * self.gamma


def create_norm(norm: str, epsilon: float, owner: Any) -> keras.layers.Layer:
    """`owner`'s sublayer "norm"."""
    kinds = {"layer": keras.layers.LayerNormalization, "rms": RMSNorm}
    if norm not in kinds:
        raise ValueError(f"norm must be 'layer' or 'rms', not {norm!r}")
    return kinds[norm](epsilon=epsilon, **owner.named("norm"))


class Residual(Layer):
    """norm(x + dropout(f(x))), or with `norm_first`, x + dropout(f(norm(x))).

    A block writes this as `residual(x, f(residual.enter(x)))`.
    """

    def __init__(
        self, dropout_rate: float, norm_first: bool, norm: str, epsilon: float, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.norm_first = norm_first
        self.norm = create_norm(norm, epsilon, self)
        self.dropout = Dropout(dropout_rate, **self.named("dropout"))

    def build(self, x_shape: Shape) -> None:
        self.norm.build(x_shape)

    def enter(self, x: Tensor) -> Tensor:
        """What the sublayer reads."""
        return self.norm(x) if self.norm_first else x

    def call(self, x: Tensor, update: Tensor, training: bool | None = None) -> Tensor:
        x = x + self.dropout(update, training=training)
        return x if self.norm_first else self.norm(x)
