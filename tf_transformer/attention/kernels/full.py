"""Full attention (Vaswani et al. 2017, section 3.2.1)."""

from collections.abc import Callable

import keras
from keras import ops

from tf_transformer.attention.kernels.kernel import Kernel
from tf_transformer.attention.masks import Visibility
from tf_transformer.attention.scores import Score
from tf_transformer.base import Tensor
from tf_transformer.positions import Position


@keras.saving.register_keras_serializable("tf_transformer")
class Full(Kernel):
    """Full attention: softmax(score(Q, K)) V, over every key that a query may see.

    >>> import numpy as np
    >>> from tf_transformer.attention import Full, MultiHeadAttention
    >>> x = np.ones((1, 3, 8))
    >>> tuple(MultiHeadAttention(num_heads=2, d_model=8, attention=Full())(x, x).shape)
    (1, 3, 8)
    """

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
        logits = score(queries, keys)  # (batch, heads, queries, keys)
        logits = position.add_to_logits(logits, queries, visibility.offset)
        visible = visibility.matrix(ops.shape(queries)[2], ops.shape(keys)[2])
        all_see_a_key = visibility.keys is None and visibility.pairs is None
        weights = ops.cast(masked_softmax(logits, visible, all_see_a_key), values.dtype)
        dropped = dropout(weights)
        output = ops.matmul(dropped, values)  # (batch, heads, queries, head_dim)
        return position.add_to_values(output, dropped, visibility.offset), weights


def masked_softmax(logits: Tensor, visible: Tensor, all_see_a_key: bool = False) -> Tensor:
    """Softmax over the visible keys. A query that sees no key gets all zeros."""
    logits = ops.cast(logits, keras.backend.result_type(logits.dtype, "float32"))  # -1e9 must fit
    if visible is not None:
        visible = ops.cast(visible, logits.dtype)
        logits = logits + (visible - 1) * 1e9  # so low that the exponential is 0
    # `ops.softmax` warns when there is one key, as there is in a decoder's first step.
    weights = ops.exp(logits - logits) if logits.shape[-1] == 1 else ops.softmax(logits)
    return weights if visible is None or all_see_a_key else weights * visible
