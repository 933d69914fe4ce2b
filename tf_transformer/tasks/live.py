"""From a Keras model to its task's signatures: run as they are, or exported."""

from collections.abc import Callable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

from tf_transformer.export.bundle import Bundle
from tf_transformer.export.runner import Runner
from tf_transformer.export.saved_model import write_saved_model
from tf_transformer.tasks.table import TASKS
from tf_transformer.translation.exporting import write_translator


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


def write_bundle(bundle: Bundle, folder: Path, begin: Callable[[str], object] = str) -> None:
    """Exports the model of any task as a SavedModel. `begin` is told of each step."""
    if bundle.manifest.translates:
        write_translator(bundle, folder, begin)
    else:
        begin("writing the SavedModel")
        write_saved_model(bundle, TASKS[bundle.manifest.task].signatures(bundle), folder)
