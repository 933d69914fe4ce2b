"""What turns an encoder's vectors into a task's logits."""

from typing import Any

import keras

from tf_transformer.base import Layer, Shape, Tensor
from tf_transformer.dense import Dense
from tf_transformer.layers.activations import find_activation


class Head(Layer):
    """Any of these, in this order: a hidden layer, a layer norm, dropout, an output layer."""

    def __init__(
        self,
        hidden_units: int,
        activation: Any,  # None leaves out the hidden layer
        norm_epsilon: float | None,
        dropout_rate: float,
        outputs: int | None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.steps: list[keras.layers.Layer] = []
        if activation is not None:
            self.steps.append(
                Dense(hidden_units, find_activation(activation), **self.named("hidden"))
            )
        if norm_epsilon is not None:
            norm = keras.layers.LayerNormalization(epsilon=norm_epsilon, **self.named("norm"))
            self.steps.append(norm)
        if outputs is not None:
            small = keras.initializers.RandomNormal(stddev=0.02)  # so a new head starts undecided
            self.steps.append(keras.layers.Dropout(dropout_rate, **self.named("dropout")))
            self.steps.append(Dense(outputs, kernel_initializer=small, **self.named("output")))

    def build(self, x_shape: Shape) -> None:
        for step in self.steps:
            step.build(x_shape)
            x_shape = step.compute_output_shape(x_shape)

    def call(self, x: Tensor, training: bool | None = None) -> Tensor:
        for step in self.steps:
            x = step(x, training=training)
        return x
