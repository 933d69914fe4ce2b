"""Forced decoding: how likely a model finds outputs that are given."""

from keras import ops

from tf_transformer.base import Tensor
from tf_transformer.search.greedy import follow
from tf_transformer.search.interface import ControlFlow, Hypotheses, State, Step


def forced_search(
    step: Step,
    state: State,
    ids: Tensor,
    *,
    start_id: Tensor,
    end_id: int,
    max_length: Tensor,
    control: ControlFlow | None = None,
) -> Hypotheses:
    """Follows `ids` `(batch, length)` up to each row's end token, and sums log-probabilities."""

    def given(logits: Tensor, rows: Tensor, length: Tensor) -> tuple[Tensor, Tensor]:
        tokens = ops.expand_dims(ops.take(ids[:, length - 1], rows), 1)  # (live, 1)
        return ops.take_along_axis(logits, tokens, axis=1), tokens

    return follow(given, step, state, start_id, end_id, max_length, 0.0, control)
