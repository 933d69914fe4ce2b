"""The searches' loops as ops of a TensorFlow graph."""

from collections.abc import Callable
from math import inf
from typing import Any

import tensorflow as tf
from keras import ops

from tf_transformer.search.interface import Change, ControlFlow, top

_GROUP_SIZES = (64, 80, 50)  # one that divides the vocabulary spares a padded copy of the logits


class GraphControlFlow(ControlFlow):
    """`while` for any step function. Tracing finds which sizes of its state change."""

    def search(self, advance: Change, retire: Change, loop: Any) -> Any:
        def turn(loop: Any) -> Any:
            loop = advance(loop)
            return tf.cond(tf.reduce_all(loop.going), lambda: loop, lambda: retire(loop))

        return self.repeat(lambda loop: tf.size(loop.going) > 0, turn, loop)

    def repeat(self, condition: Callable[[Any], tf.Tensor], body: Change, loop: Any) -> Any:
        loop = tf.nest.map_structure(tf.convert_to_tensor, loop)
        shapes = self.shape_invariants(body, loop)
        return tf.while_loop(condition, lambda loop: (body(loop),), (loop,), (shapes,))[0]

    def take_rows(self, tree: Any, rows: Any) -> Any:
        # One op for each tensor, where `ops.take` spends five more on negative indices.
        return tf.nest.map_structure(lambda tensor: tf.gather(tensor, rows), tree)

    def best_tokens(self, logits: tf.Tensor, count: Any) -> tuple[tf.Tensor, tf.Tensor]:
        """Looks only in the groups with the highest maxima, which is far quicker than top-k."""
        size = logits.shape[1]
        if size is None:
            return top(logits, count)
        width = min(_GROUP_SIZES, key=lambda width: size % width > 0)
        if size % width:
            logits = tf.pad(logits, [[0, 0], [0, -size % width]], constant_values=-inf)
        groups = tf.reshape(logits, (-1, logits.shape[1] // width, width))
        _, chosen = top(tf.reduce_max(groups, axis=2), count)  # (rows, count)
        best, columns = top(
            tf.reshape(self.pick(groups, chosen), (-1, ops.shape(chosen)[1] * width)), count
        )
        tokens = self.pick(chosen, columns // width) * width + columns % width
        return best, tf.minimum(tokens, size - 1)  # padding comes last, and is -inf

    def pick(self, candidates: Any, chosen: Any) -> Any:
        return tf.gather(candidates, chosen, batch_dims=1)

    def true_rows(self, flags: Any) -> Any:
        return tf.cast(tf.reshape(tf.where(flags), [-1]), tf.int32)  # LiteRT lacks Keras's way

    def shape_invariants(self, body: Change, loop: Any) -> Any:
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

    def shape_invariants(self, body: Change, loop: Any) -> Any:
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
