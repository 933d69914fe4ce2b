"""How well a query matches a key: the values of `score`."""

import keras
import numpy as np
from keras import ops

from tf_transformer.base import Shape, Tensor, Variant, variant


class Score(Variant):
    """How well a query matches a key. A subclass defines `call`, and `build` if it has weights.

    >>> from keras import ops
    >>> from tf_transformer.attention import MultiHeadAttention, Score
    >>> class Unscaled(Score):
    ...     def call(self, queries, keys):
    ...         return ops.einsum("bhqd,bhkd->bhqk", queries, keys)
    >>> x = ops.ones((1, 3, 8))
    >>> tuple(MultiHeadAttention(num_heads=2, d_model=8, score=Unscaled())(x, x).shape)
    (1, 3, 8)
    """

    keyword = "score"

    def call(self, queries: Tensor, keys: Tensor) -> Tensor:
        """Two `(batch, heads, length, head_dim)` to logits `(batch, heads, queries, keys)`."""
        raise NotImplementedError


@variant("dot")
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


@variant("general")
class General(Dot):
    """qᵀ W k, with a trained W for each head (Luong et al. 2015, section 3.1).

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


@variant("additive")
class Additive(Score):
    """vᵀ tanh(q + k), with a trained v for each head (Bahdanau et al. 2015, appendix A.1.2).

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
