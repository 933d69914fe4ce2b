"""The base classes of the package's layers, models and variants."""

from collections.abc import Mapping
from typing import Any, TypeAlias

import keras

Tensor: TypeAlias = Any  # of whichever back end Keras runs on
Shape: TypeAlias = tuple[Any, ...]
Choice: TypeAlias = "str | dict[str, Any] | Variant | None"


class Layer(keras.layers.Layer):
    """A Keras layer that passes its input's mask on."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.supports_masking = True
        self.stored_config: dict[str, Any] = {}

    def store_config(self, **arguments: Any) -> None:
        """Makes each argument an attribute, and an entry of `get_config`."""
        self.stored_config.update(arguments)
        for name, value in arguments.items():
            setattr(self, name, value)

    def named(self, name: str) -> dict[str, Any]:
        """The arguments that give a sublayer its name and this layer's precision."""
        return {"name": name, "dtype": self.dtype_policy}

    def create_variant(
        self, keyword: str, choice: Choice, kind: type, table: Mapping[Any, Any], name: str = ""
    ) -> Any:
        """This layer's own copy of the variant that a name, an object or its description gives."""
        self.stored_config[keyword], own = describe(choice), self.named(name or keyword)
        if isinstance(choice, dict):
            choice = keras.saving.deserialize_keras_object(choice)
        if isinstance(choice, Variant) and isinstance(choice, kind):
            return type(choice).from_config(choice.get_config() | own)
        if isinstance(choice, str | None) and choice in table:
            return table[choice](**own)
        names = ", ".join(map(repr, table))
        raise ValueError(f"{keyword} must be {names} or a {kind.__name__} object, not {choice!r}")

    def compute_output_spec(self, *args: Any, **kwargs: Any) -> Any:
        # Traces `call`, because a shape cannot tell whether scores or a cache were asked for.
        return keras.Operation.compute_output_spec(self, *args, **kwargs)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | dict(self.stored_config)


class Model(Layer, keras.Model):
    """A Keras model that reads token ids."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs | {"autocast": False})  # ids must not become half precision


class Variant(keras.layers.Layer):
    """The value of `score`, `position` or `attention`.

    The object that a user passes is a template: each layer makes its own copy from
    `get_config`, so one object can configure a whole model without sharing weights.
    """

    def build(self, shape: Shape) -> None:
        """Adds weights, if any. `shape` is `(batch, heads, length, head_dim)`."""


def describe(choice: Any) -> Any:
    """A variant as plain data, which `get_config` can hold and Keras does not track as a layer."""
    return keras.saving.serialize_keras_object(choice) if isinstance(choice, Variant) else choice


def describe_plainly(choice: Choice) -> Any:
    """`describe` for a run's fingerprint, which must be equal in every process and release."""
    description = describe(choice)
    if not isinstance(description, dict):
        return description
    plain = {k: v for k, v in description.items() if k != "shared_object_id"}
    plain["config"] = {k: v for k, v in plain["config"].items() if k not in ("name", "dtype")}
    if str(plain.get("module")).startswith("tf_transformer."):  # as the first runs stored it
        plain["module"] = plain["module"].replace(".kernels.", ".")
    return plain


def with_extras(output: Tensor, *extras: Any) -> Any:
    """`output` alone, or a tuple of it and those extras that are not None."""
    present = [extra for extra in extras if extra is not None]
    return (output, *present) if present else output


def split_extras(result: Any, has_scores: bool, has_cache: bool) -> tuple[Tensor, Any, Any]:
    """Undoes `with_extras`: output, scores, cache, with None for what was not asked for."""
    if not (has_scores or has_cache):
        return result, None, None
    return result[0], result[1] if has_scores else None, result[-1] if has_cache else None


def require_positive(*, or_zero: bool = False, **sizes: Any) -> None:
    """Refuses a size that is not a whole number above zero."""
    for name, size in sizes.items():
        if not hasattr(size, "__index__") or isinstance(size, bool) or size < 1 - or_zero:
            bound = ", 0 or more" if or_zero else " above 0"
            raise ValueError(f"{name} must be a whole number{bound}, not {size!r}")
