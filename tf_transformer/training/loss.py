"""The training loss."""

from typing import Any

import keras
from keras import ops

from tf_transformer.base import Tensor


@keras.saving.register_keras_serializable("tf_transformer")
class SmoothedCrossentropy(keras.losses.Loss):
    """Cross-entropy against (1 − ε) on the right token and ε spread over the vocabulary.

    It gives a loss for each token. Keras then averages over those that the logits' mask keeps.

    >>> from keras import ops
    >>> from tf_transformer.training import SmoothedCrossentropy
    >>> round(float(SmoothedCrossentropy(0.1)(ops.array([[1]]), ops.zeros((1, 1, 4)))), 3)  # log 4
    1.386
    """

    def __init__(self, smoothing: float = 0.1, **kwargs: Any) -> None:
        super().__init__(**{"name": "loss", "dtype": "float32"} | kwargs)
        self.smoothing = smoothing

    def call(self, labels: Tensor, logits: Tensor) -> Tensor:
        vocabulary = logits.shape[-1]
        right = ops.equal(ops.arange(vocabulary), ops.expand_dims(ops.cast(labels, "int32"), -1))
        spread = self.smoothing / vocabulary
        wanted = ops.where(right, 1 - self.smoothing + spread, spread)
        return ops.logsumexp(logits, axis=-1) - ops.sum(wanted * logits, axis=-1)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"smoothing": self.smoothing}
