"""Public names whose modules load on first use."""

from collections.abc import Callable, Mapping
from importlib import import_module
from importlib.util import find_spec
from typing import Any


def on_first_use(package: str, homes: Mapping[str, str]) -> Callable[[str], Any]:
    """A package's `__getattr__`. `homes` gives each name's module, relative to the package.

    TensorFlow takes seconds to import, and `tf-transformer --help` should not wait for it.
    """

    def find(name: str) -> Any:
        if name not in homes:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return getattr(import_module(f"{package}.{homes[name]}"), name)

    return find


def has_tensorflow() -> bool:
    """Whether it is installed. The layers, batches and losses work without it."""
    return find_spec("tensorflow") is not None
