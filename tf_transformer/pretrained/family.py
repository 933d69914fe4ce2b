"""How a published family's config and weight names map to this package's."""

import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from tf_transformer.base import describe_plainly
from tf_transformer.errors import InputError
from tf_transformer.positions import Learned
from tf_transformer.pretrained.checkpoint import Checkpoint
from tf_transformer.pretrained.renumbering import Renumbered

Config = Mapping[str, Any]
_ACTIVATIONS = {
    **{name: name for name in ("gelu", "relu", "silu", "tanh")},
    **dict.fromkeys(["gelu_new", "gelu_pytorch_tanh", "gelu_fast"], "gelu_tanh"),
    "swish": "silu",
}
_PUBLISHED = {"kernel": "weight", "embeddings": "weight", "gamma": "weight", "beta": "bias"}


class WeightSource(NamedTuple):
    """A published layer or weight, and what to do to it after a kernel is transposed."""

    name: str
    change: Callable[[np.ndarray], np.ndarray] = np.asarray
    otherwise: str = ""  # the weight to take if the checkpoint lacks that one


@dataclass
class Plan:
    """How to build one checkpoint's model."""

    task: str
    arguments: dict[str, Any]
    max_length: int
    # By the name of our layer or weight, in which {n} stands for a block's number.
    sources: dict[str, str | WeightSource]
    unused: str  # a pattern for the published weights that this model has no need of
    labels: list[str] = field(default_factory=list)
    # Adds the weights that a file may leave out.
    complete: Callable[[Mapping[str, np.ndarray]], dict[str, np.ndarray]] = dict


class LanguagePair(NamedTuple):
    """A checkpoint as a translator from one language into another."""

    source: str
    target: str
    source_side: Renumbered
    target_side: Renumbered
    source_prefix: Sequence[int] = ()  # in published ids
    target_prefix: Sequence[int] = ()


@dataclass(frozen=True)
class Family:
    """One `model_type`."""

    prefix: str  # before the body's weights, in a checkpoint with a head
    plan: Callable[[Config, str], Plan]  # from the config and the architecture's name
    tokenizer: str  # its kind
    roles: dict[str, str]  # its special tokens
    tokenizer_defaults: dict[str, Any] = field(default_factory=dict)
    # For a family that translates: from the source and the target that the user gave, if any.
    direction: Callable[[Checkpoint, str | None, str | None], LanguagePair] | None = None


def activation(name: str) -> str:
    """Our name for a published activation."""
    if name not in _ACTIVATIONS:
        raise InputError(f"the activation {name!r} is not supported: {', '.join(_ACTIVATIONS)} are")
    return _ACTIVATIONS[name]


def learned(max_length: int) -> Any:
    """The stored form of learned positions."""
    return describe_plainly(Learned(max_length))


def require(config: Config, **usual: Any) -> None:
    """Refuses a config that departs from the values that a plan relies on."""
    for name, value in usual.items():
        if config.get(name) not in (value, None):
            raise InputError(f"{name}={config[name]!r} is not supported, only {value!r}")


def converted(
    shapes: Mapping[str, tuple[int, ...]], published: Mapping[str, np.ndarray], plan: Plan
) -> dict[str, np.ndarray]:
    """An array for each of our weights. Every published one must be used, or known to be spare."""
    arrays, used = {}, set()
    for name, shape in shapes.items():
        source = _source_of(name, plan)
        if source.name not in published and source.otherwise in published:
            source = source._replace(name=source.otherwise)
        if source.name not in published:
            raise InputError(
                f"the checkpoint lacks the weight {source.name}, which its config needs"
            )
        array = published[source.name].astype("float32", copy=False)  # or scaling would round
        with suppress(IndexError):  # a table with too few rows
            arrays[name] = source.change(array.T if name.endswith("kernel") else array)
        if name not in arrays or arrays[name].shape != shape:
            raise InputError(
                f"the weight {source.name} is {array.shape}, which its config is not for"
            )
        used.add(source.name)
    if left := sorted(name for name in published.keys() - used if not re.search(plan.unused, name)):
        raise InputError(
            f"the checkpoint has {len(left)} weights that its architecture has no place for, "
            f"such as {left[0]}: check `architectures` in its config.json"
        )
    return arrays


def _source_of(name: str, plan: Plan) -> WeightSource:
    number = re.search(r"block_(\d+)", name)
    general = re.sub(r"block_\d+", "block_{n}", name)
    layer, _, variable = general.rpartition("-")
    found = plan.sources.get(general) or plan.sources[layer]
    source = WeightSource(found) if isinstance(found, str) else found
    ending = "" if general in plan.sources else f".{_PUBLISHED.get(variable, variable)}"
    return source._replace(name=source.name.format(n=number and number[1]) + ending)
