"""The residual connection, dropout and layer norm around every sublayer of a block."""

from typing import Any

import keras

from tf_transformer.base import Layer, Shape, Tensor
from tf_transformer.layers.config import BlockConfig
from tf_transformer.layers.dropout import Dropout
from tf_transformer.layers.layer_norm import LayerNormalization
from tf_transformer.layers.rms_norm import RMSNorm

NORMS = {"layer": LayerNormalization, "rms": RMSNorm}


def create_norm(config: BlockConfig, owner: Layer) -> keras.layers.Layer:
    if config.norm not in NORMS:
        raise ValueError(f"norm must be 'layer' or 'rms', not {config.norm!r}")
    return NORMS[config.norm](epsilon=config.norm_epsilon, **owner.named("norm"))


class Residual(Layer):
    """Post-norm, norm(x + dropout(f(x))), or with `norm_first` pre-norm, x + dropout(f(norm(x))).

    A block writes both as `residual(x, f(residual.enter(x)))`.
    """

    def __init__(self, config: BlockConfig, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.norm_first = config.norm_first
        self.norm = create_norm(config, self)
        self.dropout = Dropout(config.dropout_rate, **self.named("dropout"))

    def build(self, x_shape: Shape) -> None:
        self.norm.build(x_shape)

    def enter(self, x: Tensor) -> Tensor:
        """What the sublayer reads."""
        return self.norm(x) if self.norm_first else x

    def call(self, x: Tensor, update: Tensor, training: bool | None = None) -> Tensor:
        x = x + self.dropout(update, training=training)
        return x if self.norm_first else self.norm(x)
