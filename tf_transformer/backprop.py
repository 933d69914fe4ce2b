"""Backpropagation through reversible layers, which keeps no activations (Gomez et al. 2017).

`keras.ops` cannot take a gradient, so this part of Reformer is written for TensorFlow.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple


class Sublayer(NamedTuple):
    """The f of a step (a, b) → (b, a + f(b)), which a = (a + f(b)) − f(b) undoes."""

    # From the input, to what must not change when f runs again on a copy with rounding errors.
    decide: Callable[[Any], Any]
    run: Callable[[Any, Any, int], Any]  # from a chunk of the input, the decisions and its number
    chunks: int = 1  # more than one, if f works on each position alone


def cut(x: Any, length: Any, chunks: int) -> list[Any]:
    """`(batch, length, width)` as this many runs of positions."""
    size = (length + chunks - 1) // chunks
    return [x] if chunks == 1 else [x[:, n * size : (n + 1) * size] for n in range(chunks)]


def reversibly(sublayers: Sequence[Sublayer], a: Any, b: Any) -> tuple[Any, Any]:
    """The two streams after all steps. The gradient rebuilds each step's inputs from them."""
    import tensorflow as tf

    length = a.shape[1] or tf.shape(a)[1]

    def after(earlier: list[Any], x: Any) -> Any:
        # Or the graph would run ahead, and hold many chunks' and layers' activations at once.
        with tf.control_dependencies(earlier):
            return tf.nest.map_structure(lambda t: t if t is None else tf.identity(t), x)

    @tf.custom_gradient
    def forward(a: Any, b: Any) -> Any:
        decisions = []
        for decide, run, chunks in sublayers:
            decisions.append(decide(b))
            updates: list[Any] = []
            for number, chunk in enumerate(cut(b, length, chunks)):
                updates.append(run(after(updates[-1:], chunk), decisions[-1], number))
            a, b = b, tf.stop_gradient(a + tf.concat(updates, 1))
        outputs = (a, b)

        def backward(for_a: Any, for_b: Any, variables: Sequence[Any] = ()) -> Any:
            (a, b), done = outputs, [for_a, for_b]
            totals: list[list[Any]] = [[] for _ in variables]
            for (_, run, chunks), decided in zip(sublayers[::-1], decisions[::-1], strict=True):
                updates, for_inputs = [], []
                pieces = zip(cut(a, length, chunks), cut(for_b, length, chunks), strict=True)
                for number, (chunk, upstream) in enumerate(pieces):
                    with tf.GradientTape() as tape:
                        tape.watch(chunk := after(done, chunk))
                        # Masks follow from the decisions alone, so those must wait as well.
                        updates.append(run(chunk, after(done, decided), number))
                    found = tape.gradient(updates[-1], [chunk, *variables], upstream)
                    found = [each if each is None else tf.convert_to_tensor(each) for each in found]
                    for total, gradient in zip(totals, found[1:], strict=True):
                        total[:] = total if gradient is None else [sum(total, gradient)]
                    for_inputs.append(found[0])
                    done = [each for each in found if each is not None]
                a, b = b - tf.concat(updates, 1), a
                for_a, for_b = for_b, for_a + tf.concat(for_inputs, 1)
            for_weights = [total[0] if total else None for total in totals]
            return ([for_a, for_b], for_weights) if variables else [for_a, for_b]

        return outputs, backward

    return forward(a, b)
