"""The training loss."""

from typing import Any

import keras
from keras import ops

from tf_transformer.base import Tensor
from tf_transformer.internals import with_mask


@keras.saving.register_keras_serializable("tf_transformer")
class SmoothedCrossentropy(keras.losses.Loss):
    """Cross-entropy against (1 − ε) on the right token and ε spread over the vocabulary.

    This is label smoothing. The loss is the mean over the tokens that the logits' mask keeps.

    Args:
        smoothing: ε.
        ignore_class: A label that does not count either. Give 0, the padding, for a model whose
            logits may have lost their mask.

    >>> from keras import ops
    >>> from tf_transformer.training import SmoothedCrossentropy
    >>> round(float(SmoothedCrossentropy(0.1)(ops.array([[1]]), ops.zeros((1, 1, 4)))), 3)  # log 4
    1.386
    """

    def __init__(
        self, smoothing: float = 0.1, *, ignore_class: int | None = None, **kwargs: Any
    ) -> None:
        super().__init__(**{"name": "loss", "dtype": "float32"} | kwargs)
        self.smoothing, self.ignore_class = smoothing, ignore_class

    def call(self, labels: Tensor, logits: Tensor) -> Tensor:
        vocabulary = logits.shape[-1]
        right = ops.equal(ops.arange(vocabulary), ops.expand_dims(ops.cast(labels, "int32"), -1))
        spread = self.smoothing / vocabulary
        wanted = ops.where(right, 1 - self.smoothing + spread, spread)
        losses = ops.logsumexp(logits, axis=-1) - ops.sum(wanted * logits, axis=-1)
        if self.ignore_class is not None:  # the way of Keras's own losses
            return with_mask(losses, ops.not_equal(labels, self.ignore_class))
        return losses

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {
            "smoothing": self.smoothing,
            "ignore_class": self.ignore_class,
        }
