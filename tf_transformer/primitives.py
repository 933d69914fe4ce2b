"""Keras's Dense, Dropout and norms, with the same results in less time. No reader needs them."""

import json
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import keras
import numpy as np
from keras import ops

from tf_transformer import bfloat16
from tf_transformer.base import Layer, Shape, Tensor, reshape
from tf_transformer.internals import is_compiled_by_xla

_QUANTIZATION = "quantization"  # an entry of the weights file, beside the layer's weights
_OUTPUT_LAYER: ContextVar[Callable[[Tensor], Tensor] | None] = ContextVar("output", default=None)


class Dense(keras.layers.Dense):
    """Keras's Dense on flat rows, where TensorFlow makes one op of matmul, bias and activation."""

    def __init__(self, units: int, activation: Any = None, **kwargs: Any) -> None:
        # An unseeded initialiser repeats its values, so each projection gets a copy.
        for name, value in kwargs.items():
            if isinstance(value, keras.Initializer):
                kwargs[name] = type(value).from_config(value.get_config())
        super().__init__(units, gelu_tanh if activation == "gelu_tanh" else activation, **kwargs)

    def call(self, inputs: Tensor, training: bool | None = None) -> Tensor:
        if len(inputs.shape) == 3 and bfloat16.is_on_for(inputs.shape[-1], self.units):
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


def gelu_tanh(x: Tensor) -> Tensor:
    """The estimate of GELU that GPT-2, ALBERT and Flan-T5 use."""
    return keras.activations.gelu(x, approximate=True)


def tied_logits(x: Tensor, table: Tensor) -> Tensor:
    """How well `(..., d_model)` fits each row of `(tokens, d_model)`: `(..., tokens)`."""
    if stand_in := _OUTPUT_LAYER.get():
        return stand_in(x)
    if len(x.shape) == 3 and bfloat16.is_on_for(*table.shape):
        rows = bfloat16.project(x, table, transpose=True)
        return ops.reshape(rows, (*ops.shape(x)[:-1], table.shape[0]))
    return ops.matmul(x, ops.transpose(ops.cast(table, x.dtype)))


@contextmanager
def tied_logits_from(stand_in: Callable[[Tensor], Tensor] | None) -> Iterator[None]:
    """Within this block, a search's quicker output layer takes the place of `tied_logits`."""
    token = _OUTPUT_LAYER.set(stand_in)
    try:
        yield
    finally:
        _OUTPUT_LAYER.reset(token)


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


class RMSNorm(Layer):
    """x / √(mean(x²) + ε) × γ. Keras's own has another name for γ, which checkpoints store."""

    def __init__(self, epsilon: float, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.epsilon = epsilon

    def build(self, x_shape: Shape) -> None:
        self.gamma = self.add_weight(x_shape[-1:], "ones", name="gamma")

    def call(self, x: Tensor) -> Tensor:
        return ops.rms_normalization(x, epsilon=self.epsilon) * self.gamma


def create_norm(owner: Layer) -> keras.Layer:
    """The norm that the owner's arguments `norm` and `norm_epsilon` ask for."""
    norms, norm = {"layer": LayerNormalization, "rms": RMSNorm}, owner.arguments.norm
    if norm not in norms:
        raise ValueError(f"norm must be 'layer' or 'rms', not {norm!r}")
    return norms[norm](epsilon=owner.arguments.norm_epsilon, **owner.named("norm"))
