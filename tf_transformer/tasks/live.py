"""From a Keras model to its task's signatures: run as they are, or exported."""

from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from tf_transformer.errors import InputError
from tf_transformer.export.bundle import Bundle
from tf_transformer.export.formats import litert_obstacle
from tf_transformer.export.litert import convert, is_convertible
from tf_transformer.export.saved_model import write_saved_model
from tf_transformer.tasks.runner import Runner
from tf_transformer.tasks.table import TASKS
from tf_transformer.tasks.translate.litert_graph import litert_signatures

_MOST_WEIGHTS_UNASKED = 100_000_000  # converting takes many times their memory


class LiveRunner(Runner):
    """Follows a Keras model's weights, through the functions that its export would hold."""

    def __init__(self, bundle: Bundle) -> None:
        self._bundle, self.manifest = bundle, bundle.manifest

    @cached_property
    def signatures(self) -> Mapping[str, Any]:
        return TASKS[self.manifest.task].signatures(self.bundle)

    @property
    def bundle(self) -> Bundle:
        return self._bundle


def write_bundle(bundle: Bundle, folder: Path) -> None:
    """Exports the model of any task as a SavedModel, with its LiteRT form if it can have one."""
    litert = None
    if not litert_obstacle(bundle.manifest) and is_convertible(bundle, _MOST_WEIGHTS_UNASKED):
        with suppress(InputError):  # the SavedModel translates without it
            litert = convert(bundle, litert_signatures(bundle))
    write_saved_model(bundle, TASKS[bundle.manifest.task].signatures(bundle), folder, litert)
