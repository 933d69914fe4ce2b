"""The options of a block, listed once. Models and stacks hand them down."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Any, Self

from tf_transformer.base import Choice, describe
from tf_transformer.layers.activations import serialize_activation


@dataclass(frozen=True)
class BlockConfig:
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
    score: Choice = "dot"
    position: Choice = None
    attention: Choice = "full"

    @classmethod
    def take(cls, kwargs: dict[str, Any], *sizes: Any, **given: Any) -> Self:
        """Removes its own keywords from `kwargs`. What is left there is for Keras."""
        given |= {each.name: kwargs.pop(each.name) for each in fields(cls) if each.name in kwargs}
        return cls(*sizes, **{name: describe(value) for name, value in given.items()})

    @classmethod
    def as_keywords_of(cls, init: Callable[..., None]) -> Any:
        """Lists the fields in a constructor's signature, for `help` and for editors."""
        *own, kwargs = (signature := inspect.signature(init)).parameters.values()
        added = [
            inspect.Parameter(each.name, inspect.Parameter.KEYWORD_ONLY, default=each.default)
            for each in fields(cls)
            if each.name not in signature.parameters
        ]
        vars(init)["__signature__"] = signature.replace(parameters=[*own, *added, kwargs])
        return init

    def select(self, *names: str) -> dict[str, Any]:
        return {name: getattr(self, name) for name in names}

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
