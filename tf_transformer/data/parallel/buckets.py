"""Plans the few shapes of batches that waste the least on padding, by length or by packing."""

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


_PAIRS_IN_A_ROW = 3  # of the mean length, at least: narrower rows are hard to fill
_WIDTH_THAT_DOUBLES_COST = 160  # attention scores every token of a row, of its own pair or not
_ROW_WIDTHS_TRIED, _WIDTH_STEP = 40, 4


def plan_packing(lengths: np.ndarray, count: int, batch_tokens: int, max_width: int) -> Buckets:
    """Full rows of at most `count` shapes, for pairs whose `lengths` are `(pairs, 2)`.

    One shape is enough, unless a few long pairs would make every row wide.
    """
    means = lengths.mean(axis=0)
    shape_of_pair = _group_by_size(lengths, count)
    widths, rows, pairs, sizes = [], [], [], []
    for shape in np.unique(shape_of_pair):
        members = np.random.default_rng(0).permutation(np.flatnonzero(shape_of_pair == shape))
        own = lengths[members]
        totals = own.sum(axis=0)
        # The sides are as wide as their shares of the tokens, so that both fill up together.
        wanted = totals * (np.maximum(own.max(axis=0), _PAIRS_IN_A_ROW * means) / totals).max()
        widths.append(np.minimum(_WIDTH_STEP * np.ceil(wanted.round() / _WIDTH_STEP), max_width))
        order, in_row = fill_rows(own, widths[-1])
        pairs.append(members[order])
        sizes.append(in_row)
        enough = min(batch_tokens * len(in_row) / totals[1], 2 * batch_tokens / widths[-1].max())
        rows.append(np.clip(round(enough), 1, len(in_row)))
    of_row = np.repeat(np.arange(len(sizes)), list(map(len, sizes)))
    packing = np.concatenate(pairs), np.concatenate([[0], *sizes]).cumsum()
    return Buckets(np.array(widths, int), np.array(rows), of_row, packing)


def _group_by_size(lengths: np.ndarray, count: int) -> np.ndarray:
    """Each pair's shape, numbered from the narrowest."""
    means = lengths.mean(axis=0)
    sizes = (lengths / means).max(axis=1).clip(_PAIRS_IN_A_ROW)  # in pairs of the mean length
    limits = np.geomspace(_PAIRS_IN_A_ROW, sizes.max(), _ROW_WIDTHS_TRIED)
    level = np.searchsorted(limits[:-1], sizes)
    tokens = np.bincount(level, lengths.sum(axis=1), _ROW_WIDTHS_TRIED)

    def cost(chosen: list[int]) -> float:
        fitting = np.sort(chosen)[np.searchsorted(np.sort(chosen), range(_ROW_WIDTHS_TRIED))]
        return float(tokens @ (1 + limits[fitting] * means.mean() / _WIDTH_THAT_DOUBLES_COST))

    chosen = [_ROW_WIDTHS_TRIED - 1]
    while len(chosen) < count:
        best = min(([*chosen, other] for other in range(_ROW_WIDTHS_TRIED)), key=cost)
        if cost(best) > (1 - count**-2) * cost(chosen):  # a run that may compile more is longer
            break
        chosen = best
    return np.searchsorted(np.sort(chosen), level)


def fill_rows(lengths: np.ndarray, widths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The pairs row after row, and how many each row has.

    It works on the histogram of the lengths (Krell et al. 2021), so a larger corpus takes little
    longer: it finds lengths that fill a row, and makes as many such rows as there are pairs for.
    """
    keys = lengths[:, 0].astype("int64") * (lengths.max() + 1) + lengths[:, 1]
    order = np.argsort(keys, kind="stable")
    _, starts, left = np.unique(keys[order], return_index=True, return_counts=True)
    sources, targets = lengths[order[starts]].T  # of each cell of the histogram
    pairs, sizes = [], []
    while left.any():
        room, cells, spare = widths, [], left.copy()
        while len(fit := np.flatnonzero((spare > 0) & (sources <= room[0]) & (targets <= room[1]))):
            filled = np.minimum(sources[fit] / room[0], targets[fit] / room[1])
            cells.append(cell := fit[filled.argmax()])
            spare[cell] -= 1
            room = room - [sources[cell], targets[cell]]
        repeats = (left[cells] // (left - spare)[cells]).min()
        columns = []
        for cell in cells:
            left[cell] -= repeats
            columns.append(order[starts[cell] + left[cell] :][:repeats])
        pairs.append(np.stack(columns, axis=1).ravel())
        sizes.append(np.full(repeats, len(cells)))
    return np.concatenate(pairs), np.concatenate(sizes)
