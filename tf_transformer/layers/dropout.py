"""Dropout that costs next to nothing under XLA on a CPU."""

import math

import keras
from keras import ops

from tf_transformer.backprop import is_compiled_by_xla
from tf_transformer.base import Tensor


class Dropout(keras.layers.Dropout):
    """Keras's dropout. Under XLA it draws a number for each row and column, not for each element.

    An element's own number is then a hash of those two, which XLA folds into the neighbouring ops.
    Without XLA the hash is slower than drawing, and TensorFlow keeps its int32 off the GPU.
    """

    def draw(self, inputs: Tensor) -> Tensor:
        """The random numbers. Given to `call` twice, they drop the same elements twice."""
        *rows, width = ops.shape(inputs)
        return keras.random.randint((math.prod(rows) + width,), 0, 2**30, seed=self.seed_generator)

    def call(self, inputs: Tensor, training: bool = False, draws: Tensor = None) -> Tensor:
        if not training or self.rate == 0:
            return inputs
        if self.rate == 1:
            return ops.zeros_like(inputs)
        if draws is None and not is_compiled_by_xla():
            return super().call(inputs, training)
        *rows, width = ops.shape(inputs)
        draws = self.draw(inputs) if draws is None else draws
        bits = ops.bitwise_xor(ops.reshape(draws[width:], (*rows, 1)), draws[:width])
        bits = bits * 0x2C1B3C6D  # the products wrap around, which is what mixes the bits
        bits = ops.bitwise_xor(bits, ops.right_shift(bits, 15)) * 0x297A2D39  # any int32
        keep = bits >= int(self.rate * 2**32) - 2**31
        return inputs * (ops.cast(keep, inputs.dtype) * (1 / (1 - self.rate)))
