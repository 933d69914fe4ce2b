"""Runs a task's signatures, from a SavedModel or from a live Keras model.

`Predictor` is a front to this. TensorFlow is imported when it is first needed.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from tf_transformer.errors import InputError
from tf_transformer.export.manifest import Manifest
from tf_transformer.process import claim_tensorflow

if TYPE_CHECKING:
    from tf_transformer.export.bundle import Bundle

Row = dict[str, Any]
_CHARACTERS_AT_ONCE, _ROWS_AT_ONCE = 6000, 64


class Runner:
    """A model with its signatures. A subclass says where they come from."""

    manifest: Manifest

    @property
    def tokenizer(self) -> Any:
        return self.bundle.tokenizer

    @property
    def signatures(self) -> Mapping[str, Any]:
        raise NotImplementedError

    @property
    def bundle(self) -> Bundle:
        raise NotImplementedError

    def call(self, signature: str, **inputs: Any) -> dict[str, list[Any]]:
        return call_signature(self.signatures[signature], **inputs)

    def run(self, signature: str, rows: Sequence[Row], **settings: Any) -> list[Row]:
        """The outputs for each row of inputs, from batches of bounded size."""
        results: list[Row] = [{} for _ in rows]
        for batch in _batches(rows, _ROWS_AT_ONCE // max(1, settings.get("beam_size", 1))):
            inputs = {name: [rows[index][name] for index in batch] for name in rows[0]}
            for name, values in self.call(signature, **inputs, **settings).items():
                for index, value in zip(batch, values, strict=True):
                    results[index][name] = value
        return results


class SavedRunner(Runner):
    """Runs a SavedModel. Each of its parts loads when it is first needed."""

    def __init__(self, folder: Path, translates: bool | None = None) -> None:
        self.folder, self.manifest = folder, Manifest.read(folder, translates)

    @cached_property
    def tokenizer(self) -> Any:
        from tf_transformer.export.loading import read_tokenizers

        return read_tokenizers(self.folder, self.manifest)[0]

    @property
    def signatures(self) -> Mapping[str, Any]:
        return self._graph.signatures

    @cached_property
    def _graph(self) -> Any:
        from tf_transformer.export.loading import load_graph

        return load_graph(self.folder)

    @cached_property
    def bundle(self) -> Bundle:
        from tf_transformer.export.saved_model import read_bundle

        return read_bundle(self.folder)


def call_signature(function: Any, **inputs: Any) -> dict[str, list[Any]]:
    """One call of a signature, from Python values to Python values."""
    import tensorflow as tf

    from tf_transformer.export.loading import refusal_in

    claim_tensorflow()
    try:
        outputs = function(**{name: tf.constant(value) for name, value in inputs.items()})
    except tf.errors.InvalidArgumentError as error:
        if reason := refusal_in(error):
            raise InputError(reason) from None
        raise
    return {name: plain(outputs[name].numpy()) for name in sorted(outputs)}


def _batches(rows: Sequence[Row], most: int) -> Iterator[list[int]]:
    """The rows' indices, in batches of like lengths and bounded size."""
    lengths = [sum(len(value) for value in row.values() if isinstance(value, str)) for row in rows]
    order = sorted(range(len(rows)), key=lambda index: -lengths[index])
    first = 0
    while first < len(order):
        count = max(1, min(most, _CHARACTERS_AT_ONCE // (lengths[order[first]] + 1)))
        yield order[first : first + count]
        first += count


def padded(rows: Sequence[Sequence[int]]) -> np.ndarray:
    """Rows of ids as one matrix."""
    width = max(map(len, rows))
    return np.array([[*row, *[0] * (width - len(row))] for row in rows], "int32")


def plain(array: np.ndarray) -> list[Any]:
    """An output as Python values."""
    if array.dtype == object:
        return np.frompyfunc(lambda text: text.decode(errors="replace"), 1, 1)(array).tolist()
    return (array.astype(float).round(6) if array.dtype.kind == "f" else array).tolist()
