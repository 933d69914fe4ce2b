"""One version of a model, run as TensorFlow Serving runs it: in a session, by its signatures."""

from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from google.protobuf.json_format import MessageToDict
from tensorflow_serving.apis.get_model_metadata_pb2 import SignatureDefMap

from tf_transformer.errors import InputError
from tf_transformer.export.loading import read_tokenizers, refusal_in
from tf_transformer.export.manifest import (
    DEFAULT_BEAM_SIZE,
    DEFAULT_NEW_TOKENS,
    MAX_BEAM_SIZE,
    Manifest,
)
from tf_transformer.export.warm_up import WARM_UP_TEXT
from tf_transformer.serving.limits import MAX_COST, Refusal
from tf_transformer.serving.protocol import DEFAULT_SIGNATURE, Arrays, Input

_BYTES_PER_TOKEN = 3
_SAMPLES = {
    "string": np.array(f"{WARM_UP_TEXT} [MASK]".encode(), object),
    "int32": np.array(1, "int32"),
    "float32": np.array(1, "float32"),
}


class Servable:
    """A loaded SavedModel, which no longer needs its folder. Loading warms it up."""

    def __init__(self, folder: Path, version: int, warm_all: bool) -> None:
        self.version = version
        if not (folder / "saved_model.pb").is_file():
            raise InputError(f"{folder} has no saved_model.pb")
        self.manifest = Manifest.read(folder)
        try:
            # The tokeniser gets its own graph, or its op would outlive this version in memory.
            with tf.Graph().as_default():
                self._tokenizer = (
                    read_tokenizers(folder, self.manifest)[0] if self.manifest.translates else None
                )
            self._session = tf.compat.v1.Session(graph=tf.Graph())
            with self._session.graph.as_default():
                loaded = tf.compat.v1.saved_model.load(self._session, ["serve"], str(folder))
            self._definitions = SignatureDefMap(signature_def=loaded.signature_def)
            self.signatures = {
                name: {key: _input(tensor) for key, tensor in definition.inputs.items()}
                for name, definition in loaded.signature_def.items()
                if definition.inputs
            }
            for signature in self.signatures if warm_all else [DEFAULT_SIGNATURE]:
                self.warm_up(signature)
        except InputError:
            raise
        except Exception as error:  # a damaged file can fail in protobuf, Python or C++
            raise InputError(f"the SavedModel in {folder} is damaged: export it again") from error

    def warm_up(self, signature: str) -> None:
        """Calls a signature once: its first call optimises its graph, which takes seconds."""
        samples = {
            name: _SAMPLES[dtype].reshape((1,) if batched else ())
            for name, (dtype, batched) in self.signatures[signature].items()
        }
        if self.manifest.translates:
            samples["text"] = np.full_like(samples["text"], WARM_UP_TEXT.encode())
        self.run(signature, samples)

    def run(self, signature: str, inputs: Arrays) -> Arrays:
        """Calls a signature. Several threads may do so at once."""
        definition = self._definitions.signature_def[signature]
        feeds = {definition.inputs[name].name: array for name, array in inputs.items()}
        fetches = {name: definition.outputs[name].name for name in sorted(definition.outputs)}
        try:
            return self._session.run(fetches, feeds)
        except tf.errors.InvalidArgumentError as error:
            if reason := refusal_in(error):
                raise Refusal(reason) from None
            raise

    def costs(self, signature: str, inputs: Arrays) -> list[int]:
        """The cost of each sentence, as tokens × beams. Refuses one that is over the limit."""
        if self._tokenizer is None:
            return self._estimated_costs(inputs)
        beams = 1 if signature == "greedy" else int(inputs.get("beam_size", DEFAULT_BEAM_SIZE))
        if not 1 <= beams <= MAX_BEAM_SIZE or inputs.get("length_penalty", 0) < 0:
            raise Refusal(f"beam_size must be 1 to {MAX_BEAM_SIZE}, and length_penalty at least 0")
        most = min(self.manifest.max_length, MAX_COST // beams)
        costs = []
        for row, text in enumerate(inputs["text"].flat):
            tokens = self._tokenizer.count(text.decode(errors="replace")) + 1
            if tokens > most:
                raise Refusal(
                    f"text[{row}] has {tokens:,} tokens, and a beam of {beams} takes {most:,}: "
                    "send its sentences one by one"
                )
            costs.append(tokens * beams)
        return costs

    def _estimated_costs(self, inputs: Arrays) -> list[int]:
        batches = [array for array in inputs.values() if array.ndim]
        if len({len(array) for array in batches}) > 1:
            raise Refusal("every list in the inputs must have the same length")
        generates = self.manifest.task in ("generate", "summarize")
        new_tokens = int(inputs.get("max_new_tokens", DEFAULT_NEW_TOKENS * generates))
        beams = int(inputs.get("beam_size", 1))
        texts = zip(*(array for array in batches if array.dtype == object), strict=True)
        costs = [(sum(map(len, row)) // _BYTES_PER_TOKEN + new_tokens) * beams for row in texts]
        if not costs or max(costs) > MAX_COST:
            raise Refusal(f"give 1 or more texts, each with at most {MAX_COST:,} tokens × beams")
        return [max(cost, 1) for cost in costs]

    def signature_definitions(self) -> dict[str, Any]:
        """The signatures, as the metadata route gives them."""
        return MessageToDict(
            self._definitions,
            always_print_fields_with_no_presence=True,
            preserving_proto_field_name=True,
        )


def _input(tensor: Any) -> Input:
    return Input(tf.as_dtype(tensor.dtype).name, batched=len(tensor.tensor_shape.dim) > 0)
