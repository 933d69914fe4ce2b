"""Luong's local attention, with a predicted centre (Luong et al. 2015, section 3.2)."""

from collections.abc import Callable
from typing import Any

import keras
from keras import ops

from tf_transformer.attention import Full, Score, Visibility
from tf_transformer.base import Shape, Tensor, require_positive
from tf_transformer.positions import Position


@keras.saving.register_keras_serializable("tf_transformer")
class LuongWindow(Full):
    """The query predicts a centre p = S · sigmoid(vᵀ tanh(W q)) in a source of S tokens.

    The softmax runs over the keys s with |s − p| ≤ D, the `window`. Each weight is then
    multiplied by exp(−(s − p)² / 2σ²), with σ = D / 2, which is what trains the prediction.
    """

    def __init__(self, window: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        require_positive(window=window)
        self.window = window

    def build(self, shape: Shape) -> None:
        width = shape[3]
        self.matrix = self.add_weight((width, width), "glorot_uniform", name="matrix")
        self.vector = self.add_weight((width,), "zeros", name="vector")

    def attend(
        self,
        queries: Tensor,
        keys: Tensor,
        values: Tensor,
        visibility: Visibility,
        score: Score,
        position: Position,
        dropout: Callable[[Tensor], Tensor],
    ) -> tuple[Tensor, Tensor]:
        hidden = ops.tanh(ops.matmul(queries, self.matrix))
        share = ops.cast(ops.sigmoid(ops.sum(hidden * self.vector, -1, keepdims=True)), "float32")
        lengths = ops.sum(ops.cast(visibility.keys, "float32"), axis=1)
        centres = ops.expand_dims(lengths, (1, 2, 3)) * share  # (batch, heads, queries, 1)
        apart = ops.cast(ops.arange(ops.shape(keys)[2], dtype="int32"), "float32") - centres
        bell = ops.cast(ops.exp(-2 * (apart / self.window) ** 2), values.dtype)
        visibility = visibility.narrowed(ops.abs(apart) <= self.window)
        output, weights = super().attend(
            queries, keys, values, visibility, score, position, lambda w: dropout(w * bell)
        )
        return output, weights * bell

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"window": self.window}
