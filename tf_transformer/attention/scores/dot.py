"""The scaled dot product (Vaswani et al. 2017, section 3.2.1)."""

import keras
from keras import ops

from tf_transformer.attention.scores.score import Score
from tf_transformer.base import Tensor


@keras.saving.register_keras_serializable("tf_transformer")
class Dot(Score):
    """q · k / √head_dim. The root keeps the logits' variance near 1.

    >>> from keras import ops
    >>> from tf_transformer.attention import Dot
    >>> float(Dot()(ops.ones((1, 1, 1, 4)), ops.ones((1, 1, 1, 4)))[0, 0, 0, 0])
    2.0
    """

    def call(self, queries: Tensor, keys: Tensor) -> Tensor:
        return ops.matmul(self.left_factor(queries), ops.swapaxes(keys, 2, 3))

    def left_factor(self, queries: Tensor) -> Tensor:
        """What a key is multiplied with."""
        return queries * queries.shape[-1] ** -0.5
