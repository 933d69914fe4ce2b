"""Sinusoidal positions (Vaswani et al. 2017, section 3.5)."""

import keras
import numpy as np
from keras import ops

from tf_transformer.base import Tensor
from tf_transformer.positions.position import Position


@keras.saving.register_keras_serializable("tf_transformer")
class Sinusoidal(Position):
    """Adds sin(p / 10000^(2i/d)) to column 2i at position p, and its cosine to column 2i + 1.

    >>> waves = Sinusoidal().add_to_embeddings(ops.zeros((1, 2, 4)), offset=0)
    >>> ops.convert_to_numpy(waves)[0].round(2)
    array([[0.  , 1.  , 0.  , 1.  ],
           [0.84, 0.54, 0.01, 1.  ]], dtype=float32)
    """

    def add_to_embeddings(self, x: Tensor, offset: Tensor) -> Tensor:
        d_model = x.shape[-1]
        columns = np.arange(d_model)
        frequencies = (10000.0 ** (-2 * (columns // 2) / d_model)).astype("float32")
        # In float32, because half precision cannot tell position 2048 from 2049.
        positions = ops.cast(ops.arange(ops.shape(x)[1], dtype="int32") + offset, "float32")
        angles = ops.expand_dims(positions, -1) * frequencies  # (..., length, d_model)
        waves = ops.where(columns % 2 == 0, ops.sin(angles), ops.cos(angles))
        return x + ops.cast(waves, x.dtype)
