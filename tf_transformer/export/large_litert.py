"""Converts a large model without its matrices, and puts them into the finished LiteRT file.

The converter holds nine copies of the weights that it is given. So in the graph that it sees, each
matrix is filled with one number, which names it, and which the file then has as a FILL op.
"""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

import flatbuffers
import keras
import numpy as np
import tensorflow as tf
from ai_edge_litert import schema_py_generated as schema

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


def with_matrices(converted: bytes, weights: Sequence[Any]) -> Iterator[bytes] | None:
    """The parts of the whole file, or None if the converter has merged a matrix with something."""
    model = schema.ModelT.InitFromPackedBuf(converted)
    buffers: dict[tuple[int, bool], int] = {}  # by a weight's index, and whether it is transposed
    for graph in model.subgraphs:
        for op in list(graph.operators):
            if (index := _weight_in(op, graph, model, len(weights))) is None:
                continue
            tensor, shape = graph.tensors[op.outputs[0]], tuple(weights[index].shape)
            # LiteRT keeps a Dense kernel as (units, inputs), which a square one does not show.
            is_kernel = shape[0] == shape[1] and weights[index].name == "kernel"
            key = index, is_kernel or tuple(tensor.shape) != shape
            if key not in buffers:
                buffers[key] = len(model.buffers)
                model.buffers.append(schema.BufferT())
                model.buffers[-1].offset = model.buffers[-1].size = 4 * shape[0] * shape[1]
            tensor.buffer = buffers[key]
            graph.operators.remove(op)
        used = {index for op in graph.operators for index in op.inputs}
        for index, tensor in enumerate(graph.tensors):
            if tensor.type == schema.TensorType.INT64 and index not in used:
                tensor.buffer = 0  # a FILL's shape, whose alignment LiteRT would warn of
    if len({index for index, _ in buffers}) < sum(map(is_left_out, weights)):
        return None
    offset = len(_packed(model))  # which the values of the offsets do not change
    for number in buffers.values():
        model.buffers[number].offset = offset
        offset += _padded(model.buffers[number].size)
    matrices = (weights[n].numpy().T if turned else weights[n].numpy() for n, turned in buffers)
    parts = (each.tobytes().ljust(_padded(each.nbytes), b"\0") for each in matrices)
    return chain([_packed(model)], parts)


def _weight_in(op: Any, graph: Any, model: Any, count: int) -> int | None:
    """The index of the weight that an op stands for, if any."""
    if model.operatorCodes[op.opcodeIndex].builtinCode != schema.BuiltinOperator.FILL:
        return None
    value = graph.tensors[op.inputs[1]]
    data = model.buffers[value.buffer].data
    if value.type != schema.TensorType.FLOAT32 or data is None:
        return None
    index = np.frombuffer(bytes(data), "<f4")[0] - _FIRST_NAME
    return int(index) if 0 <= index < count else None


def _packed(model: Any) -> bytes:
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    data = bytes(builder.Output())
    return data.ljust(_padded(len(data)), b"\0")


def _padded(size: int) -> int:
    return -(-size // _ALIGNMENT) * _ALIGNMENT
