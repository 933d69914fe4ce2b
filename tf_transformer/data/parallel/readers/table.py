"""From rows of cells to pairs, with or without a header. Delimited text and spreadsheets use it."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from textwrap import shorten

from tf_transformer.data.formats.reading import Entry, Pair, Reading
from tf_transformer.data.formats.rows import SAMPLE_ROWS, Row, below_header, filled, width
from tf_transformer.data.parallel.readers.header import Header, find_header
from tf_transformer.data.parallel.readers.units import read_units
from tf_transformer.errors import InputError


def read_table(
    rows: Iterable[Row], reading: Reading, *, delimiter_is_text: bool = False
) -> Iterator[Pair]:
    """Yields the two columns that the header names, or else the first two.

    If sentences commonly hold the delimiter, a row with extra cells cannot be trusted.
    """
    rows = filled(rows, reading)
    sample = list(islice(rows, SAMPLE_ROWS))
    if not sample:
        return
    table = [cells for _, cells in sample]
    header = find_header(table, reading)
    if header is None and reading.hints.header:  # its headings name neither languages nor roles
        row = next((n for n, cells in enumerate(table) if sum(map(bool, cells)) >= 2), 0)
        header = Header(row, _columns_without_header(table[row:], reading))
    if header is None:
        columns = _columns_without_header(table, reading)
        yield from reading.usable(
            _unnamed_columns(chain(sample, rows), table, columns, delimiter_is_text, reading)
        )
        return
    last_needed = max(*header.columns, *header.language_columns or ())
    body = below_header(chain(sample, rows), header.row, last_needed, reading)
    yield from read_columns(body, header, reading)


def read_columns(rows: Iterable[Row], header: Header, reading: Reading) -> Iterator[Pair]:
    """Yields the pairs of rows that are as wide as their header needs."""
    source, target = header.columns
    if header.language_columns is None:
        reading.settle(*header.languages)
        return reading.usable((number, cells[source], cells[target]) for number, cells in rows)
    sides = list(zip(header.language_columns, header.columns, strict=True))
    units = (
        (
            number,
            {cells[label].strip(): cells[text] for label, text in sides if cells[label].strip()},
        )
        for number, cells in rows
    )
    return read_units(units, reading)


def _unnamed_columns(
    rows: Iterable[Row],
    sample: list[list[str]],
    columns: tuple[int, int],
    delimiter_is_text: bool,
    reading: Reading,
) -> Iterator[Entry]:
    source, target = columns
    whole = [cells for cells in sample if len(cells) > max(columns)]
    first = next((cells for cells in whole if cells[source] and cells[target]), whole[0])
    examples = [shorten(first[column], 200)[:30] for column in columns]
    reading.notes.append(
        f"{reading.name} has no header: column {source + 1} ({examples[0]!r}) is read as "
        f"{reading.source or 'the source'} and column {target + 1} ({examples[1]!r}) as "
        f"{reading.target or 'the target'}"
    )
    usual_width = Counter(map(len, whole)).most_common(1)[0][0]
    wider, first_wider = 0, 0
    for number, cells in below_header(rows, None, max(columns), reading):
        if width(cells) > usual_width:
            if delimiter_is_text:
                reading.skip("more columns than the other rows", number)
                continue
            wider, first_wider = wider + 1, first_wider or number
        yield number, cells[source], cells[target]
    if wider:
        reading.notes.append(
            f"{reading.name} has more columns than usual in {wider:,} of its rows, first on "
            f"{reading.unit} {first_wider}: check for a tab inside a sentence"
        )


def _columns_without_header(sample: list[list[str]], reading: Reading) -> tuple[int, int]:
    if given := reading.hints.column_numbers:
        columns = given
    else:  # a table need not begin in a sheet's first column
        widest = max(map(len, sample))
        used = (n for n in range(widest) if any("".join(row[n : n + 1]).strip() for row in sample))
        first = next(used)
        columns = first, next(used, first + 1)
    whole = [cells for cells in sample if len(cells) > max(columns)]
    if not whole:
        raise InputError(f"{reading.name} has no column {max(columns) + 1}: check the file")
    for column in () if given else columns:
        if all(width(row) > 2 and row[column].strip().isdecimal() for row in whole[1:] or whole):
            raise InputError(
                f"{reading.name} has no header that names languages, and column {column + 1} holds "
                "numbers: choose the source's and the target's column, as with --columns 2,3"
            )
    return columns
