"""Greedy search takes the likeliest next token. Forced decoding takes the given one."""

from collections.abc import Callable
from typing import NamedTuple

from keras import ops

from tf_transformer.base import Tensor
from tf_transformer.search.control import current_control_flow
from tf_transformer.search.interface import (
    ControlFlow,
    Hypotheses,
    State,
    Step,
    count_rows,
    length_divisor,
    log_total,
    require_at_least,
)

# From logits (live, vocabulary), the rows' indices in the batch and the step's number,
# to the chosen tokens' logits and ids, each (live, 1).
Choose = Callable[[Tensor, Tensor, Tensor], tuple[Tensor, Tensor]]


class _Live(NamedTuple):
    """The inputs that are still being decoded."""

    rows: Tensor  # (live,): their indices in the batch
    tokens: Tensor  # (live,): their last tokens
    ids: Tensor  # (live, longest limit)
    log_prob: Tensor  # (live,)
    limit: Tensor  # (live,)
    state: State


class _Loop(NamedTuple):
    length: Tensor
    live: _Live
    going: Tensor  # (live,)
    results: Hypotheses  # for the whole batch


def greedy_search(
    step: Step,
    state: State,
    *,
    start_id: Tensor,
    end_id: int,
    max_length: Tensor,
    length_penalty: Tensor = 1.0,
    control: ControlFlow | None = None,
) -> Hypotheses:
    """Decodes by always taking the likeliest token. Finished rows cost nothing more.

    Like the other searches, it also runs inside a `tf.function`, but not under `jit_compile`.

    Args:
        step: `(tokens, state) → (logits, state)`, such as `Transformer.step`.
        state: The first state, such as `Transformer.start(source_ids)`.
        start_id: The token that the first step reads: one id, or one per input.
        end_id: The token that ends an output.
        max_length: The most tokens to generate, end token included: one number, or one per input.
        length_penalty: α in the score, log-probability / ((5 + length) / 6)^α.
        control: Private.

    >>> from keras import ops
    >>> from tf_transformer.search import State, greedy_search
    >>> def count_up(tokens, state):
    ...     return ops.one_hot(tokens + 1, 6), state
    >>> found = greedy_search(count_up, State((), ops.zeros(1)), start_id=1, end_id=4, max_length=5)
    >>> ops.convert_to_numpy(found.ids).tolist()
    [[[2, 3, 4]]]
    """

    flow = control or current_control_flow()

    def likeliest(logits: Tensor, rows: Tensor, length: Tensor) -> tuple[Tensor, Tensor]:
        return flow.best_tokens(logits, 1)

    return follow(likeliest, step, state, start_id, end_id, max_length, length_penalty, flow)


def follow(
    choose: Choose,
    step: Step,
    state: State,
    start_id: Tensor,
    end_id: int,
    max_length: Tensor,
    length_penalty: Tensor,
    control: ControlFlow | None,
) -> Hypotheses:
    """Decodes one output for each input, from the tokens that `choose` picks."""
    require_at_least(1, max_length=max_length)
    require_at_least(0, length_penalty=length_penalty)
    batch, flow = count_rows(state), control or current_control_flow()
    limit = ops.zeros((batch,), "int32") + ops.cast(max_length, "int32")
    steps = ops.arange(ops.max(limit, initial=1), dtype="int32")

    def advance(loop: _Loop) -> _Loop:
        live, length = loop.live, loop.length + 1
        logits, state = step(live.tokens, live.state)  # (live, vocabulary)
        logits = ops.cast(logits, "float32")
        chosen, tokens = choose(logits, live.rows, length)
        log_prob, tokens = chosen - log_total(logits), ops.cast(tokens, "int32")
        ids = live.ids + tokens * ops.cast(ops.equal(steps, loop.length), "int32")
        tokens, log_prob = ops.squeeze(tokens, 1), live.log_prob + ops.squeeze(log_prob, 1)
        going = ops.logical_and(ops.not_equal(tokens, end_id), length < live.limit)
        live = _Live(live.rows, tokens, ids, log_prob, live.limit, state)
        return _Loop(length, live, going, loop.results)

    def retire(loop: _Loop) -> _Loop:
        scores = loop.live.log_prob / length_divisor(loop.length, length_penalty)
        results = flow.put_rows(loop.results, loop.live.rows, Hypotheses(loop.live.ids, scores))
        live, going = flow.take_rows((loop.live, loop.going), flow.true_rows(loop.going))
        return _Loop(loop.length, live, going, results)

    empty = Hypotheses(ops.zeros((batch, ops.size(steps)), "int32"), ops.zeros((batch,), "float32"))
    starts = ops.zeros_like(limit) + start_id
    live = _Live(ops.arange(batch, dtype="int32"), starts, *empty, limit, state)
    loop = _Loop(ops.array(0, "int32"), live, ops.ones((batch,), "bool"), empty)
    loop = flow.search(advance, retire, loop)
    ids, scores = loop.results
    return Hypotheses(ops.expand_dims(ids[:, : loop.length], 1), ops.expand_dims(scores, 1))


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
