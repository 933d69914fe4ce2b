"""What the package's layers share: configs, freezing, LoRA, and the choice of a variant."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from types import SimpleNamespace
from typing import Any, ClassVar, NamedTuple, Self, TypeAlias, TypeVar

import keras

from tf_transformer.internals import AfterBuild, sublayers

Tensor: TypeAlias = Any  # of whichever back end Keras runs on
Shape: TypeAlias = tuple[Any, ...]
Choice: TypeAlias = "str | dict[str, Any] | Variant | None"
_Class = TypeVar("_Class", bound="type[Variant]")

# For `score`, `position` and `attention`, the class that each name stands for.
VARIANTS: dict[str, dict[str | None, Any]] = defaultdict(dict)


class Outputs(NamedTuple):
    """What a layer with attention gives. What was not asked for is None."""

    x: Tensor
    weights: Any = None
    cache: Any = None

    def returned(self, return_named: bool = False) -> Any:
        """These outputs, or in Keras's way: `x` alone, or a tuple of all that was asked for."""
        if return_named:
            return self
        present = tuple(each for each in self if each is not None)
        return present if len(present) > 1 else self.x


class Layer(AfterBuild):
    """A Keras layer that passes its input's mask on, and can be given LoRA adapters."""

    stored_trainable: tuple[tuple[str, bool], ...] = ()  # from a config, until the layer is built

    def __init__(
        self, *, lora_rank: int | None = None, lora_alpha: float | None = None, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.supports_masking, self._awaits_adapters = True, False
        self.arguments = SimpleNamespace()  # which Keras does not search for layers, unlike a dict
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

    def keep_arguments(self, arguments: Mapping[str, Any]) -> None:
        """Keeps a constructor's `locals()` as `self.arguments`, for sublayers and `get_config`."""
        own = {k: v for k, v in arguments.items() if k not in ("self", "kwargs", "__class__")}
        vars(self.arguments).update(own)

    def select(self, *names: str) -> dict[str, Any]:
        """Some of the constructor's arguments, to hand down to a sublayer."""
        return {name: getattr(self.arguments, name) for name in names}

    def named(self, name: str) -> dict[str, Any]:
        """The arguments that name a sublayer, and give it this layer's precision and freezing."""
        return {"name": name, "dtype": self.dtype_policy, "trainable": self.trainable}

    def create_variant(self, keyword: str, choice: Choice, name: str = "") -> Any:
        """This layer's own copy of the variant that a name, an object or its description gives."""
        description, own, table = describe(choice), self.named(name or keyword), VARIANTS[keyword]
        if isinstance(choice, dict):
            choice = keras.saving.deserialize_keras_object(choice)
        if isinstance(choice, Variant) and choice.keyword == keyword:
            return type(choice).from_config(choice.get_config() | own)
        if isinstance(description, str | None) and description in table:
            return table[description](**own)
        kind = "Kernel" if keyword == "attention" else keyword.title()
        names = ", ".join(map(repr, table))
        raise ValueError(f"{keyword} must be {names} or a {kind} object, not {choice!r}")

    def enable_lora(self, rank: int, lora_alpha: float | None = None) -> None:
        """LoRA (Hu et al. 2021): gives every projection an adapter, and freezes all else."""
        require_positive(rank=rank)
        if hasattr(self.arguments, "lora_rank"):
            raise ValueError(f"LoRA is already enabled on {self.name}")
        self.keep_arguments({"lora_rank": rank, "lora_alpha": lora_alpha})
        self._awaits_adapters = True
        self.after_build()

    def after_build(self) -> None:
        """Does what had to wait for the sublayers."""
        if self._awaits_adapters and self.built:
            self._awaits_adapters = False
            for _, _, layer in _descendants(self):
                if isinstance(layer, keras.layers.Dense) and not layer.lora_enabled:
                    layer.enable_lora(self.arguments.lora_rank, self.arguments.lora_alpha)
            for weight in self.weights:
                if not weight.name.startswith("lora_kernel_"):
                    weight.trainable = False
        self._restore_trainable()

    def compute_output_spec(self, *args: Any, **kwargs: Any) -> Any:
        # Traces `call`, because a shape cannot tell whether scores or a cache were asked for.
        return keras.Operation.compute_output_spec(self, *args, **kwargs)

    def get_config(self) -> dict[str, Any]:
        config = super().get_config()
        config |= {name: _serialized(name, value) for name, value in vars(self.arguments).items()}
        # Keras stores `trainable` only for the layers that a config names.
        differing = {
            path: layer.trainable
            for path, parent, layer in _descendants(self)
            if layer.trainable != parent.trainable
        }
        return config | {"trainable_sublayers": differing} if differing else config

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        config = dict(config)
        trainable = config.pop("trainable_sublayers", {})
        layer = super().from_config(config)
        layer.stored_trainable = tuple(trainable.items())
        layer.after_build()
        return layer

    def _restore_trainable(self) -> None:
        """Some sublayers exist only after `build`, so this runs before it and after it."""
        stored = dict(self.stored_trainable)
        for path, _, layer in _descendants(self) if stored else ():
            if path in stored:
                layer.trainable = stored[path]
        if stored and self.built:
            self.stored_trainable = ()


class Model(Layer, keras.Model):
    """A Keras model that reads token ids."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs | {"autocast": False})  # ids must not become half precision

    @property
    def input_dtype(self) -> str:
        """What `model.export` takes."""
        return "int32"


class Variant(keras.Layer):
    """The value of `score`, `position` or `attention`.

    The object that a user passes is a template: each layer makes its own copy from
    `get_config`, so one object can configure a whole model without sharing weights.
    """

    keyword: ClassVar[str]  # the argument that takes it

    def build(self, shape: Shape) -> None:
        """Adds weights, if any. `shape` is `(batch, heads, length, head_dim)`."""


def variant(name: str | None) -> Callable[[_Class], _Class]:
    """Lets a name stand for a class, as `"rotary"` does, and lets `.keras` files find it."""

    def register(kind: _Class) -> _Class:
        VARIANTS[kind.keyword][name] = kind
        return keras.saving.register_keras_serializable("tf_transformer")(kind)

    return register


def describe(choice: Any) -> Any:
    """A variant as plain data."""
    if choice is keras.layers.dot:  # what Keras's reader of .h5 files makes of the word
        return "dot"
    if isinstance(choice, Variant):
        choice = keras.saving.serialize_keras_object(choice)
    return _without_ids(choice)


def _without_ids(config: Any) -> Any:
    """Keras's ids of shared objects hold within one file only."""
    if not isinstance(config, dict):
        return config
    return {key: _without_ids(value) for key, value in config.items() if key != "shared_object_id"}


def describe_plainly(choice: Choice) -> Any:
    """`describe` for a run's fingerprint, which must be equal in every process."""
    description = describe(choice)
    if not isinstance(description, dict):
        return description
    config = {k: v for k, v in description["config"].items() if k not in ("name", "dtype")}
    return description | {"config": config}


def _serialized(name: str, value: Any) -> Any:
    if name == "activation" and callable(value):
        return keras.activations.serialize(value)
    if isinstance(value := describe(value), dict):
        return value
    return list(value) if isinstance(value, tuple) else keras.saving.serialize_keras_object(value)


def _descendants(parent: keras.Layer, above: str = "") -> Iterator[tuple[str, Any, Any]]:
    """Each layer inside, parents first, with its path and its parent."""
    for layer in sublayers(parent):
        yield above + layer.name, parent, layer
        yield from _descendants(layer, f"{above}{layer.name}/")


def require_positive(*, or_zero: bool = False, **sizes: Any) -> None:
    """Refuses a size that is not a whole number above zero."""
    least, bound = (0, ", 0 or more") if or_zero else (1, " above 0")
    for name, size in sizes.items():
        if not hasattr(size, "__index__") or isinstance(size, bool) or size < least:
            raise ValueError(f"{name} must be a whole number{bound}, not {size!r}")


def reshape(x: Tensor, shape: Shape) -> Tensor:
    """`ops.reshape`. Passes -1 for the one dynamic dimension, which saves a shape op in a graph."""
    known = [size if isinstance(size, int) else -1 for size in shape]
    return keras.ops.reshape(x, known if known.count(-1) == 1 else shape)
