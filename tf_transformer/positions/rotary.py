"""RoPE: rotary position embeddings (Su et al. 2021, "RoFormer")."""

from typing import Any

import numpy as np
from keras import ops

from tf_transformer.base import Tensor, variant
from tf_transformer.positions.position import Position


@variant("rotary")
class Rotary(Position):
    """RoPE: rotates columns 2i and 2i + 1 of a query or key at position p by p / base^(2i/d).

    The dot product of two rotated vectors depends on their distance, not on where they stand.

    >>> from keras import ops
    >>> from tf_transformer.positions import Rotary
    >>> turned = Rotary().rotate(ops.array([[[[1.0, 0.0], [1.0, 0.0]]]]), offset=0)
    >>> ops.convert_to_numpy(turned)[0, 0].round(2)
    array([[1.  , 0.  ],
           [0.54, 0.84]], dtype=float32)
    """

    def __init__(self, base: float = 10000.0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        if not base > 0:
            raise ValueError(f"base must be above 0, not {base!r}")
        self.base = base

    def build_for_attention(self, num_heads: int, head_dim: int) -> None:
        if head_dim % 2:
            raise ValueError(f"rotary positions turn pairs of columns, but a head has {head_dim}")

    def rotate(self, x: Tensor, offset: Tensor) -> Tensor:
        head_dim = x.shape[-1]
        frequencies = (self.base ** (-np.arange(0, head_dim, 2) / head_dim)).astype("float32")
        # In float32, because half precision cannot tell position 2048 from 2049.
        positions = ops.cast(ops.arange(ops.shape(x)[2], dtype="int32") + offset, "float32")
        angles = ops.outer(positions, frequencies)  # (length, head_dim / 2)
        cos, sin = ops.cast(ops.cos(angles), x.dtype), ops.cast(ops.sin(angles), x.dtype)
        even, odd = ops.unstack(ops.reshape(x, (*ops.shape(x)[:3], head_dim // 2, 2)), axis=-1)
        turned = ops.stack([even * cos - odd * sin, even * sin + odd * cos], axis=-1)
        return ops.reshape(turned, ops.shape(x))

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"base": self.base}
