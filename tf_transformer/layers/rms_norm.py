"""RMSNorm (Zhang and Sennrich 2019)."""

from typing import Any

from keras import ops

from tf_transformer.base import Layer, Shape, Tensor


class RMSNorm(Layer):
    """x / √(mean(x²) + ε) × γ. Keras's own has another name for γ, which checkpoints store."""

    def __init__(self, epsilon: float, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.epsilon = epsilon

    def build(self, x_shape: Shape) -> None:
        self.gamma = self.add_weight(x_shape[-1:], "ones", name="gamma")

    def call(self, x: Tensor) -> Tensor:
        return ops.rms_normalization(x, epsilon=self.epsilon) * self.gamma
