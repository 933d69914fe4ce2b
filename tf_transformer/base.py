"""What every layer of the package shares, and how a keyword becomes a variant."""

from collections.abc import Mapping
from typing import Any, TypeAlias, TypeVar

import keras

Tensor: TypeAlias = Any  # of whichever back end Keras runs on
Shape: TypeAlias = tuple[Any, ...]
Choice: TypeAlias = "str | dict[str, Any] | Variant | None"


class Layer(keras.layers.Layer):
    """A layer that passes its input's mask on, and by default keeps its input's shape."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.supports_masking = True

    def named(self, name: str) -> dict[str, Any]:
        """The arguments that give a sublayer its name and this layer's precision."""
        return {"name": name, "dtype": self.dtype_policy}

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return input_shape

    def compute_output_spec(self, *args: Any, **kwargs: Any) -> Any:
        # Traces `call`, because a shape cannot tell whether scores or a cache were asked for.
        return keras.Operation.compute_output_spec(self, *args, **kwargs)


class Variant(keras.layers.Layer):
    """The value of `score`, `position` or `attention`.

    The object that a user passes is a template: each layer makes its own copy from
    `get_config`, so one object can configure a whole model without sharing weights.
    """

    def build(self, shape: Shape) -> None:
        """Adds weights, if any. `shape` is `(batch, heads, length, head_dim)`."""


SomeVariant = TypeVar("SomeVariant", bound=Variant)


def describe(choice: Choice) -> Any:
    """A choice as plain data, which `get_config` can hold and Keras does not track as a layer."""
    return keras.saving.serialize_keras_object(choice) if isinstance(choice, Variant) else choice


def describe_plainly(choice: Choice) -> Any:
    """`describe`, less the parts that differ from one process to the next."""
    description = describe(choice)
    if not isinstance(description, dict):
        return description
    config = {k: v for k, v in description["config"].items() if k not in ("name", "dtype")}
    return {k: v for k, v in description.items() if k != "shared_object_id"} | {"config": config}


def create(
    keyword: str,
    choice: Choice,
    kind: type[SomeVariant],
    table: Mapping[Any, type[SomeVariant]],
    owner: Layer,
    name: str | None = None,
) -> SomeVariant:
    """Makes `owner`'s own copy of the variant that a name, an object or its description gives."""
    if isinstance(choice, dict):
        choice = keras.saving.deserialize_keras_object(choice)
    if isinstance(choice, kind):
        return type(choice).from_config(choice.get_config() | owner.named(name or keyword))
    if isinstance(choice, str | None) and choice in table:
        return table[choice](**owner.named(name or keyword))
    names = ", ".join(map(repr, table))
    raise ValueError(f"{keyword} must be {names} or a {kind.__name__} object, not {choice!r}")


def with_extras(output: Tensor, *extras: Any) -> Any:
    """`output` alone, or a tuple of it and those extras that are not None."""
    present = [extra for extra in extras if extra is not None]
    return (output, *present) if present else output


def split_extras(result: Any, has_scores: bool, has_cache: bool) -> tuple[Tensor, Any, Any]:
    """Undoes `with_extras`: output, scores, cache, with None for what was not asked for."""
    if not (has_scores or has_cache):
        return result, None, None
    return result[0], result[1] if has_scores else None, result[-1] if has_cache else None


def unit_mean_square(x: Tensor, epsilon: float) -> Tensor:
    """Scales each vector. The squares are in float32, where they cannot overflow."""
    wide = keras.ops.cast(x, "float32")
    scale = keras.ops.rsqrt(keras.ops.mean(wide * wide, axis=-1, keepdims=True) + epsilon)
    return keras.ops.cast(wide * scale, x.dtype)


def require_positive(**sizes: Any) -> None:
    """Refuses a size that is not a whole number above zero."""
    for name, size in sizes.items():
        if not _is_whole(size) or size < 1:
            raise ValueError(f"{name} must be a whole number above 0, not {size!r}")


def require_count(**counts: Any) -> None:
    """`require_positive`, except that zero will do."""
    for name, count in counts.items():
        if not _is_whole(count) or count < 0:
            raise ValueError(f"{name} must be a whole number, 0 or more, not {count!r}")


def _is_whole(number: Any) -> bool:
    return hasattr(number, "__index__") and not isinstance(number, bool)
