"""Writes a translator for LiteRT, TensorFlow's small runtime (once TensorFlow Lite)."""

import contextlib
import io
from pathlib import Path
from typing import Any

import tensorflow as tf
from tensorflow.lite.python.convert_phase import ConverterError

from tf_transformer.errors import InputError
from tf_transformer.export.bundle import Bundle
from tf_transformer.export.checksums import write_checksums
from tf_transformer.export.manifest import LITERT_FILE
from tf_transformer.export.saved_model import without_tensorflow_notes, write_description
from tf_transformer.files import new_folder
from tf_transformer.quiet import without_native_logs

MOST_WEIGHTS = 500_000_000  # a file may have 2 GB


def is_convertible(bundle: Bundle, most_weights: int = MOST_WEIGHTS) -> bool:
    """Whether the model computes in float32, and is small enough."""
    return bundle.model.compute_dtype == "float32" and bundle.model.count_params() <= most_weights


def convert(bundle: Bundle, signatures: list[Any], quantization: str = "float32") -> bytes:
    """The contents of a `.tflite` file. Its signatures share one copy of the weights."""
    owner = tf.Module()
    owner.weights = [weight.value for weight in bundle.model.weights]
    with without_native_logs(), without_tensorflow_notes():
        converter = tf.lite.TFLiteConverter.from_concrete_functions(signatures, owner)
        converter.canonicalizing_inf_as_min_max_float = False  # beam search looks for -inf
        if quantization == "int8":
            converter.optimizations = [tf.lite.Optimize.DEFAULT]
        try:
            with contextlib.redirect_stdout(io.StringIO()):
                return converter.convert()
        except ConverterError as error:
            raise InputError("LiteRT lacks an op of this model: export a SavedModel") from error


def write_litert(bundle: Bundle, signatures: list[Any], folder: Path, quantization: str) -> None:
    """Writes the whole of `folder`, or nothing."""
    with new_folder(folder) as scratch:
        (scratch / LITERT_FILE).write_bytes(convert(bundle, signatures, quantization))
        write_description(bundle, scratch)
        write_checksums(scratch)
