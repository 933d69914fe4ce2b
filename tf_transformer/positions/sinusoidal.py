"""Sinusoidal positions (Vaswani et al. 2017, section 3.5)."""

import numpy as np
from keras import ops

from tf_transformer.base import Tensor, variant
from tf_transformer.positions.position import Position


@variant("sinusoidal")
class Sinusoidal(Position):
    """Adds sin(p / 10000^(2i/d)) to column 2i at position p, and its cosine to column 2i + 1.

    >>> from keras import ops
    >>> from tf_transformer.positions import Sinusoidal
    >>> added = Sinusoidal().add_to_embeddings(ops.zeros((1, 2, 4)), offset=0)
    >>> ops.convert_to_numpy(added)[0].round(2)
    array([[0.  , 1.  , 0.  , 1.  ],
           [0.84, 0.54, 0.01, 1.  ]], dtype=float32)
    """

    def add_to_embeddings(self, x: Tensor, offset: Tensor) -> Tensor:
        positions = ops.arange(ops.shape(x)[1], dtype="int32") + offset
        return x + ops.cast(sinusoids(positions, x.shape[-1]), x.dtype)


def sinusoids(positions: Tensor, width: int) -> Tensor:
    """`(..., width)`, in float32, because half precision cannot tell position 2048 from 2049."""
    columns = np.arange(width)
    frequencies = (10000.0 ** (-2 * (columns // 2) / width)).astype("float32")
    angles = ops.multiply(ops.expand_dims(ops.cast(positions, "float32"), -1), frequencies)
    return ops.where(columns % 2 == 0, ops.sin(angles), ops.cos(angles))
