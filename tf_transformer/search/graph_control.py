"""Loops, branches and checks as ops of a TensorFlow graph."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from tf_transformer.search.interface import ControlFlow, Loop


class GraphControlFlow(ControlFlow):
    """The searches' `while` and `if` as graph ops, with shapes that may change."""

    def repeat(
        self, condition: Callable[[Loop], Any], body: Callable[[Loop], Loop], loop: Loop
    ) -> Loop:
        invariants = tf.nest.map_structure(shape_invariant, loop)
        return tf.while_loop(condition, lambda loop: (body(loop),), (loop,), (invariants,))[0]

    def when(self, condition: Any, change: Callable[[Loop], Loop], value: Loop) -> Loop:
        return tf.cond(condition, lambda: change(value), lambda: value)

    def take_rows(self, tree: Any, rows: Any) -> Any:
        # One op for each tensor, where `ops.take` spends five more on negative indices.
        return tf.nest.map_structure(lambda tensor: tf.gather(tensor, rows), tree)


def shape_invariant(tensor: tf.Tensor) -> tf.TensorShape:
    if tensor.shape.rank == 4:  # a cache, whose heads the layers need to know
        return tf.TensorShape([None, tensor.shape[1], None, tensor.shape[3]])
    return tf.TensorShape([None] * tensor.shape.rank)


def checked(value: tf.Tensor, condition: tf.Tensor, message: str) -> tf.Tensor:
    """`value`, which cannot be used unless `condition` holds."""
    with tf.control_dependencies([tf.raw_ops.Assert(condition=condition, data=[message])]):
        return tf.identity(value)
