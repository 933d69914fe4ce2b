"""One version of a model.

A translator runs as it does for `Translator`, so one with a LiteRT form needs no TensorFlow. Any
other model runs in a session, as in TensorFlow Serving.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from functools import partial
from pathlib import Path
from threading import Semaphore
from typing import Any, NamedTuple

import numpy as np
from google.protobuf.json_format import MessageToDict

from tf_transformer.errors import InputError
from tf_transformer.export.folders import has_litert_form
from tf_transformer.export.manifest import WARM_UP_TEXT, Manifest, verify_checksums
from tf_transformer.process import SEARCHES_AT_ONCE, load_tensorflow, trim_heap
from tf_transformer.serving.batching import Work, is_small
from tf_transformer.serving.inputs import DEFAULT_SIGNATURE, Arrays, Input
from tf_transformer.serving.languages import code_of
from tf_transformer.serving.limits import Refusal
from tf_transformer.serving.protos import DTYPES, get_model_metadata_pb2, saved_model_pb2
from tf_transformer.translation.engine import Output, Request, SearchOptions, open_engine
from tf_transformer.translation.texts import TextTranslator, TranslateOptions

_SAMPLES = {
    "string": np.array(f"{WARM_UP_TEXT} [MASK]".encode(), object),
    "int32": np.array(1, "int32"),
    "float32": np.array(1, "float32"),
}


class Direction(NamedTuple):
    """What a translator does, or one task of a model that has several."""

    name: str  # the model's, and `:task` if it has several
    servable: Servable
    task: str
    source: str | None  # the languages' codes, if they are known
    target: str | None

    def with_task(self, text: str) -> str:
        """A text whose lines begin with the prefix of this task."""
        lines = text.split("\n")
        return "\n".join(
            f"{self.task} {line}" if self.task and line.strip() else line for line in lines
        )


class Servable:
    """A loaded SavedModel. Without `warm_all`, some `warm_ups` are left for the caller."""

    def __init__(self, name: str, folder: Path, version: int, warm_all: bool) -> None:
        self.name, self.version = name, version
        if not (folder / "saved_model.pb").is_file():
            raise InputError(f"{folder} has no saved_model.pb")
        self.manifest = Manifest.read(folder)
        # One LiteRT batch fills the cores. A second would only take them from small requests.
        self._large_batches = Semaphore(1 if has_litert_form(folder) else SEARCHES_AT_ONCE)
        self.directions: list[Direction] = []
        if not has_litert_form(folder) or self.manifest.tokenizer != "sentencepiece":
            load_tensorflow()
        try:
            self.definitions = _read_definitions(folder)
            self.signatures = {
                name: {key: _input(tensor) for key, tensor in definition.inputs.items()}
                for name, definition in self.definitions.signature_def.items()
                if definition.inputs
            }
            load = self._load_translator if self.manifest.translates else self._load_session
            self.warm_ups = load(folder)
            # LiteRT is warm in a moment. Beside a request, that would take a second interpreter.
            for _ in range(len(self.warm_ups) if warm_all or has_litert_form(folder) else 1):
                self.warm_ups.pop(0)()
        except InputError:
            raise
        except Exception as error:  # a damaged file can fail in protobuf, Python or C++
            raise InputError(f"the SavedModel in {folder} is damaged: export it again") from error

    def _load_translator(self, folder: Path) -> list[Callable[[], object]]:
        """Returns the steps that warm it up. Without LiteRT, they trace each search."""
        self.translator = translator = TextTranslator(open_engine(folder))
        self.count = translator.engine.subwords[0].count
        self.directions = [self._direction(task) for task in self.manifest.prefixes or [""]]
        usual, greedy = translator.search_options(), translator.search_options(beam_size=1)
        sample = self.directions[0].with_task("A <b>b</b> 2.5 一")
        return [
            partial(self.search, [Request(WARM_UP_TEXT)], usual),
            partial(self.search, [Request(WARM_UP_TEXT)], greedy),
            partial(translator.translate, [sample], TranslateOptions(usual)),
        ]

    def _load_session(self, folder: Path) -> list[Callable[[], object]]:
        import tensorflow as tf

        verify_checksums(folder)
        # A batch runs in its worker's thread. In a shared pool, it would queue behind large ones.
        config = tf.compat.v1.ConfigProto(inter_op_parallelism_threads=-1)
        self._session = tf.compat.v1.Session(graph=tf.Graph(), config=config)
        with self._session.graph.as_default():
            tf.compat.v1.saved_model.load(self._session, ["serve"], str(folder))
        others = sorted(self.signatures.keys() - {DEFAULT_SIGNATURE})
        return [partial(self._call_once, name) for name in [DEFAULT_SIGNATURE, *others]]

    def _direction(self, task: str) -> Direction:
        name = f"{self.name}:{task}" if task else self.name
        if not self.translator.translates(task):
            return Direction(name, self, task, None, None)
        source, target = self.manifest.source, self.translator.target_language(task)
        return Direction(name, self, task, code_of(source), code_of(target))

    def _call_once(self, signature: str) -> None:
        """A signature's first call optimises its graph, which takes seconds."""
        samples = {
            name: _SAMPLES[dtype].reshape((1,) if batched else ())
            for name, (dtype, batched) in self.signatures[signature].items()
        }
        self.run(signature, samples)

    def work(
        self,
        key: Hashable,
        run: Callable[[list[Any]], Sequence[Any]],
        items: Sequence[Any],
        costs: Sequence[int],
    ) -> Work:
        """Work for the batcher. Large batches take turns, and give back the memory they took."""

        def in_turn(batch: list[Any]) -> Sequence[Any]:
            with self._large_batches:
                results = run(batch)
                trim_heap()
            return results

        return Work(key, run if is_small(costs) else in_turn, items, costs)

    def search(self, requests: Sequence[Request], options: SearchOptions) -> list[list[Output]]:
        """One batch of a translator. Several threads may run one at once."""
        return self.translator.engine.search(requests, options)

    def run(self, signature: str, inputs: Arrays) -> Arrays:
        """One batch of any other signature."""
        load_tensorflow()
        import tensorflow as tf

        from tf_transformer.export.loading import refusal_in

        definition = self.definitions.signature_def[signature]
        try:
            if self.manifest.translates:  # only one of a user's own design has other signatures
                tensors = {name: tf.constant(array) for name, array in inputs.items()}
                outputs = self.translator.engine.functions[signature](**tensors)
                return {name: outputs[name].numpy() for name in sorted(outputs)}
            feeds = {definition.inputs[name].name: array for name, array in inputs.items()}
            fetches = {name: definition.outputs[name].name for name in sorted(definition.outputs)}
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


def _read_definitions(folder: Path) -> Any:
    """A copy of the signatures, which does not keep the whole graph in memory."""
    saved = saved_model_pb2.SavedModel.FromString((folder / "saved_model.pb").read_bytes())
    (graph,) = saved.meta_graphs
    return get_model_metadata_pb2.SignatureDefMap(signature_def=graph.signature_def)


def _input(tensor: Any) -> Input:
    (dtype,) = (name for name, (number, _) in DTYPES.items() if number == tensor.dtype)
    return Input(dtype, batched=len(tensor.tensor_shape.dim) > 0)
