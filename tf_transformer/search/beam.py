"""Beam search: the few likeliest beginnings, kept side by side."""

from math import inf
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
    require_at_least,
    true_rows,
)


class _Live(NamedTuple):
    """The inputs that are still being searched. Each starts with one beam."""

    rows: Tensor  # (live,): their indices in the batch
    limit: Tensor  # (live,)
    tokens: Tensor  # (live, beams): each beam's last token
    ids: Tensor  # (live, beams, longest limit)
    log_prob: Tensor  # (live, beams)
    per_input: Tensor


class _Loop(NamedTuple):
    length: Tensor
    live: _Live
    per_hypothesis: Tensor
    finished: Hypotheses  # for the whole batch


def beam_search(
    step: Step,
    state: State,
    *,
    start_id: Tensor,
    end_id: int,
    max_length: Tensor,
    beam_size: Tensor = 4,
    length_penalty: Tensor = 1.0,
    alternatives: Tensor = 0,
    control: ControlFlow | None = None,
) -> Hypotheses:
    """Returns the `beam_size` best outputs found. The other arguments are `greedy_search`'s.

    An input is done once no live beam can beat its best output, or once it has `beam_size`
    outputs and no live beam is ahead of the best. `length_penalty` must not be negative.
    Stopping that early can leave one output only. With `alternatives`, which must be under
    `beam_size`, the search goes on for that many runners-up. The best stays the same.

    Here 1 is the likelier first token, but 2 leads to the likelier whole:

    >>> from keras import ops
    >>> from tf_transformer.search import State, beam_search
    >>> chances = [[0, 0.6, 0.4, 0], [0, 0.3, 0.3, 0.4], [0, 0, 0, 1], [0, 0, 0, 1]]
    >>> table = ops.log(ops.array(chances))
    >>> def step(tokens, state):
    ...     return ops.take(table, tokens, axis=0), state
    >>> state = State((), ops.zeros(1))
    >>> found = beam_search(step, state, start_id=0, end_id=3, max_length=2, beam_size=2)
    >>> ops.convert_to_numpy(found.ids).tolist()
    [[[2, 3], [1, 3]]]
    """
    require_at_least(1, max_length=max_length, beam_size=beam_size)
    require_at_least(0, length_penalty=length_penalty, alternatives=alternatives)
    if isinstance(beam_size, int) and isinstance(alternatives, int):
        require_at_least(alternatives + 1, beam_size=beam_size)
    batch, flow = count_rows(state), control or current_control_flow()
    limit = ops.zeros((batch,), "int32") + ops.cast(max_length, "int32")
    longest = ops.max(limit, initial=1)

    def advance(loop: _Loop) -> _Loop:
        live, length = loop.live, loop.length + 1
        state = State(live.per_input, loop.per_hypothesis)
        logits, state = step(ops.reshape(live.tokens, (-1,)), state)  # (live × beams, vocabulary)

        # Each beam can end in one way only, so twice the beam size leaves enough that go on.
        log_prob, parents, tokens = _best_extensions(logits, live.log_prob, 2 * beam_size)
        this_step = ops.cast(ops.equal(ops.arange(longest, dtype="int32"), loop.length), "int32")
        ids = _pick(live.ids, parents) + ops.expand_dims(tokens, 2) * this_step
        at_limit = length >= live.limit
        ends = ops.logical_or(ops.equal(tokens, end_id), ops.expand_dims(at_limit, 1))

        # An ending counts only if it would have earned a place in the beam.
        divisor = length_divisor(length, length_penalty)
        scores = ops.where(ends, log_prob / divisor, -inf)[:, :beam_size]
        finished = _merge(flow.take_rows(loop.finished, live.rows), ids[:, :beam_size], scores)
        indices = ops.expand_dims(live.rows, 1)
        all_finished = Hypotheses(
            ops.scatter_update(loop.finished.ids, indices, finished.ids),
            ops.scatter_update(loop.finished.scores, indices, finished.scores),
        )

        log_prob, kept = _top(ops.where(ends, -inf, log_prob), beam_size)  # (live, beams)
        leader, best, worst = log_prob[:, 0], finished.scores[:, 0], finished.scores[:, -1]
        to_beat = finished.scores[:, alternatives]
        can_win = leader / length_divisor(live.limit, length_penalty) > to_beat
        going = ops.logical_and(can_win, ops.logical_or(worst == -inf, leader / divisor > best))

        num_live, num_beams = ops.shape(live.tokens)
        first_beams = ops.expand_dims(ops.arange(num_live, dtype="int32") * num_beams, 1)
        parents = first_beams + _pick(parents, kept)
        live = _Live(
            live.rows, live.limit, _pick(tokens, kept), _pick(ids, kept), log_prob, state.per_input
        )
        live, parents = flow.when(
            ops.logical_not(ops.all(going)),
            lambda tree: flow.take_rows(tree, true_rows(going)),
            (live, parents),
        )
        per_hypothesis = flow.take_rows(state.per_hypothesis, ops.reshape(parents, (-1,)))
        return _Loop(length, live, per_hypothesis, all_finished)

    live = _Live(
        rows=ops.arange(batch, dtype="int32"),
        limit=limit,
        tokens=ops.expand_dims(ops.zeros_like(limit) + start_id, 1),
        ids=ops.zeros((batch, 1, longest), "int32"),
        log_prob=ops.zeros((batch, 1), "float32"),
        per_input=state.per_input,
    )
    nothing_yet = Hypotheses(
        ops.zeros((batch, beam_size, longest), "int32"),
        ops.zeros((batch, beam_size), "float32") - inf,
    )
    loop = _Loop(ops.array(0, "int32"), live, state.per_hypothesis, nothing_yet)
    loop = flow.repeat(lambda loop: ops.size(loop.live.rows) > 0, advance, loop)
    return Hypotheses(loop.finished.ids[:, :, : loop.length], loop.finished.scores)


