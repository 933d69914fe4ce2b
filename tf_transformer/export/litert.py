"""Writes a translator for LiteRT, TensorFlow's small runtime (once TensorFlow Lite)."""

import contextlib
import io
from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import copy
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import flatbuffers
import keras
import numpy as np
import tensorflow as tf
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter

from tf_transformer.errors import InputError
from tf_transformer.export.bundle import Bundle
from tf_transformer.export.interpreters import in_int8
from tf_transformer.export.manifest import LITERT_FILE, write_checksums
from tf_transformer.export.saved_model import write_description
from tf_transformer.files import new_folder
from tf_transformer.internals import converter_error, unfold_uniform_constants
from tf_transformer.process import without_native_logs, without_tensorflow_notes
from tf_transformer.text.subwords import END_ID, PAD_ID

MOST_WEIGHTS = 500_000_000  # a file may have 2 GB
LARGE_WEIGHTS = 20_000_000
ROUGH_LOGITS = "rough_logits"  # the name of a matmul with the tied table that may run in int8
Signatures = Callable[..., list[Any]]  # `litert_signatures`


def is_convertible(bundle: Bundle, most_weights: int = MOST_WEIGHTS) -> bool:
    """Whether the model computes in float32, and is small enough."""
    model = bundle.keras_model
    return model.compute_dtype == "float32" and model.count_params() <= most_weights


def convert(
    bundle: Bundle, signatures: Signatures, quantization: str = "float32"
) -> Iterable[bytes]:
    """The parts of a `.tflite` file. Its signatures share one copy of the weights."""
    weights = bundle.model.weights
    if bundle.manifest.architecture is None:
        return [_checked(signatures(bundle), weights, quantization)]
    if quantization == "int8":
        return [_converted(signatures(bundle), weights, quantization)]
    table = bundle.model.target_embedding.embeddings
    if bundle.model.count_params() > LARGE_WEIGHTS:
        small = [weight for weight in weights if not is_left_out(weight)]
        graph = _converted(signatures(bundle, without_matrices), small, unfold=True)
        key_dim = bundle.model.decoder.blocks[0].self_attention.key_dim
        if parts := with_matrices(_with_int8(graph, table), weights, factors=(1.0, key_dim**-0.5)):
            return parts
    return [_with_int8(_converted(signatures(bundle), weights), table)]


def _with_int8(converted: bytes, table: Any) -> bytes:
    """Gives the `ROUGH_LOGITS` an int8 copy of the table. The converter quantises all or none."""
    if ROUGH_LOGITS.encode() not in converted:
        return converted
    model, (values, scales) = schema.ModelT.InitFromPackedBuf(converted), in_int8(table.numpy())
    tensor = schema.TensorT(values.shape, schema.TensorType.INT8, len(model.buffers), "int8_table")
    tensor.quantization = schema.QuantizationParametersT(
        scale=scales, zeroPoint=np.zeros(len(scales), "int64")
    )
    model.buffers.append(schema.BufferT(values.view("uint8").ravel()))
    for graph in model.subgraphs:
        for op in graph.operators:
            is_matmul = _code(op, model) == schema.BuiltinOperator.FULLY_CONNECTED
            if is_matmul and ROUGH_LOGITS.encode() in graph.tensors[op.outputs[0]].name:
                op.inputs = [op.inputs[0], len(graph.tensors), op.inputs[2]]
                op.builtinOptions.asymmetricQuantizeInputs = True
                graph.tensors.append(tensor)
    return _packed(model)


def _checked(signatures: list[Any], weights: list[Any], quantization: str) -> bytes:
    """Converts a user's own design, whose ops LiteRT may compute differently, and tries it."""
    content, beam = _converted(signatures, weights, quantization), signatures[1]
    inputs = {
        "source_ids": np.array([[4, 5, END_ID], [5, END_ID, PAD_ID]], "int32"),
        "length_penalty": np.array(1, "float32"),
        **dict.fromkeys(("beam_size", "count"), np.array(2, "int32")),
    }
    expected = beam(**{name: tf.constant(value) for name, value in inputs.items()})["scores"]
    with without_native_logs(), contextlib.suppress(RuntimeError, ValueError):
        found = Interpreter(model_content=content).get_signature_runner("beam")(**inputs)["scores"]
        if quantization == "int8" or np.allclose(found, expected, rtol=0.01, atol=0.01):
            return content
    raise InputError("LiteRT does not compute this model as TensorFlow does: export a SavedModel")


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


# Converts a large model without its matrices, and puts them into the finished LiteRT file. The
# converter holds nine copies of the weights that it is given. So in the graph that it sees, each
# matrix is filled with one number, which names it, and which the file then has as a FILL op.

_LEAST_ELEMENTS = 1 << 16  # the converter writes a smaller constant out
_FIRST_NAME, _ALIGNMENT = 12_345.0, 64


