"""The arguments of `MultiHeadAttention`, with those that make it a stand-in for Keras's layer."""

import functools
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import keras

from tf_transformer.base import Config, Shape, require_positive

_OF_PROJECTIONS = [
    *(
        f"{weight}_{kind}"
        for weight in ("kernel", "bias")
        for kind in ("initializer", "constraint")
    ),
    *(f"{what}_regularizer" for what in ("kernel", "bias", "activity")),
]


@dataclass(frozen=True)
class AttentionConfig(Config):
    """`MultiHeadAttention` explains the fields."""

    num_heads: int = 8
    d_model: int | None = None
    key_dim: Any = None  # a number, once `completed`
    value_dim: int | None = None
    num_key_value_heads: int | None = None
    output_shape: Any = None
    dropout_rate: float = 0.0
    dropout: float | None = None
    seed: int | None = None
    use_bias: bool = True
    kernel_initializer: Any = "glorot_uniform"
    bias_initializer: Any = "zeros"
    kernel_regularizer: Any = None
    bias_regularizer: Any = None
    activity_regularizer: Any = None
    kernel_constraint: Any = None
    bias_constraint: Any = None

    def completed(self) -> Self:
        """With `key_dim` filled in and one dropout rate. Refuses sizes that do not fit."""
        sizes = self.select("d_model", "key_dim", "value_dim", "num_key_value_heads")
        heads, d_model, key_dim = self.num_heads, self.d_model, self.key_dim
        require_positive(num_heads=heads, **{k: v for k, v in sizes.items() if v is not None})
        if key_dim is None:
            key_dim, spare = divmod(d_model := d_model or 512, heads)
            if spare:
                raise ValueError(f"d_model={d_model} must be a multiple of num_heads={heads}")
        if heads % (groups := self.num_key_value_heads or heads):
            raise ValueError(
                f"num_heads={heads} must be a multiple of num_key_value_heads={groups}"
            )
        if self.dropout is not None and self.dropout_rate not in (0, self.dropout):
            raise ValueError("dropout is Keras's name for dropout_rate: give only one of them")
        shape = None if self.output_shape is None else tuple(keras.tree.flatten(self.output_shape))
        for size in shape or ():
            require_positive(output_shape=size)
        filled: dict[str, Any] = {"d_model": d_model, "key_dim": key_dim, "output_shape": shape}
        return replace(self, **filled, dropout_rate=self.dropout or self.dropout_rate, dropout=None)

    def require_compatible(self, kernel: Any, position: Any) -> None:
        if kernel.keys_are_queries and self.num_key_value_heads not in (None, self.num_heads):
            raise ValueError(
                f"{type(kernel).__name__} attention makes its keys from its queries, so every head "
                "has its own: leave out num_key_value_heads"
            )
        if position.needs_equal_dims and self.value_dim not in (None, self.key_dim):
            raise ValueError(
                f"{type(position).__name__} positions add vectors as wide as a key to the values: "
                "leave out value_dim"
            )

    def output_dims(self, query_shape: Shape) -> Shape:
        """The output's shape after the batch axis and the length axis."""
        return self.output_shape or (self.d_model or query_shape[-1],)

    def for_a_projection(self) -> dict[str, Any]:
        """An unseeded initialiser repeats its values, so each projection gets a copy."""
        return {
            name: type(value).from_config(value.get_config())
            if isinstance(value, keras.Initializer)
            else value
            for name, value in self.select("use_bias", *_OF_PROJECTIONS).items()
        }

    def serialized(self) -> dict[str, Any]:
        config = {name: value for name, value in vars(self).items() if name != "dropout"}
        return config | keras.saving.serialize_keras_object(self.select(*_OF_PROJECTIONS))


def noting_positional_d_model(init: Callable[..., None]) -> Any:
    """Keras's second argument is `key_dim`, so a `d_model` in that position may be a mistake."""

    @functools.wraps(init)
    def wrapper(self: Any, *args: Any, **kwargs: Any) -> None:
        init(self, *args, **kwargs)
        self.may_mean_key_dim = len(args) == 2 and bool(args[1]) and not kwargs.get("key_dim")

    return wrapper


def warn_if_key_dim_was_meant(layer: Any, width: int) -> None:
    if layer.may_mean_key_dim and layer.d_model != width:
        size = layer.d_model
        warnings.warn(
            f"MultiHeadAttention({layer.num_heads}, {size}) makes outputs {size} wide from inputs "
            f"{width} wide, because its second argument is d_model and not key_dim as in Keras: "
            f"write key_dim={size} or d_model={size}",
            stacklevel=2,
        )
