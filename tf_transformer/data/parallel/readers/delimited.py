"""Reads the pairs of TSV and CSV."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from tf_transformer.data.formats.delimited import delimited_rows, find_delimiter
from tf_transformer.data.formats.files import CorpusFile
from tf_transformer.data.formats.reading import Pair, Reading
from tf_transformer.data.formats.rows import Table
from tf_transformer.data.parallel.readers.header import find_header
from tf_transformer.data.parallel.readers.table import read_table
from tf_transformer.errors import InputError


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
