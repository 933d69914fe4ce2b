"""Dropout that costs next to nothing under XLA on a CPU."""

import keras
from keras import ops

from tf_transformer.base import Tensor


class Dropout(keras.layers.Dropout):
    """Keras's dropout, with a random number for each row and column instead of each element.

    An element's own number is a hash of its row's and its column's. XLA folds that arithmetic
    into the neighbouring ops, whereas drawing each number takes a seventh of a training step.
    """

    def draw(self, inputs: Tensor) -> Tensor:
        """The random numbers. Given to `call` twice, they drop the same elements twice."""
        batch, length, width = ops.shape(inputs)
        return keras.random.randint((batch * length + width,), 0, 2**30, seed=self.seed_generator)

    def call(self, inputs: Tensor, training: bool = False, draws: Tensor = None) -> Tensor:
        if not training or self.rate == 0:
            return inputs
        if self.rate == 1:
            return ops.zeros_like(inputs)
        batch, length, width = ops.shape(inputs)
        draws = self.draw(inputs) if draws is None else draws
        bits = ops.bitwise_xor(ops.reshape(draws[width:], (batch, length, 1)), draws[:width])
        bits = bits * 0x2C1B3C6D  # the products wrap around, which is what mixes the bits
        bits = ops.bitwise_xor(bits, ops.right_shift(bits, 15)) * 0x297A2D39  # any int32
        kept = bits >= int(self.rate * 2**32) - 2**31
        return inputs * (ops.cast(kept, inputs.dtype) * (1 / (1 - self.rate)))
