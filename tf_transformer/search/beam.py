"""Beam search: the few likeliest beginnings, kept side by side."""

from math import inf
from typing import NamedTuple

from keras import ops

from tf_transformer.base import Tensor
from tf_transformer.search.control import current_control_flow
from tf_transformer.search.interface import (
    ControlFlow,
    Hypotheses,
    Ranking,
    State,
    Step,
    count_rows,
    require_at_least,
    top,
)


class _LiveBeams(NamedTuple):
    """The inputs that are still being searched. Each starts with one beam."""

    rows: Tensor  # (live,): their indices in the batch
    limit: Tensor  # (live,)
    tokens: Tensor  # (live, beams): each beam's last token
    ids: Tensor  # (live, beams, longest limit)
    log_prob: Tensor  # (live, beams)
    finished: Hypotheses  # (live, beam_size, ...): the best outputs so far
    per_input: Tensor


class _BeamLoop(NamedTuple):
    length: Tensor
    live: _LiveBeams
    per_hypothesis: Tensor
    going: Tensor  # (live,)
    results: Hypotheses  # for the whole batch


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
    _ranking: Ranking | None = None,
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
    longest, ranking = ops.max(limit, initial=1), _ranking or Ranking()

    def advance(loop: _BeamLoop) -> _BeamLoop:
        live, length = loop.live, loop.length + 1
        state = State(live.per_input, loop.per_hypothesis)
        logits, state = step(ops.reshape(live.tokens, (-1,)), state)  # (live × beams, vocabulary)

        log_prob, parents, tokens = _best_extensions(
            logits, live.log_prob, beam_size, flow, ranking
        )
        this_step = ops.cast(ops.equal(ops.arange(longest, dtype="int32"), loop.length), "int32")
        ids = flow.pick(live.ids, parents) + ops.expand_dims(tokens, 2) * this_step
        at_limit = length >= live.limit
        ends = ops.logical_or(ops.equal(tokens, end_id), ops.expand_dims(at_limit, 1))

        # An ending counts only if it would have earned a place in the beam.
        divisor = ranking.divisor(length, length_penalty)
        scores = ops.where(ends, log_prob / divisor, -inf)[:, :beam_size]
        finished = _merge(live.finished, ids[:, :beam_size], scores, flow)

        log_prob, kept = top(ops.where(ends, -inf, log_prob), beam_size)  # (live, beams)
        leader = log_prob[:, 0]
        at_best = leader / ranking.divisor(live.limit, length_penalty)
        going = ranking.goes_on(leader / divisor, at_best, finished.scores, alternatives)

        num_live, num_beams = ops.shape(live.tokens)
        first_beams = ops.expand_dims(ops.arange(num_live, dtype="int32") * num_beams, 1)
        tokens, ids, parents = (flow.pick(each, kept) for each in (tokens, ids, parents))
        live = _LiveBeams(live.rows, live.limit, tokens, ids, log_prob, finished, state.per_input)
        parents = ops.reshape(first_beams + parents, (-1,))
        return _BeamLoop(
            length, live, flow.take_rows(state.per_hypothesis, parents), going, loop.results
        )

    def retire(loop: _BeamLoop) -> _BeamLoop:
        results = flow.put_rows(loop.results, loop.live.rows, loop.live.finished)
        num_live, num_beams = ops.shape(loop.live.tokens)
        beams = ops.reshape(ops.arange(num_live * num_beams), (num_live, num_beams))
        live, beams, going = flow.take_rows(
            (loop.live, beams, loop.going), flow.true_rows(loop.going)
        )
        per_hypothesis = flow.take_rows(loop.per_hypothesis, ops.reshape(beams, (-1,)))
        return _BeamLoop(loop.length, live, per_hypothesis, going, results)

    nothing_yet = Hypotheses(
        ops.zeros((batch, beam_size, longest), "int32"),
        ops.zeros((batch, beam_size), "float32") - inf,
    )
    live = _LiveBeams(
        rows=ops.arange(batch, dtype="int32"),
        limit=limit,
        tokens=ops.expand_dims(ops.zeros_like(limit) + start_id, 1),
        ids=ops.zeros((batch, 1, longest), "int32"),
        log_prob=ops.zeros((batch, 1), "float32"),
        finished=nothing_yet,
        per_input=state.per_input,
    )
    going = ops.ones((batch,), "bool")
    loop = _BeamLoop(ops.array(0, "int32"), live, state.per_hypothesis, going, nothing_yet)
    loop = flow.search(advance, retire, loop)
    return Hypotheses(loop.results.ids[:, :, : loop.length], loop.results.scores)


def _best_extensions(
    logits: Tensor, log_prob: Tensor, beam_size: Tensor, flow: ControlFlow, ranking: Ranking
) -> tuple[Tensor, ...]:
    """Each input's likeliest next steps: log-probability, beam and token, `(live, 2 × beams)`.

    Each beam can end in one way only, so twice the beam size leaves enough that go on.
    """
    num_live = ops.shape(log_prob)[0]
    # Narrowing each beam first keeps the additions off the whole vocabulary.
    logits = ops.cast(logits, "float32")
    best, tokens = flow.best_tokens(logits, beam_size + 1)
    best = best - ranking.log_total(logits)  # (live × beams, beam_size + 1)
    totals = ops.reshape(log_prob, (-1, 1)) + best
    log_prob, chosen = top(ops.reshape(totals, (num_live, -1)), 2 * beam_size)
    parents = chosen // ops.shape(tokens)[1]
    return log_prob, parents, flow.pick(ops.reshape(tokens, (num_live, -1)), chosen)


def _merge(finished: Hypotheses, ids: Tensor, scores: Tensor, flow: ControlFlow) -> Hypotheses:
    """The best of the old outputs and the new."""
    beam_size = ops.shape(finished.scores)[1]
    scores, chosen = top(ops.concatenate([finished.scores, scores], axis=1), beam_size)
    return Hypotheses(flow.pick(ops.concatenate([finished.ids, ids], axis=1), chosen), scores)
