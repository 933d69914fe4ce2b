"""A table's rows and records, and which of them can be used."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

from tf_transformer.data.formats.reading import Reading

Row = tuple[int, list[str]]  # the number of its first line, and its cells
Record = tuple[int, dict[str, Any]]  # its line or row, and its fields
Table = Sequence[Sequence[str]]

SAMPLE_ROWS = 200  # that show a file's layout
MOST_TITLE_ROWS = 20


def filled(rows: Iterable[Row], reading: Reading) -> Iterator[Row]:
    """The rows that have any text."""
    for number, cells in rows:
        if any(map(str.strip, cells)):
            yield number, cells
        else:
            reading.skip("empty line", number)


def below_header(
    rows: Iterable[Row], header_row: int | None, last_needed: int, reading: Reading
) -> Iterator[Row]:
    """The rows that fit the table's columns. `header_row` is the header's index, if it has one."""
    rows, headings = iter(rows), None
    if header_row is not None:
        for number, _ in islice(rows, header_row):
            reading.skip("above the header", number)
        _, headings = next(rows)
    for number, cells in rows:
        if cells == headings:
            reading.skip("repeated header", number)
        elif len(cells) <= last_needed:
            reading.skip("too few columns", number)
        elif headings and width(cells) > len(headings):
            # A delimiter inside a sentence has moved the cells after it.
            reading.skip("more columns than the header", number)
        else:
            yield number, cells


def width(cells: Sequence[str]) -> int:
    """The number of cells, not counting empty ones at the end."""
    count = len(cells)
    while count and not cells[count - 1].strip():
        count -= 1
    return count
