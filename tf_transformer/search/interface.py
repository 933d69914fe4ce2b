"""What a search takes and gives."""

from collections.abc import Callable
from math import inf
from typing import Any, NamedTuple

import keras
from keras import ops

from tf_transformer.base import Tensor

Change = Callable[[Any], Any]  # of the variables of a loop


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


class Ranking:
    """How beam search scores its beams, and when it stops. A published model has its own way."""

    def log_total(self, logits: Tensor) -> Tensor:
        return log_total(logits)

    def divisor(self, length: Tensor, length_penalty: Tensor) -> Tensor:
        return length_divisor(length, length_penalty)

    def goes_on(
        self, now: Tensor, at_best: Tensor, finished: Tensor, alternatives: Tensor
    ) -> Tensor:
        """From each input's leading score, now and at the limit, and its outputs' scores."""
        has_room = ops.logical_or(finished[:, -1] == -inf, now > finished[:, 0])
        return ops.logical_and(at_best > finished[:, alternatives], has_room)


class ControlFlow:
    """A search's loop in Python, and the few ops that a graph does best in its own way.

    `ops.while_loop` needs shapes that never change, but a cache grows and a batch shrinks.
    A subclass builds the same loop in a TensorFlow graph.
    """

    def search(self, advance: Change, retire: Change, loop: Any) -> Any:
        """Advances all inputs, and retires those whose flag in `loop.going` has become False."""
        while ops.size(loop.going):
            loop = advance(loop)
            if not ops.all(loop.going):
                loop = retire(loop)
        return loop

    def take_rows(self, tree: Any, rows: Tensor) -> Any:
        """Those rows of every tensor in a tree."""
        return keras.tree.map_structure(lambda tensor: ops.take(tensor, rows, axis=0), tree)

    def put_rows(self, results: Hypotheses, rows: Tensor, new: Hypotheses) -> Hypotheses:
        """`results` with `new` in those rows. LiteRT's own scatter would turn -inf into NaN."""
        count = ops.shape(results.scores)[0]
        # Not `ops.size`: TensorFlow's optimiser keeps the value that it has in a loop's first turn.
        old_rows, new_rows = (ops.arange(n, dtype="int32") for n in (count, ops.shape(rows)[0]))
        chosen = ops.scatter_update(old_rows, ops.expand_dims(rows, 1), count + new_rows)
        both = (ops.concatenate(list(pair)) for pair in zip(results, new, strict=True))
        return self.take_rows(Hypotheses(*both), chosen)

    def best_tokens(self, logits: Tensor, count: Tensor) -> tuple[Tensor, Tensor]:
        return top(logits, count)

    def pick(self, candidates: Tensor, chosen: Tensor) -> Tensor:
        """From `(rows, candidates, ...)`, each row's `chosen` ones: `(rows, chosen, ...)`."""
        rows, count, *rest = ops.shape(candidates)
        firsts = ops.expand_dims(ops.arange(rows, dtype="int32") * count, 1)
        return ops.take(ops.reshape(candidates, (-1, *rest)), firsts + chosen, axis=0)

    def true_rows(self, flags: Tensor) -> Tensor:
        return ops.cast(ops.nonzero(flags)[0], "int32")


def require_at_least(least: int, **settings: Tensor) -> None:
    """Refuses a plain number that is too small. A tensor's value may not be known yet."""
    for name, value in settings.items():
        if isinstance(value, int | float) and not value >= least:
            raise ValueError(f"{name} must be at least {least}, not {value}")


def count_rows(state: State) -> Tensor:
    return ops.shape(keras.tree.flatten(state)[0])[0]


def top(scores: Tensor, count: Tensor) -> tuple[Tensor, Tensor]:
    """The highest scores of each row, and their columns. A short row gives all it has."""
    # LiteRT plans its memory anew in every step if it cannot tell the count beforehand.
    if not (isinstance(count, int) and count <= (scores.shape[1] or 1)):
        count = ops.minimum(count, ops.shape(scores)[1])
    scores, columns = ops.top_k(scores, count)
    return scores, ops.cast(columns, "int32")


def log_total(logits: Tensor) -> Tensor:
    """What log-softmax takes from each row, `(rows, 1)`. Only the chosen tokens need that done."""
    highest = ops.max(logits, axis=1, keepdims=True)
    return highest + ops.log(ops.sum(ops.exp(logits - highest), axis=1, keepdims=True))


def length_divisor(length: Tensor, length_penalty: Tensor) -> Tensor:
    """((5 + length) / 6)^α (Wu et al. 2016). Without it, short outputs always score best."""
    return ops.power((5.0 + ops.cast(length, "float32")) / 6.0, length_penalty)
