"""Reads the pairs of tables: TSV, CSV, JSON, Parquet and Excel, with or without a header."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import chain, islice
from textwrap import shorten
from typing import Any

from tf_transformer.data.formats.delimited import delimited_rows, find_delimiter
from tf_transformer.data.formats.files import CorpusFile
from tf_transformer.data.formats.json_files import json_records
from tf_transformer.data.formats.reading import (
    SAMPLE_ROWS,
    Entry,
    Pair,
    Reading,
    Record,
    Row,
    Table,
    below_header,
    filled,
    width,
)
from tf_transformer.data.languages import canonical, is_known_language
from tf_transformer.data.parallel.readers.catalogues import read_units
from tf_transformer.data.parallel.readers.header import Header, find_header
from tf_transformer.errors import InputError

# From rows of cells to pairs, with or without a header. Delimited text and spreadsheets use it.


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


def read_delimited(file: CorpusFile, reading: Reading) -> Iterator[Pair]:
    """Yields the pairs of a table in plain text."""
    delimiter, table = find_delimiter(file, reading, lambda table: _has_header(table, reading))
    known = reading.decoding()
    if not all(known.languages):  # a header in ASCII can name them, and so the code page
        known = replace(known, languages=_languages(table, reading) or known.languages)
    rows = delimited_rows(file, delimiter, known, reading)
    return read_table(rows, reading, delimiter_is_text=delimiter != "\t")


def _has_header(table: Table, reading: Reading) -> bool:
    # With column numbers, --header makes any first row one, whichever way it is split.
    unforced = replace(reading, hints=replace(reading.hints, header=reading.hints.header and None))
    try:
        return find_header(table, unforced) is not None
    except InputError:  # a header, though not with the languages asked for
        return reading.hints.columns is None


def _languages(table: Table, reading: Reading) -> Sequence[str | None]:
    try:
        header = find_header(table, reading)
    except InputError:  # it may be in a code page. If not, the error comes again
        return ()
    if header and header.language_columns and len(table) > header.row + 1:
        cells = dict(enumerate(table[header.row + 1]))
        return [cells.get(column) for column in header.language_columns]
    return header.languages if header and all(header.languages) else ()


# From records with named fields to pairs. Hugging Face's nested form works too.


def read_json(file: CorpusFile, reading: Reading) -> Iterator[Pair]:
    """Yields the pairs of JSON Lines, or of one array."""
    return read_records(json_records(file, reading), reading)


def read_parquet(file: CorpusFile, reading: Reading) -> Iterator[Pair]:
    """Yields the pairs of a Parquet file."""
    from tf_transformer.data.formats.parquet import parquet_records

    return read_records(parquet_records(file, reading), reading)


def read_records(records: Iterable[Record], reading: Reading) -> Iterator[Pair]:
    """Yields the two fields that are named as a table's columns would be."""
    flat = ((number, _flatten(fields)) for number, fields in records)
    sample = list(islice(flat, SAMPLE_ROWS))
    if not sample:
        return
    keys, header = _header([fields for _, fields in sample], reading)

    def cells_of(fields: dict[str, Any]) -> list[str | None]:
        by_key = {_key(name): value for name, value in fields.items()}
        return [_text(by_key.get(key)) for key in keys]

    # The order of the fields may set the direction, so a record that is skipped has no say.
    whole = [fields for _, fields in sample if all(cells_of(fields)[n] for n in header.columns)]
    keys, header = _header([*whole[:1], *(fields for _, fields in sample)], reading)

    def rows() -> Iterator[Row]:
        for number, fields in chain(sample, flat):
            cells = cells_of(fields)
            if any(cells[column] is None for column in header.columns):
                reading.skip("a side is not text", number)
            else:
                yield number, [cell or "" for cell in cells]

    yield from read_columns(rows(), header, reading)


def _header(records: list[dict[str, Any]], reading: Reading) -> tuple[list[str], Header]:
    """The fields' keys in the order in which they first appear, and what they name."""
    spellings: dict[str, str] = {}
    for name in chain.from_iterable(records):
        spellings.setdefault(_key(name), name)
    names = list(spellings.values())
    header = find_header([names], replace(reading, hints=replace(reading.hints, header=True)))
    if header is None:
        raise InputError(
            f"{reading.name} has the fields {', '.join(name[:30] for name in names[:10])}, which "
            "do not name two languages: choose the source's and the target's with --columns"
        )
    return list(spellings), header


@lru_cache(1024)
def _key(name: str) -> str:
    return canonical(name) if is_known_language(name) else name


def _flatten(fields: dict[str, Any]) -> dict[str, Any]:
    """Lifts Hugging Face's `translation` object, whose keys are the languages."""
    nested = fields.get("translation")
    return nested if isinstance(nested, dict) else fields


def _text(value: Any) -> str | None:
    if isinstance(value, bytes):
        return value.decode(errors="surrogateescape")
    if value is None or value != value:  # pandas writes NaN for an empty cell
        return ""
    return str(value) if type(value) in (str, int, float) else None


def read_workbook(file: CorpusFile, reading: Reading) -> Iterator[Pair]:
    """Yields the pairs of each visible sheet that has a header, or else of the first table."""
    from tf_transformer.data.formats.xlsx import read_sheets  # openpyxl is slow to import

    return read_sheets(
        file,
        reading,
        has_header=lambda table: find_header(table, reading),
        read=lambda rows: read_table(rows, reading),
    )
