"""Sampling: each token is drawn, with a temperature, top-k and top-p (Holtzman et al. 2020)."""

from keras import ops

from tf_transformer.base import Tensor
from tf_transformer.search.greedy import follow
from tf_transformer.search.interface import (
    ControlFlow,
    Hypotheses,
    State,
    Step,
    count_rows,
    require_at_least,
)


def sample_search(
    step: Step,
    state: State,
    *,
    start_id: Tensor,
    end_id: int,
    max_length: Tensor,
    temperature: Tensor = 1.0,
    top_k: Tensor = 0,
    top_p: Tensor = 1.0,
    seed: Tensor = 0,
    control: ControlFlow | None = None,
) -> Hypotheses:
    """Draws one output for each input. Its score is its log-probability under the model.

    Args:
        temperature: The logits are divided by it. 0 is greedy search.
        top_k: Keeps only so many of the likeliest tokens. 0 keeps all.
        top_p: Of those, keeps the fewest whose probabilities add up to this share.
        seed: One for each input, or one number, to which each input's index is added. An output
            depends on its own seed only, not on the rest of the batch.
        The others are those of `greedy_search`.

    >>> from keras import ops
    >>> from tf_transformer.search import State, sample_search
    >>> def one_or_two(tokens, state):
    ...     return ops.array([[-99.0, 0, 0, -99]]), state
    >>> state = State((), ops.zeros(1))
    >>> found = sample_search(one_or_two, state, start_id=0, end_id=3, max_length=20)
    >>> set(ops.convert_to_numpy(found.ids)[0, 0].tolist())
    {1, 2}
    """
    require_at_least(0, temperature=temperature, top_k=top_k, top_p=top_p)
    seeds = ops.cast(seed, "int32")
    if not len(seeds.shape):
        seeds = seeds + ops.arange(count_rows(state), dtype="int32")

    def draw(logits: Tensor, rows: Tensor, length: Tensor) -> tuple[Tensor, Tensor]:
        size = ops.shape(logits)[1]
        count = ops.where(temperature > 0, ops.where(top_k > 0, ops.minimum(top_k, size), size), 1)
        logits, tokens = ops.top_k(logits, count)  # likeliest first
        weights = ops.exp((logits - logits[:, :1]) / ops.maximum(temperature, 1e-6))
        running = ops.cumsum(weights, axis=1)
        last_kept = _first_to_reach(running, running[:, -1:] * ops.minimum(top_p, 1.0))
        chance = ops.expand_dims(_uniform(ops.take(seeds, rows, axis=0), length), 1)
        chosen = _first_to_reach(running, chance * ops.take_along_axis(running, last_kept, 1))
        return ops.take_along_axis(logits, chosen, 1), ops.take_along_axis(tokens, chosen, 1)

    return follow(draw, step, state, start_id, end_id, max_length, 0.0, control)


def _first_to_reach(running: Tensor, mark: Tensor) -> Tensor:
    return ops.sum(ops.cast(running[:, :-1] < mark, "int32"), axis=1, keepdims=True)


def _uniform(seeds: Tensor, length: Tensor) -> Tensor:
    """A number in [0, 1) for each row, from a hash: no random op takes a seed for each row."""
    bits = seeds
    for addend in (0x3C6EF372, length, 0x1B873593):
        bits = (bits + addend) * 0x2C1B3C6D  # the products wrap around, which mixes the bits
        bits = ops.bitwise_xor(bits, ops.right_shift(bits, 15) % 2**17) * 0x297A2D39
    return ops.cast(ops.right_shift(bits, 8) % 2**24, "float32") / 2**24
