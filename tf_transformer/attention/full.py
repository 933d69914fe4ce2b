"""Full attention (Vaswani et al. 2017, section 3.2.1)."""

from collections.abc import Callable

import keras
from keras import ops

from tf_transformer.attention.kernel import Kernel
from tf_transformer.attention.masks import Visibility
from tf_transformer.attention.scores import Score
from tf_transformer.base import Tensor
from tf_transformer.positions import Position


@keras.saving.register_keras_serializable("tf_transformer")
class Full(Kernel):
    """softmax(score(Q, K)) V, over every key that a query may see.

    >>> from tf_transformer import MultiHeadAttention
    >>> x = ops.ones((1, 3, 8))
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
        return full_attention(queries, keys, values, visibility, score, position, dropout)


def full_attention(
    queries: Tensor,
    keys: Tensor,
    values: Tensor,
    visibility: Visibility,
    score: Score,
    position: Position,
    dropout: Callable[[Tensor], Tensor],
) -> tuple[Tensor, Tensor]:
    """The mixed values and the weights."""
    logits = score(queries, keys)  # (batch, heads, queries, keys)
    logits = position.add_to_logits(logits, queries, visibility.offset)
    visible = visibility.matrix(ops.shape(queries)[2], ops.shape(keys)[2])
    all_see_a_key = visibility.keys is None and visibility.pairs is None
    weights = ops.cast(masked_softmax(logits, visible, all_see_a_key), values.dtype)
    kept = dropout(weights)
    mixed = ops.matmul(kept, values)  # (batch, heads, queries, head_dim)
    return position.add_to_values(mixed, kept, visibility.offset), weights


def masked_softmax(logits: Tensor, visible: Tensor, all_see_a_key: bool = False) -> Tensor:
    """Softmax over the visible keys. A query that sees no key gets all zeros."""
    logits = ops.cast(logits, keras.backend.result_type(logits.dtype, "float32"))  # -1e9 must fit
    if visible is None:
        return _softmax(logits)
    visible = ops.cast(visible, logits.dtype)
    weights = _softmax(hide(logits, visible))
    return weights if all_see_a_key else weights * visible


def hide(logits: Tensor, visible: Tensor) -> Tensor:
    """Lowers the logits of hidden keys so far that their exponential is 0."""
    return logits + (ops.cast(visible, logits.dtype) - 1) * 1e9


def _softmax(logits: Tensor) -> Tensor:
    # `ops.softmax` warns when there is one key, as there is in a decoder's first step.
    if logits.shape[-1] == 1:
        return ops.exp(logits - logits)
    return ops.softmax(logits)
