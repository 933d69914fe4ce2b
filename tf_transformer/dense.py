"""The projection inside attention and feed-forward layers."""

import keras
from keras import ops

from tf_transformer.base import Tensor


class Dense(keras.layers.Dense):
    """Keras's Dense on flat rows, where TensorFlow makes one op of matmul, bias and activation."""

    def call(self, inputs: Tensor, training: bool | None = None) -> Tensor:
        rows = ops.reshape(inputs, (-1, inputs.shape[-1]))
        return ops.reshape(super().call(rows), (*ops.shape(inputs)[:-1], self.units))
