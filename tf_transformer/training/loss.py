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
        from_logits: False for a model that ends in a softmax. By default the values tell:
            probabilities are not negative, and sum to one.

    >>> from keras import ops
    >>> from tf_transformer.training import SmoothedCrossentropy
    >>> round(float(SmoothedCrossentropy(0.1)(ops.array([[1]]), ops.zeros((1, 1, 4)))), 3)  # log 4
    1.386
    """

    def __init__(
        self,
        smoothing: float = 0.1,
        *,
        ignore_class: int | None = None,
        from_logits: bool | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**{"name": "loss", "dtype": "float32"} | kwargs)
        self.smoothing, self.ignore_class, self.from_logits = smoothing, ignore_class, from_logits

    def call(self, labels: Tensor, outputs: Tensor) -> Tensor:
        if self.from_logits is None:
            logits = ops.cond(_are_probabilities(outputs), lambda: _log(outputs), lambda: outputs)
        else:
            logits = outputs if self.from_logits else _log(outputs)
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
            "from_logits": self.from_logits,
        }


def _are_probabilities(outputs: Tensor) -> Tensor:
    rows = ops.reshape(outputs, (-1, outputs.shape[-1]))[:64]  # enough to tell
    sum_to_one = ops.abs(ops.sum(rows, axis=-1) - 1) < 0.01  # which allows for bfloat16
    return ops.logical_and(ops.all(sum_to_one), ops.all(rows >= 0))


def _log(probabilities: Tensor) -> Tensor:
    return ops.log(probabilities + 1e-30)  # a softmax may round to 0