def is_left_out(weight: Any) -> bool:
    is_large = len(weight.shape) == 2 and np.prod(weight.shape) >= _LEAST_ELEMENTS
    return is_large and weight.name in ("kernel", "embeddings")


def without_matrices(model: keras.Model) -> keras.StatelessScope:
    """A scope for tracing, in which each matrix is filled with its name."""
    values = [
        tf.constant(_FIRST_NAME + index, shape=weight.shape)
        if is_left_out(weight)
        else tf.identity(weight.value)
        for index, weight in enumerate(model.weights)
    ]
    return keras.StatelessScope(list(zip(model.weights, values, strict=True)))


def with_matrices(
    converted: bytes, weights: Sequence[Any], factors: Sequence[float]
) -> Iterator[bytes] | None:
    """The parts of the whole file, or None if the converter has merged a matrix with something.

    It may have multiplied a matrix by one of `factors`: it folds attention's scale into a kernel.
    """
    model = schema.ModelT.InitFromPackedBuf(converted)
    # By a weight's index, its factor, and whether it is transposed.
    buffers: dict[tuple[int, float, bool], int] = {}
    for graph in model.subgraphs:
        for op in list(graph.operators):
            if (found := _weight_in(op, graph, model, len(weights), factors)) is None:
                continue
            index, factor = found
            tensor, shape = graph.tensors[op.outputs[0]], tuple(weights[index].shape)
            # LiteRT keeps a Dense kernel as (units, inputs), which a square one does not show.
            is_kernel = shape[0] == shape[1] and weights[index].name == "kernel"
            key = index, factor, is_kernel or tuple(tensor.shape) != shape
            if key not in buffers:
                buffers[key] = len(model.buffers)
                model.buffers.append(schema.BufferT())
                model.buffers[-1].offset = model.buffers[-1].size = 4 * shape[0] * shape[1]
            tensor.buffer = buffers[key]
            graph.operators.remove(op)
    if len({index for index, *_ in buffers}) < sum(map(is_left_out, weights)):
        return None
    if _has_merged_matrix(model, weights):
        return None
    offset = len(_packed(model))  # which the values of the offsets do not change
    for number in buffers.values():
        model.buffers[number].offset = offset
        offset += _padded(model.buffers[number].size)
    matrices = (
        np.float32(factor) * (weights[n].numpy().T if turned else weights[n].numpy())
        for n, factor, turned in buffers
    )
    parts = (each.tobytes().ljust(_padded(each.nbytes), b"\0") for each in matrices)
    return chain([_packed(model)], parts)


def _weight_in(
    op: Any, graph: Any, model: Any, count: int, factors: Sequence[float]
) -> tuple[int, float] | None:
    """The index and the factor of the weight that an op stands for, if any."""
    if _code(op, model) != schema.BuiltinOperator.FILL:
        return None
    value = graph.tensors[op.inputs[1]]
    data = model.buffers[value.buffer].data
    if value.type != schema.TensorType.FLOAT32 or data is None:
        return None
    for factor in factors:
        index = round(float(np.frombuffer(bytes(data), "<f4")[0]) / factor - _FIRST_NAME, 2)
        if index in range(count):
            return int(index), factor
    return None


def _has_merged_matrix(model: Any, weights: Sequence[Any]) -> bool:
    """Whether a filled or a constant matrix is left, which was then made from a matrix's name."""
    shapes = {tuple(sorted(weight.shape)) for weight in weights if is_left_out(weight)}
    products = schema.BuiltinOperator.FULLY_CONNECTED, schema.BuiltinOperator.BATCH_MATMUL
    for graph in model.subgraphs:
        for op in graph.operators:
            if _code(op, model) == schema.BuiltinOperator.FILL:
                tensor = graph.tensors[op.outputs[0]]
            elif _code(op, model) in products:
                tensor = graph.tensors[op.inputs[1]]
                is_int8 = tensor.type == schema.TensorType.INT8
                if is_int8 or model.buffers[tensor.buffer].data is None:
                    continue
            else:
                continue
            if tensor.shape is not None and tuple(sorted(tensor.shape)) in shapes:
                return True
    return False


def _code(op: Any, model: Any) -> int:
    return model.operatorCodes[op.opcodeIndex].builtinCode


class _AlignedBuffer(schema.BufferT):
    """The schema's own class does not align its data as the converter does."""

    def Pack(self, builder: flatbuffers.Builder) -> int:
        if self.data is not None:
            builder.Prep(16, len(self.data))
        return super().Pack(builder)


def _packed(model: Any) -> bytes:
    model, builder = copy(model), flatbuffers.Builder()
    model.buffers = [_AlignedBuffer(each.data, each.offset, each.size) for each in model.buffers]
    builder.Finish(model.Pack(builder), b"TFL3")
    data = bytes(builder.Output())
    return data.ljust(_padded(len(data)), b"\0")


def _padded(size: int) -> int:
    return -(-size // _ALIGNMENT) * _ALIGNMENT
