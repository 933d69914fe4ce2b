"""Splits tab-separated lines into cells.

Quotation marks are text in some files and a spreadsheet's wrapping in others. The csv module must
be told which, and on a quote that never closes it swallows the lines that follow.
"""

import re
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import islice

from tf_transformer.data.formats.table import Row

MOST_LINES_IN_A_CELL = 50
_OPENED = re.compile(r'"(?:[^"]++|"")*+')
_WRAPPED = re.compile(rf'{_OPENED.pattern}"(?=\t|\Z)')
_CELL = re.compile(rf"{_WRAPPED.pattern}|[^\t]*")


def has_wrapped_cells(lines: Iterable[str]) -> bool:
    """Whether quotes around a whole cell are a spreadsheet's, judged by the whole file."""
    wrapped = doubled = bare = 0
    for _, cells in _rows_with_wrapping(lines):
        for cell in cells:
            if '"' not in cell:
                continue
            if _WRAPPED.fullmatch(cell):
                wrapped += 1
                doubled += '""' in cell[1:-1]
            else:
                bare += 1
    # A spreadsheet leaves no quote bare, but someone may have added rows by hand.
    return wrapped > bare if doubled else wrapped > 10 * bare


def split_rows(lines: Iterable[str], wrapped: bool) -> Iterator[Row]:
    """Yields the rows. If `wrapped`, a cell in quotes loses them and may hold tabs or lines."""
    if not wrapped:
        yield from enumerate((line.split("\t") for line in lines), 1)
        return
    for number, cells in _rows_with_wrapping(lines):
        yield number, [_unwrap(cell) for cell in cells]


def _unwrap(cell: str) -> str:
    return cell[1:-1].replace('""', '"') if _WRAPPED.fullmatch(cell) else cell


def _rows_with_wrapping(lines: Iterable[str]) -> Iterator[Row]:
    lines = iter(lines)
    ahead = deque(islice(lines, MOST_LINES_IN_A_CELL))
    width = max((line.count("\t") + 1 for line in ahead), default=0)
    number = 1
    while ahead:
        cells, line_count = _next_row(ahead, width)
        yield number, cells
        number += line_count
        for _ in range(line_count):
            ahead.popleft()
        ahead.extend(islice(lines, line_count))


def _next_row(ahead: deque[str], width: int) -> tuple[list[str], int]:
    """The cells of the row that begins at `ahead[0]`, and how many lines it takes."""
    if '"' not in ahead[0]:
        return ahead[0].split("\t"), 1
    cells = on_first_line = _cells(ahead[0])
    if len(cells) == 1 and "\t" in ahead[0]:
        # One stray quote in each column, not one cell with a tab in it.
        return ahead[0].split("\t"), 1
    line_count = 1
    while _OPENED.fullmatch(cells[-1]):
        if line_count == len(ahead):
            return on_first_line, 1
        continued, *later = _cells(f"{cells[-1]}\n{ahead[line_count]}")
        cells = [*cells[:-1], continued, *later]
        line_count += 1
        closes = _WRAPPED.fullmatch(continued)
        goes_on = _OPENED.fullmatch(continued) and not later
        if not (closes or goes_on) or "\t" in continued or len(cells) > width:
            return on_first_line, 1
    return cells, line_count


def _cells(text: str) -> list[str]:
    cells = []
    position = 0
    while position <= len(text) and (cell := _CELL.match(text, position)):
        cells.append(cell[0])
        position = cell.end() + 1
    return cells
