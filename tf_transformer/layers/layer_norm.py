"""Layer normalisation (Ba et al. 2016)."""

import keras
from keras import ops

from tf_transformer.base import Tensor


class LayerNormalization(keras.layers.LayerNormalization):
    """(x − mean) / √(variance + ε) × γ + β. Keras's own takes a third more ops, in every step.

    It has the same name, since `.keras` files store some weights under their layer's class.
    """

    def call(self, inputs: Tensor) -> Tensor:
        x = ops.cast(inputs, keras.backend.result_type(inputs.dtype, "float32"))
        x = x - ops.mean(x, axis=-1, keepdims=True)
        x = x * ops.rsqrt(ops.mean(ops.square(x), axis=-1, keepdims=True) + self.epsilon)
        gamma, beta = ops.cast(self.gamma, x.dtype), ops.cast(self.beta, x.dtype)
        return ops.cast(x * gamma + beta, self.compute_dtype)
