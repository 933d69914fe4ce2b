"""The base classes of the package's layers, models, variants and configs."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from typing import Any, Self, TypeAlias

import keras

Tensor: TypeAlias = Any  # of whichever back end Keras runs on
Shape: TypeAlias = tuple[Any, ...]
Choice: TypeAlias = "str | dict[str, Any] | Variant | None"


class Layer(keras.layers.Layer):
    """A Keras layer that passes its input's mask on, and can be given LoRA adapters."""

    def __init__(
        self, *, lora_rank: int | None = None, lora_alpha: float | None = None, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.supports_masking, self._awaits_adapters = True, False
        self.stored_config: dict[str, Any] = {}
        if lora_rank is not None:
            self.enable_lora(lora_rank, lora_alpha)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        for x in keras.tree.flatten((args, kwargs)):
            if getattr(x, "ragged", hasattr(x, "ragged_rank")):  # Keras's tensor, or TensorFlow's
                raise ValueError(
                    f"{type(self).__name__} takes no ragged input: pad it first, as with "
                    ".to_tensor(). Id 0 is padding by default, and is masked"
                )
        return super().__call__(*args, **kwargs)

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
        description, own = describe(choice), self.named(name or keyword)
        self.stored_config[keyword] = description
        if isinstance(choice, dict):
            choice = keras.saving.deserialize_keras_object(choice)
        if isinstance(choice, Variant) and isinstance(choice, kind):
            return type(choice).from_config(choice.get_config() | own)
        if isinstance(description, str | None) and description in table:
            return table[description](**own)
        names = ", ".join(map(repr, table))
        raise ValueError(f"{keyword} must be {names} or a {kind.__name__} object, not {choice!r}")

    def enable_lora(self, rank: int, lora_alpha: float | None = None) -> None:
        """LoRA (Hu et al. 2021): gives every projection an adapter, and freezes all else."""
        require_positive(rank=rank)
        if "lora_rank" in self.stored_config:
            raise ValueError(f"LoRA is already enabled on {self.name}")
        self.store_config(lora_rank=rank, lora_alpha=lora_alpha)
        self._awaits_adapters = True
        if self.built:
            self._post_build()

    def _post_build(self) -> None:  # Keras calls it after `build`
        super()._post_build()
        if self._awaits_adapters:
            self._awaits_adapters = False
            for layer in self._flatten_layers():
                if isinstance(layer, keras.layers.Dense) and not layer.lora_enabled:
                    layer.enable_lora(self.lora_rank, self.lora_alpha)
            for weight in self.weights:
                weight.trainable = weight.name.startswith("lora_kernel_")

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


@dataclass(frozen=True)
class Config:
    """A list of options, which constructors take as keywords."""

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


def describe(choice: Any) -> Any:
    """A variant as plain data, which `get_config` can hold and Keras does not track as a layer."""
    if choice is keras.layers.dot:  # what Keras's reader of .h5 files makes of the word
        return "dot"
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


def reshape(x: Tensor, shape: Shape) -> Tensor:
    """`ops.reshape`. A lone size that a graph would have to look up is left to be inferred."""
    known = [size if isinstance(size, int) else -1 for size in shape]
    return keras.ops.reshape(x, known if known.count(-1) == 1 else shape)
