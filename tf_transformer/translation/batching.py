"""How many sentences are decoded together. Sources of like lengths share a batch, longest first."""

from collections.abc import Iterator, Sequence

from tf_transformer.translation.arrays import NUMPY, Array, Arrays

# The most hypotheses and source tokens in a batch. More would not stay in the CPU's cache.
LITERT_LIMITS, GRAPH_LIMITS = (36, 2048), (256, 4096)


def batch_size(ops: Arrays, longest: Array, beam_size: Array, limits: tuple[int, int]) -> Array:
    """How many sources fit a batch whose first has `longest` tokens."""
    hypotheses, tokens = limits
    fitting = tokens // longest
    rows = ops.where(fitting < hypotheses, fitting, hypotheses)
    rows //= ops.where(beam_size < 2, 2, beam_size)
    return ops.where(rows < 1, 1, rows)


def batches(lengths: Sequence[int], beam_size: int, workers: int = 1) -> Iterator[list[int]]:
    """The indices in each batch, for Python. Each worker gets at least one batch."""
    order = sorted(range(len(lengths)), key=lambda index: -lengths[index])
    share, start = -(-len(order) // workers), 0
    while start < len(order):
        size = min(share, int(batch_size(NUMPY, lengths[order[start]], beam_size, LITERT_LIMITS)))
        yield order[start : start + size]
        start += size
