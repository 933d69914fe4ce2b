"""One version of a model, run by its signatures.

That is in a session, as TensorFlow Serving does it, or for a translator's searches in LiteRT.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path
from threading import Semaphore
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf
from google.protobuf.json_format import MessageToDict
from tensorflow_serving.apis.get_model_metadata_pb2 import SignatureDefMap

from tf_transformer.errors import InputError
from tf_transformer.export.folders import has_litert_form
from tf_transformer.export.loading import refusal_in
from tf_transformer.export.threads import SEARCHES_AT_ONCE
from tf_transformer.export.warm_up import WARM_UP_TEXT
from tf_transformer.serving.inputs import DEFAULT_SIGNATURE, Arrays, Input
from tf_transformer.serving.languages import code_of
from tf_transformer.serving.limits import Refusal
from tf_transformer.tasks.runner import SavedRunner
from tf_transformer.tasks.translate.engine import Engine
from tf_transformer.tasks.translate.lines import Lines, Treatment
from tf_transformer.tasks.translate.litert_runner import LiteRTRunner
from tf_transformer.text.pipeline.model import Output

_SAMPLES = {
    "string": np.array(f"{WARM_UP_TEXT} [MASK]".encode(), object),
    "int32": np.array(1, "int32"),
    "float32": np.array(1, "float32"),
}
# A batch runs in its worker's thread. In a shared pool, a small one would queue behind large ones.
_IN_CALLERS_THREAD = tf.compat.v1.ConfigProto(inter_op_parallelism_threads=-1)


class Direction(NamedTuple):
    """What a translator does, or one task of a model that has several."""

    name: str  # the model's, and `:task` if it has several
    servable: Servable
    task: str
    translates: bool  # unlike a task such as summarising, whose text must stay whole
    source: str | None  # the languages' codes, if they are known
    target: str | None


class Servable:
    """A loaded SavedModel. Without `warm_all`, some `warm_ups` are left for the caller."""

    def __init__(self, name: str, folder: Path, version: int, warm_all: bool) -> None:
        self.name, self.version = name, version
        if not (folder / "saved_model.pb").is_file():
            raise InputError(f"{folder} has no saved_model.pb")
        self._litert = LiteRTRunner(folder) if has_litert_form(folder) else None
        runner = self._litert or SavedRunner(folder)
        # One LiteRT batch fills the cores. A second would only take them from small requests.
        self.large_batches = Semaphore(1 if self._litert else SEARCHES_AT_ONCE)
        self.manifest = runner.manifest
        self.directions: list[Direction] = []
        try:
            if self.manifest.translates:
                # The tokeniser gets its own graph, or its op would outlive this version in memory.
                with tf.Graph().as_default():
                    self.count = runner.subwords[0].count
                # The engine only aligns tags, for which it needs a tokeniser outside that graph.
                self.lines = Lines(runner, Engine(self._litert or SavedRunner(folder)))
                self.directions = [self._direction(task) for task in self.manifest.prefixes or [""]]
            self._session = tf.compat.v1.Session(graph=tf.Graph(), config=_IN_CALLERS_THREAD)
            with self._session.graph.as_default():
                loaded = tf.compat.v1.saved_model.load(self._session, ["serve"], str(folder))
            self.definitions = SignatureDefMap(signature_def=loaded.signature_def)
            self.signatures = {
                name: {key: _input(tensor) for key, tensor in definition.inputs.items()}
                for name, definition in loaded.signature_def.items()
                if definition.inputs
            }
            # The default is for TensorFlow Serving's clients, and `beam` for all others.
            first = [DEFAULT_SIGNATURE, "beam"] if self.manifest.translates else [DEFAULT_SIGNATURE]
            others = sorted(self.signatures.keys() - set(first))
            self.warm_ups: list[Callable[[], None]] = [
                partial(self._call_once, name) for name in [*first, *others]
            ]
            self.warm_ups += [self._use_pipeline_once] * any(d.translates for d in self.directions)
            for _ in range(len(self.warm_ups if warm_all else first)):
                self.warm_ups.pop(0)()
        except InputError:
            raise
        except Exception as error:  # a damaged file can fail in protobuf, Python or C++
            raise InputError(f"the SavedModel in {folder} is damaged: export it again") from error

    def _direction(self, task: str) -> Direction:
        name = f"{self.name}:{task}" if task else self.name
        if not self.lines.translates(task, self.lines.model(task, lambda _: [])):
            return Direction(name, self, task, False, None, None)
        source, target = self.manifest.source, self.lines.target_language(task)
        return Direction(name, self, task, True, code_of(source), code_of(target))

    def _use_pipeline_once(self) -> None:
        """It builds its tables, and without LiteRT a Keras model, whose attention places tags."""
        texts = [f"{each.task} A <b>b</b>." for each in self.directions[:1]]
        self.lines.translate(texts, [""], lambda asked: [Output("A b.")] * len(asked), Treatment())

    def _call_once(self, signature: str) -> None:
        """A signature's first call optimises its graph, which takes seconds."""
        samples = {
            name: _SAMPLES[dtype].reshape((1,) if batched else ())
            for name, (dtype, batched) in self.signatures[signature].items()
        }
        if self.manifest.translates:
            samples["text"] = np.full_like(samples["text"], WARM_UP_TEXT.encode())
        self.run(signature, samples)

    def run(self, signature: str, inputs: Arrays) -> Arrays:
        """Calls a signature. Several threads may do so at once."""
        if self._litert and self._litert.offers(signature):
            return _through(self._litert, signature, inputs)
        definition = self.definitions.signature_def[signature]
        feeds = {definition.inputs[name].name: array for name, array in inputs.items()}
        fetches = {name: definition.outputs[name].name for name in sorted(definition.outputs)}
        try:
            return self._session.run(fetches, feeds)
        except tf.errors.InvalidArgumentError as error:
            if reason := refusal_in(error):
                raise Refusal(reason) from None
            raise

    def signature_definitions(self) -> dict[str, Any]:
        """The signatures, as the metadata route gives them."""
        return MessageToDict(
            self.definitions,
            always_print_fields_with_no_presence=True,
            preserving_proto_field_name=True,
        )


def _through(runner: LiteRTRunner, signature: str, inputs: Arrays) -> Arrays:
    settings = {name: array.item() for name, array in inputs.items() if name != "text"}
    texts = [text.decode(errors="replace") for text in inputs["text"]]
    found = runner.call(signature, text=texts, **settings)
    found["translation"] = [text.encode() for text in found["translation"]]
    dtypes = {"score": "float32", "translation": "object", "truncated": "bool"}
    return {name: np.array(values, dtypes[name]) for name, values in found.items()}


def _input(tensor: Any) -> Input:
    return Input(tf.as_dtype(tensor.dtype).name, batched=len(tensor.tensor_shape.dim) > 0)
