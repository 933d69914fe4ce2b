"""Keras's activations, and the estimate of GELU that GPT-2, ALBERT and Flan-T5 use."""

from typing import Any

import keras

from tf_transformer.base import Tensor


def gelu_tanh(x: Tensor) -> Tensor:
    return keras.activations.gelu(x, approximate=True)


def find_activation(activation: Any) -> Any:
    return gelu_tanh if activation == "gelu_tanh" else keras.activations.get(activation)


def serialize_activation(activation: Any) -> Any:
    if activation == "swiglu":  # `FeedForward`'s name for a gated silu
        return activation
    function = find_activation(activation)
    return "gelu_tanh" if function is gelu_tanh else keras.activations.serialize(function)