def _best_extensions(logits: Tensor, log_prob: Tensor, count: Tensor) -> tuple[Tensor, ...]:
    """Each input's likeliest next steps: log-probability, beam and token, each `(live, count)`."""
    num_live = ops.shape(log_prob)[0]
    # Narrowing each beam first keeps the additions off the whole vocabulary.
    next_log_prob, tokens = _top(ops.log_softmax(ops.cast(logits, "float32")), count)
    totals = ops.reshape(log_prob, (-1, 1)) + next_log_prob  # (live × beams, count)
    log_prob, chosen = _top(ops.reshape(totals, (num_live, -1)), count)
    parents = chosen // ops.shape(tokens)[1]
    return log_prob, parents, _pick(ops.reshape(tokens, (num_live, -1)), chosen)


def _merge(finished: Hypotheses, ids: Tensor, scores: Tensor) -> Hypotheses:
    """The best of the old outputs and the new."""
    beam_size = ops.shape(finished.scores)[1]
    scores, chosen = _top(ops.concatenate([finished.scores, scores], axis=1), beam_size)
    return Hypotheses(_pick(ops.concatenate([finished.ids, ids], axis=1), chosen), scores)


def _top(scores: Tensor, count: Tensor) -> tuple[Tensor, Tensor]:
    """The highest scores of each row, and their columns. A short row gives all it has."""
    scores, columns = ops.top_k(scores, ops.minimum(count, ops.shape(scores)[1]))
    return scores, ops.cast(columns, "int32")


def _pick(candidates: Tensor, chosen: Tensor) -> Tensor:
    """From `(live, candidates, ...)`, each input's `chosen` ones: `(live, chosen, ...)`."""
    num_live, num_candidates, *rest = ops.shape(candidates)
    firsts = ops.expand_dims(ops.arange(num_live, dtype="int32") * num_candidates, 1)
    return ops.take(ops.reshape(candidates, (-1, *rest)), firsts + chosen, axis=0)
