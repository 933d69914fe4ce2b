"""Matmuls that round their inputs to bfloat16 and sum in float32, as TF32 does on a GPU.

On a CPU with AVX-512 BF16 they take about half the time. All else stays float32. XLA has a fast
kernel only for a left factor that is not transposed, so the gradient is written out here.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from tf_transformer.internals import xla_ops

_LEAST_WIDTH = 16  # smaller matrices gain nothing
_is_on = ContextVar("bfloat16_matmuls", default=False)


def cpu_has_bfloat16() -> bool:
    info = Path("/proc/cpuinfo")
    return info.exists() and "avx512_bf16" in info.read_text()


@contextmanager
def bfloat16_matmuls() -> Iterator[None]:
    """Turns them on in the layers and in Muon. XLA must compile the ops that are made inside."""
    before = _is_on.set(True)
    try:
        yield
    finally:
        _is_on.reset(before)


def is_on_for(rows: int, columns: int) -> bool:
    return _is_on.get() and min(rows, columns) >= _LEAST_WIDTH


def product(a: Any, b: Any, transpose_b: bool = False) -> Any:
    """`a @ b` in float32, for two matrices or two stacks of them. It has no gradient."""
    import tensorflow as tf
    from tensorflow.compiler.xla.xla_data_pb2 import DotDimensionNumbers

    last = len(a.shape) - 1
    axes = DotDimensionNumbers(
        lhs_contracting_dimensions=[last],
        rhs_contracting_dimensions=[last if transpose_b else last - 1],
        lhs_batch_dimensions=range(last - 1),
        rhs_batch_dimensions=range(last - 1),
    )
    a, b = tf.cast(a, tf.bfloat16), tf.cast(b, tf.bfloat16)
    return xla_ops().dot_general(a, b, axes, preferred_element_type=tf.float32, use_v2=True)


def project(x: Any, matrix: Any, transpose: bool = False) -> Any:
    """`x @ matrix` with its gradient: `(batch, length, width)` to `(batch × length, units)`."""
    import tensorflow as tf

    @tf.custom_gradient
    def forward(x: Any, matrix: Any) -> Any:
        width = x.shape[-1]

        def backward(upstream: Any) -> Any:
            # XLA would fold a transpose of two axes into the matmul, but it keeps one of three.
            columns = tf.transpose(tf.cast(x, tf.bfloat16), (2, 0, 1))
            for_matrix = product(tf.reshape(columns, (width, -1)), upstream)  # (width, units)
            if transpose:  # or XLA would multiply the transposes, and find no kernel for that
                for_matrix = tf.transpose(xla_ops().optimization_barrier(for_matrix)[0])
            return tf.reshape(product(upstream, matrix, not transpose), tf.shape(x)), for_matrix

        return product(tf.reshape(x, (-1, width)), matrix, transpose), backward

    return forward(x, tf.convert_to_tensor(matrix))
