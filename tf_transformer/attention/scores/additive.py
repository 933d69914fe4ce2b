"""The additive score (Bahdanau et al. 2015, appendix A.1.2)."""

import keras
from keras import ops

from tf_transformer.attention.scores.score import Score
from tf_transformer.base import Shape, Tensor


@keras.saving.register_keras_serializable("tf_transformer")
class Additive(Score):
    """vᵀ tanh(q + k), with a trained v for each head.

    The paper's W and U are the attention layer's own query and key projections. Every pair gets a
    vector here, so this takes head_dim times the memory of a dot product.

    >>> from keras import ops
    >>> from tf_transformer.attention import Additive
    >>> tuple(Additive()(ops.ones((1, 2, 3, 4)), ops.ones((1, 2, 5, 4))).shape)
    (1, 2, 3, 5)
    """

    def build(self, queries_shape: Shape) -> None:
        _, heads, _, head_dim = queries_shape
        unit_logits = keras.initializers.RandomNormal(stddev=head_dim**-0.5)
        self.vector = self.add_weight((heads, 1, 1, head_dim), unit_logits, name="vector")

    def call(self, queries: Tensor, keys: Tensor) -> Tensor:
        # (batch, heads, queries, keys, head_dim)
        hidden = ops.tanh(ops.expand_dims(queries, 3) + ops.expand_dims(keys, 2))
        return ops.sum(hidden * self.vector, axis=-1)
