"""The options of a block, listed once. Models and stacks hand them down."""

from dataclasses import dataclass, fields
from typing import Any

from tf_transformer.base import Choice, Config
from tf_transformer.layers.activations import serialize_activation


@dataclass(frozen=True)
class BlockConfig(Config):
    """A field here is a keyword of every block, stack and model. `EncoderLayer` explains them."""

    d_model: int = 512
    num_heads: int = 8
    dff: int = 2048
    dropout_rate: float = 0.1
    norm_first: bool = False
    norm: str = "layer"
    norm_epsilon: float = 1e-5
    activation: Any = "relu"
    gated: bool = False
    use_bias: bool = True
    key_dim: int | None = None
    num_key_value_heads: int | None = None
    score: Choice = "dot"
    position: Choice = None
    attention: Choice = "full"

    def serialized(self) -> dict[str, Any]:
        return vars(self) | {"activation": serialize_activation(self.activation)}


@dataclass(frozen=True)
class StackConfig(BlockConfig):
    """The keywords of stacks and models."""

    position: Choice = "sinusoidal"
    num_layers: int = 6
    share_layers: bool = False

    def for_blocks(self) -> dict[str, Any]:
        return self.select(*(each.name for each in fields(BlockConfig)))
