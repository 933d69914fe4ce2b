"""The projection inside every layer of the package."""

import json
from typing import Any

import keras
import numpy as np
from keras import ops

from tf_transformer import bfloat16
from tf_transformer.base import Tensor, reshape

_QUANTIZATION = "quantization"  # an entry of the weights file, beside the layer's weights


class Dense(keras.layers.Dense):
    """Keras's Dense on flat rows, where TensorFlow makes one op of matmul, bias and activation."""

    def call(self, inputs: Tensor, training: bool | None = None) -> Tensor:
        if len(inputs.shape) == 3 and bfloat16.is_on_for(self._kernel):
            rows = bfloat16.project(inputs, self.kernel)
            rows = self.activation(rows + self.bias if self.use_bias else rows)
        else:
            rows = super().call(ops.reshape(inputs, (-1, inputs.shape[-1])))
        return reshape(rows, (*ops.shape(inputs)[:-1], self.units))

    def quantize(self, mode: Any = None, type_check: bool = True, config: Any = None) -> None:
        super().quantize(mode, type_check=False, config=config)  # the check passes over a subclass

    def save_own_variables(self, store: Any) -> None:
        super().save_own_variables(store)
        # A sublayer is in no config, so only its weights can say that it has been quantised.
        if self.quantization_mode:
            config = keras.saving.serialize_keras_object(self.quantization_config)
            text = json.dumps([self.quantization_mode, config])
            store[_QUANTIZATION] = np.frombuffer(text.encode(), "uint8")

    def load_own_variables(self, store: Any) -> None:
        arrays = {name: store[name] for name in list(store.keys())}
        if (text := arrays.pop(_QUANTIZATION, None)) is not None and not self.quantization_mode:
            mode, config = json.loads(text.tobytes())
            self.quantize(mode, config=keras.saving.deserialize_keras_object(config))
        # Keras merges LoRA's matrices into the kernel and zeroes both, where neither can learn.
        random_start = ops.copy(self.lora_kernel_a) if self.lora_enabled else None
        super().load_own_variables(arrays)
        if random_start is not None:
            self.lora_kernel_a.assign(random_start)
