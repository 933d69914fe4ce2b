"""The searches' loops and branches as ops of a TensorFlow graph."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from tf_transformer.search.interface import ControlFlow, Loop


class GraphControlFlow(ControlFlow):
    """`while` and `if` for any step function. Tracing finds which sizes of its state change."""

    def repeat(
        self, condition: Callable[[Loop], Any], body: Callable[[Loop], Loop], loop: Loop
    ) -> Loop:
        loop = tf.nest.map_structure(tf.convert_to_tensor, loop)
        shapes = self.shape_invariants(body, loop)
        return tf.while_loop(condition, lambda loop: (body(loop),), (loop,), (shapes,))[0]

    def when(self, condition: Any, change: Callable[[Loop], Loop], value: Loop) -> Loop:
        return tf.cond(condition, lambda: change(value), lambda: value)

    def take_rows(self, tree: Any, rows: Any) -> Any:
        # One op for each tensor, where `ops.take` spends five more on negative indices.
        return tf.nest.map_structure(lambda tensor: tf.gather(tensor, rows), tree)

    def shape_invariants(self, body: Callable[[Loop], Loop], loop: Loop) -> Any:
        """The shapes that hold in every turn, with None for a size that changes."""

        def loosened(spec: tf.TensorSpec, tensor: tf.Tensor) -> tf.TensorSpec:
            return tf.TensorSpec(
                spec.shape.most_specific_compatible_shape(tensor.shape), spec.dtype
            )

        specs, earlier = tf.nest.map_structure(_any_rows, loop), None
        while specs != earlier:
            turn = tf.function(body, autograph=False).get_concrete_function(specs)
            specs, earlier = tf.nest.map_structure(loosened, specs, turn.structured_outputs), specs
        return tf.nest.map_structure(lambda spec: spec.shape, specs)


class ExportControlFlow(GraphControlFlow):
    """For the package's own models, which need no tracing to tell their shapes."""

    def shape_invariants(self, body: Callable[[Loop], Loop], loop: Loop) -> Any:
        return tf.nest.map_structure(shape_invariant, loop)


def shape_invariant(tensor: tf.Tensor) -> tf.TensorShape:
    if tensor.shape.rank == 4:  # a KV cache, whose heads the layers need to know
        return tf.TensorShape([None, tensor.shape[1], None, tensor.shape[3]])
    return tf.TensorShape([None] * tensor.shape.rank)


def is_tracing() -> bool:
    """Whether this is inside a `tf.function`."""
    return not tf.executing_eagerly()


def _any_rows(tensor: tf.Tensor) -> tf.TensorSpec:
    return tf.TensorSpec([None, *tensor.shape[1:]][: tensor.shape.rank], tensor.dtype)
