"""Chooses the few batch shapes that waste the least on padding. XLA compiles each shape once."""

from typing import NamedTuple

import numpy as np

# A target token also passes through cross-attention and the output layer.
_TARGET_COST = 2.5
_WIDTHS_TRIED = 40


class Buckets(NamedTuple):
    """Batch shapes, and the one that each row goes into. Without `packing`, row n is pair n."""

    widths: np.ndarray  # (buckets, 2): source and target tokens in a row
    rows: np.ndarray  # (buckets,)
    of_row: np.ndarray  # (the corpus's rows,)
    packing: tuple[np.ndarray, np.ndarray] | None = None  # the pairs, and where each row starts

    def pairs_in(self, row: int) -> np.ndarray:
        if self.packing is None:
            return np.array([row])
        pairs, starts = self.packing
        return pairs[starts[row] : starts[row + 1]]

    @property
    def batches_per_epoch(self) -> float:
        """How many batches hold as many pairs as the corpus does."""
        return float(np.sum(1 / self.rows[self.of_row]))


def plan_buckets(lengths: np.ndarray, count: int, batch_tokens: int) -> Buckets:
    """At most `count` shapes for pairs whose (source, target) `lengths` are `(pairs, 2)`.

    A batch holds about `batch_tokens` real target tokens. Padded, it stays near twice that.
    """
    grids = [_candidate_widths(side) for side in lengths.T]
    rounded = np.stack(
        [grid[np.searchsorted(grid, side)] for grid, side in zip(grids, lengths.T, strict=True)], 1
    )
    cells, cell_of_pair, sizes = np.unique(rounded, axis=0, return_inverse=True, return_counts=True)
    shapes = np.stack(np.meshgrid(*grids), -1).reshape(-1, 2)  # the last one fits every pair
    fits = (shapes[:, None] >= cells[None]).all(-1)
    costs = np.where(fits, (shapes @ [1, _TARGET_COST])[:, None], np.inf)  # (shapes, cells)

    def best_addition(others: list[int]) -> int:
        return int((np.minimum(costs, costs[others].min(0)) @ sizes).argmin())

    chosen = [len(shapes) - 1]
    for _ in range(count - 1):
        chosen.append(best_addition(chosen))
    for index in [*range(1, count)] * 3:  # an early choice may no longer be the best
        chosen[index] = best_addition(chosen[:index] + chosen[index + 1 :])

    shape_of_pair = np.array(chosen)[costs[chosen].argmin(0)][cell_of_pair.ravel()]
    used, of_row, pairs = np.unique(shape_of_pair, return_inverse=True, return_counts=True)
    widths = shapes[used]
    mean_target = np.bincount(of_row, lengths[:, 1]) / pairs
    rows = np.minimum(batch_tokens / mean_target, 2 * batch_tokens / widths.max(1))
    # XLA sums over rows in windows of 32, and is far slower at a window that is not full.
    rows = np.where(rows > 32, 32 * np.round(rows / 32), rows)
    return Buckets(widths, rows.clip(1, pairs).astype(int), of_row)


def _candidate_widths(lengths: np.ndarray) -> np.ndarray:
    widths = np.geomspace(lengths.min(), lengths.max(), _WIDTHS_TRIED).round().astype(int)
    return np.unique(widths)
