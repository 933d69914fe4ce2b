"""Copies a `keras.layers.MultiHeadAttention`, whose kernels have an axis for the heads."""

from typing import Any

import keras

from tf_transformer.attention.kernels import Local


def copy_of(layer: Any, our_class: Any) -> Any:
    if not isinstance(layer, keras.layers.MultiHeadAttention) or not layer.built:
        raise ValueError("from_keras takes a keras.layers.MultiHeadAttention that has been built")
    config = layer.get_config()
    if config.pop("use_gate"):
        raise ValueError("use_gate=True has no counterpart in this MultiHeadAttention")
    if tuple(config.pop("attention_axes")) != (1,):
        raise ValueError("this MultiHeadAttention attends along one axis: (batch, length, width)")
    if window := config.pop("sliding_window"):
        config["attention"] = Local(window - 1)  # Keras counts the query's own position
    ours = our_class.from_config(config)
    projections = (layer.query_dense, layer.value_dense, layer.key_dense)
    ours.build(*((None, None, dense.kernel.shape[0]) for dense in projections))
    for weight, array in zip(ours.weights, layer.get_weights(), strict=True):
        weight.assign(array.reshape(weight.shape))
    return ours
