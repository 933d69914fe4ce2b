"""What a search takes and gives."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import keras
from keras import ops

from tf_transformer.base import Tensor

Loop = TypeVar("Loop")


class State(NamedTuple):
    """What a model carries from step to step: two trees of tensors with rows on axis 0.

    Search drops the rows of finished inputs from both. Beam search also repeats and reorders
    `per_hypothesis`, keeping the beams of one input next to each other.

    >>> from keras import ops
    >>> from tf_transformer.search import State
    >>> State(per_input=(), per_hypothesis=ops.zeros((2, 8))).per_input
    ()
    """

    per_input: Any
    per_hypothesis: Any


class Hypotheses(NamedTuple):
    """A search's results, best first. Greedy search gives one for each input.

    >>> from keras import ops
    >>> from tf_transformer.search import Hypotheses
    >>> best = Hypotheses(ids=ops.array([[[7, 3, 0]]]), scores=ops.array([[-0.5]]))
    >>> ops.convert_to_numpy(best.ids)[0, 0].tolist()
    [7, 3, 0]
    """

    ids: Tensor  # (batch, beam, length): up to the end token, if it was reached, and then zeros
    scores: Tensor  # (batch, beam): log-probability / length penalty; -inf for an unfilled beam


Step = Callable[[Tensor, State], tuple[Tensor, State]]


class ControlFlow:
    """Python's `while` and `if`.

    `ops.while_loop` needs shapes that never change, but a cache grows and a batch shrinks.
    A subclass builds the same loop in a TensorFlow graph.
    """

    def repeat(
        self, condition: Callable[[Loop], Tensor], body: Callable[[Loop], Loop], loop: Loop
    ) -> Loop:
        while condition(loop):
            loop = body(loop)
        return loop

    def when(self, condition: Tensor, change: Callable[[Loop], Loop], value: Loop) -> Loop:
        return change(value) if condition else value

    def take_rows(self, tree: Any, rows: Tensor) -> Any:
        """Those rows of every tensor in a tree."""
        return keras.tree.map_structure(lambda tensor: ops.take(tensor, rows, axis=0), tree)


def require_at_least(least: int, **settings: Tensor) -> None:
    """Refuses a plain number that is too small. A tensor's value may not be known yet."""
    for name, value in settings.items():
        if isinstance(value, int | float) and not value >= least:
            raise ValueError(f"{name} must be at least {least}, not {value}")


def count_rows(state: State) -> Tensor:
    return ops.shape(keras.tree.flatten(state)[0])[0]


def true_rows(flags: Tensor) -> Tensor:
    return ops.cast(ops.nonzero(flags)[0], "int32")


def length_divisor(length: Tensor, length_penalty: Tensor) -> Tensor:
    """((5 + length) / 6)^α (Wu et al. 2016). Without it, short outputs always score best."""
    return ops.power((5.0 + ops.cast(length, "float32")) / 6.0, length_penalty)
