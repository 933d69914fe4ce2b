"""The general score (Luong et al. 2015, section 3.1)."""

import keras
import numpy as np
from keras import ops

from tf_transformer.attention.scores.dot import Dot
from tf_transformer.base import Shape, Tensor


@keras.saving.register_keras_serializable("tf_transformer")
class General(Dot):
    """qᵀ W k, with a trained W for each head.

    W is stored as M / √head_dim, and M starts as the identity: the scaled dot product.

    >>> from keras import ops
    >>> from tf_transformer.attention import General
    >>> float(General()(ops.ones((1, 1, 1, 4)), ops.ones((1, 1, 1, 4)))[0, 0, 0, 0])
    2.0
    """

    def build(self, queries_shape: Shape) -> None:
        _, heads, _, head_dim = queries_shape
        # With two axes, Muon trains it. At Muon's rates, Adam's steps would saturate the softmax.
        start = np.tile(np.eye(head_dim), (heads, 1))
        self.matrix = self.add_weight(
            start.shape, lambda shape, dtype: ops.array(start, dtype), name="matrix"
        )

    def left_factor(self, queries: Tensor) -> Tensor:
        head_dim = queries.shape[-1]
        by_head = ops.reshape(self.matrix, (-1, head_dim, head_dim))
        return ops.einsum("bhqd,hde->bhqe", super().left_factor(queries), by_head)
