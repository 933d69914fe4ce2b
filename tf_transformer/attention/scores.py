"""How well a query matches a key: the values of `score`."""

import keras
from keras import ops

from tf_transformer.base import Tensor, Variant


class Score(Variant):
    """The score seam. A subclass defines `call`, and `build` if it has weights.

    >>> from tf_transformer import MultiHeadAttention
    >>> class Unscaled(Score):
    ...     def call(self, queries, keys):
    ...         return ops.einsum("bhqd,bhkd->bhqk", queries, keys)
    >>> x = ops.ones((1, 3, 8))
    >>> tuple(MultiHeadAttention(num_heads=2, d_model=8, score=Unscaled())(x, x).shape)
    (1, 3, 8)
    """

    def call(self, queries: Tensor, keys: Tensor) -> Tensor:
        """Two `(batch, heads, length, head_dim)` to logits `(batch, heads, queries, keys)`."""
        raise NotImplementedError


@keras.saving.register_keras_serializable("tf_transformer")
class Dot(Score):
    """q · k / √head_dim (Vaswani et al. 2017). The root keeps the logits' variance near 1.

    >>> float(Dot()(ops.ones((1, 1, 1, 4)), ops.ones((1, 1, 1, 4)))[0, 0, 0, 0])
    2.0
    """

    def call(self, queries: Tensor, keys: Tensor) -> Tensor:
        return ops.matmul(queries * queries.shape[-1] ** -0.5, ops.swapaxes(keys, 2, 3))


SCORES: dict[str, type[Score]] = {"dot": Dot}
