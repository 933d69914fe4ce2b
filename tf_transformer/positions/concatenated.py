"""Sinusoidal positions as Marian and fairseq lay them out."""

from typing import Any

import keras
import numpy as np
from keras import ops

from tf_transformer.base import Tensor
from tf_transformer.positions.position import Position


@keras.saving.register_keras_serializable("tf_transformer")
class ConcatenatedSinusoidal(Position):
    """Adds all the sines, and then all the cosines, where `Sinusoidal` interleaves them.

    Args:
        first: The first token's position.
        endpoint: The frequencies fall to 1/10000 itself, and not to one step short of it.
    """

    def __init__(self, first: int = 0, endpoint: bool = False, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.first, self.endpoint = first, endpoint

    def add_to_embeddings(self, x: Tensor, offset: Tensor) -> Tensor:
        positions = ops.arange(ops.shape(x)[1], dtype="int32") + offset + self.first
        frequencies = np.geomspace(1, 1e-4, x.shape[-1] // 2, self.endpoint).astype("float32")
        angles = ops.expand_dims(ops.cast(positions, "float32"), -1) * frequencies
        return x + ops.cast(ops.concatenate([ops.sin(angles), ops.cos(angles)], -1), x.dtype)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"first": self.first, "endpoint": self.endpoint}
