"""Reads TSV and CSV. The content decides the delimiter, because names often mislead."""

import csv
import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from tf_transformer.data.formats.files import CorpusFile
from tf_transformer.data.formats.reading import Pair, Reading
from tf_transformer.data.formats.table import SAMPLE_ROWS, Row, header_of, read_table
from tf_transformer.data.formats.text_files import MAX_LINE_CHARACTERS
from tf_transformer.data.formats.tsv_cells import (
    MOST_LINES_IN_A_CELL,
    has_wrapped_cells,
    split_rows,
)
from tf_transformer.errors import InputError

_DELIMITERS = "\t,;|"
_EXCELS_HINT = re.compile('"?sep=(.)"?')


def read_delimited(file: CorpusFile, reading: Reading) -> Iterator[Pair]:
    """Yields the pairs of a table in plain text."""
    rows, delimiter = delimited_rows(file, reading)
    yield from read_table(rows, reading, delimiter_is_text=delimiter != "\t")


def delimited_rows(file: CorpusFile, reading: Reading) -> tuple[Iterable[Row], str]:
    """The rows, and their delimiter."""
    name = reading.begin(file)
    head = list(islice(filter(str.strip, file.undecoded_lines()), SAMPLE_ROWS))
    if not head:
        return [], ""
    delimiter = reading.hints.delimiter or _find_delimiter(head, file, reading)
    wrapped = delimiter == "\t" and has_wrapped_cells(file.undecoded_lines())
    if wrapped:
        reading.notes.append(f"{name}: quotes around whole cells were removed, as a spreadsheet's")

    # The languages settle a legacy encoding, and a header in ASCII can be read without one.
    languages = reading.source, reading.target
    if not all(languages):
        languages = _languages(_table(head, delimiter), reading) or languages
    lines = file.lines(languages, reading.notes, reading.hints.encoding)
    rows = split_rows(lines, wrapped) if delimiter == "\t" else _csv_rows(lines, delimiter)
    return rows, delimiter


def _languages(table: list[list[str]], reading: Reading) -> tuple[str | None, str | None] | None:
    try:
        header = header_of(table, reading)
    except InputError:  # it may be in a legacy encoding. If not, the error comes again
        return None
    if header and header.language_columns and len(table) > header.row + 1:
        cells = dict(enumerate(table[header.row + 1]))
        return cells.get(header.language_columns[0]), cells.get(header.language_columns[1])
    return header.languages if header and all(header.languages) else None


def _table(lines: Sequence[str], delimiter: str) -> list[list[str]]:
    if delimiter == "\t":
        return [cells for _, cells in split_rows(lines, has_wrapped_cells(lines))]
    return [cells for _, cells in _csv_rows(lines, delimiter)]


def _find_delimiter(head: Sequence[str], file: CorpusFile, reading: Reading) -> str:
    if hint := _EXCELS_HINT.fullmatch(head[0]):
        return hint[1]
    tables = {delimiter: _table(head, delimiter) for delimiter in _DELIMITERS}
    if 2 * sum(len(cells) > 1 for cells in tables["\t"]) >= len(tables["\t"]):
        return "\t"
    for delimiter, table in tables.items():
        if _has_header(table, reading):
            return delimiter
    # Any prose has commas, so only a file that calls itself CSV may do without a header there.
    is_csv = file.plain_name.lower().endswith(".csv")
    shares = {d: _even_share(tables[d]) for d in _DELIMITERS if is_csv or d != ","}
    best, second = sorted(shares, key=shares.__getitem__, reverse=True)[:2]
    if shares[best] < (0.5 if is_csv else 0.9):
        raise InputError(
            f"{file} is not a table with a tab, a comma or a semicolon between its columns: "
            "give --delimiter, or for a corpus the PREFIX of PREFIX.<source> and PREFIX.<target>"
        )
    if shares[second] > 0.9 * shares[best]:
        raise InputError(f"{file} splits at both {best!r} and {second!r}: choose with --delimiter")
    return best


def _has_header(table: list[list[str]], reading: Reading) -> bool:
    if not _even_share(table):
        return False
    try:
        return header_of(table, reading) is not None
    except InputError:  # a header, though not with the languages asked for
        return reading.hints.columns is None


def _even_share(table: list[list[str]]) -> float:
    """The share of rows that have the commonest number of cells, which must be above one."""
    widths = Counter(len(cells) for cells in table if len(cells) > 1)
    return max(widths.values(), default=0) / len(table)


def _csv_rows(lines: Iterable[str], delimiter: str) -> Iterator[Row]:
    """The csv module's rows, except that a line whose quotes break its rules keeps them as text."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_CHARACTERS))
    remaining = (f"{line.replace(chr(13), ' ')}\n" for line in lines)
    ahead = deque(islice(remaining, MOST_LINES_IN_A_CELL))
    number = 1
    while ahead:
        reader = csv.reader(ahead, delimiter=delimiter, strict=True, skipinitialspace=True)
        try:
            cells, line_count = next(reader), reader.line_num
        except csv.Error:
            cells, line_count = _split_leniently(ahead[0][:-1], delimiter), 1
        if number > 1 or not _EXCELS_HINT.fullmatch(ahead[0][:-1]):
            yield number, cells
        number += line_count
        for _ in range(line_count):
            ahead.popleft()
        ahead.extend(islice(remaining, line_count))


def _split_leniently(line: str, delimiter: str) -> list[str]:
    """Cells that are properly wrapped lose their quotes. In the others, quotes are text."""
    end = re.escape(delimiter)
    cell = re.compile(rf'(?:\A|{end})(?: *+"((?:[^"]++|"")*+)" *+(?={end}|\Z)|([^{end}]*+))')
    return [quoted.replace('""', '"') or bare for quoted, bare in cell.findall(f" {line}")]
