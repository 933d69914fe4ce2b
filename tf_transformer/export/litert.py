"""Writes a translator for LiteRT, TensorFlow's small runtime (once TensorFlow Lite)."""

import contextlib
import io
from collections.abc import Callable, Iterable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import tensorflow as tf

from tf_transformer.errors import InputError
from tf_transformer.export.bundle import Bundle
from tf_transformer.export.checksums import write_checksums
from tf_transformer.export.large_litert import is_left_out, with_matrices, without_matrices
from tf_transformer.export.manifest import LITERT_FILE
from tf_transformer.export.saved_model import without_tensorflow_notes, write_description
from tf_transformer.files import new_folder
from tf_transformer.internals import converter_error, unfold_uniform_constants
from tf_transformer.quiet import without_native_logs

MOST_WEIGHTS = 500_000_000  # a file may have 2 GB
LARGE_WEIGHTS = 20_000_000
Signatures = Callable[..., list[Any]]  # `litert_signatures`


def is_convertible(bundle: Bundle, most_weights: int = MOST_WEIGHTS) -> bool:
    """Whether the model computes in float32, and is small enough."""
    return bundle.model.compute_dtype == "float32" and bundle.model.count_params() <= most_weights


def convert(
    bundle: Bundle, signatures: Signatures, quantization: str = "float32"
) -> Iterable[bytes]:
    """The parts of a `.tflite` file. Its signatures share one copy of the weights."""
    weights = bundle.model.weights
    if quantization == "float32" and bundle.model.count_params() > LARGE_WEIGHTS:
        small = [weight for weight in weights if not is_left_out(weight)]
        graph = _converted(signatures(bundle, without_matrices), small, unfold=True)
        if parts := with_matrices(graph, weights):
            return parts
    return [_converted(signatures(bundle), weights, quantization)]


def _converted(
    signatures: list[Any], weights: list[Any], quantization: str = "float32", unfold: bool = False
) -> bytes:
    owner = tf.Module()
    owner.weights = [weight.value for weight in weights]
    with without_native_logs(), without_tensorflow_notes(), TemporaryDirectory() as folder:
        tf.saved_model.save(owner, folder, {each.graph.name: each for each in signatures})
        converter = tf.lite.TFLiteConverter.from_saved_model(folder)
        converter.canonicalizing_inf_as_min_max_float = False  # beam search looks for -inf
        converter.exclude_conversion_metadata = True
        if unfold:
            unfold_uniform_constants(converter)
        if quantization == "int8":
            converter.optimizations = [tf.lite.Optimize.DEFAULT]
        try:
            with contextlib.redirect_stdout(io.StringIO()):
                return converter.convert()
        except converter_error() as error:
            raise InputError("LiteRT lacks an op of this model: export a SavedModel") from error


def write_litert(bundle: Bundle, signatures: Signatures, folder: Path, quantization: str) -> None:
    """Writes the whole of `folder`, or nothing."""
    with new_folder(folder) as scratch:
        with (scratch / LITERT_FILE).open("wb") as file:
            file.writelines(convert(bundle, signatures, quantization))
        write_description(bundle, scratch)
        write_checksums(scratch)
