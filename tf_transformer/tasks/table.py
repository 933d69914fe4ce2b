"""The tasks by name, and the way from a Keras model to its task's signatures."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from tf_transformer.errors import InputError
from tf_transformer.export.bundle import Bundle
from tf_transformer.export.manifest import Manifest
from tf_transformer.export.runner import Runner
from tf_transformer.export.saved_model import write_saved_model
from tf_transformer.tasks.answer import Answer
from tf_transformer.tasks.classify import Classify
from tf_transformer.tasks.generate import Generate, Summarize
from tf_transformer.tasks.tag import Tag
from tf_transformer.tasks.task import Task
from tf_transformer.tasks.words import Embed, FillMask
from tf_transformer.translation.exporting import write_translator

TASKS: dict[str, Task] = {
    "classify": Classify(),
    "tag": Tag(),
    "answer": Answer(),
    "fill-mask": FillMask(),
    "embed": Embed(),
    "generate": Generate(),
    "summarize": Summarize(),
}
_SUMMARY_SOURCE_TOKENS = 512
_TRAINED_WITH = {
    "EncoderOnly": ("classify", "tag", "answer"),
    "DecoderOnly": ("generate", "classify"),
    "TransformerXL": ("generate", "classify"),
    "Reformer": ("generate",),
    "Transformer": ("summarize",),
}


def for_task(manifest: Manifest, task: str) -> Manifest:
    """The manifest of the same model on a task that has data. Its head is not changed yet."""
    possible = _TRAINED_WITH[str(manifest.architecture)]
    if manifest.backward:
        possible = ("generate",)
    elif manifest.model.get("direction") == "forward":  # no token could see the words after it
        possible = ("classify",)
    if task not in possible:
        raise InputError(
            f"this kind of model is trained and scored on --task {' or '.join(possible)}"
        )
    if task == manifest.task:
        return manifest
    if task == "summarize":  # `pretrain`'s context would cut most articles short
        longest = max(manifest.max_length, _SUMMARY_SOURCE_TOKENS)
        if manifest.model.get("embedding_norm"):  # BART takes no instruction, and no longer text
            return replace(manifest, task=task)
        return replace(manifest, task=task, prefix="summarize: ", max_length=longest)
    return replace(manifest, task=task, labels=[], prefix="")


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
