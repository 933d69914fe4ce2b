"""Reads a tab-separated file, with or without a header."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from textwrap import shorten

from tf_transformer.data.files import CorpusFile
from tf_transformer.data.readers.header import find_header
from tf_transformer.data.readers.seam import Pair, Reading
from tf_transformer.data.readers.tsv_cells import Row, has_wrapped_cells, split_rows
from tf_transformer.errors import InputError

_SAMPLE_ROWS = 200


def read_tsv(file: CorpusFile, reading: Reading) -> Iterator[Pair]:
    """Yields the two columns that the header names, or else the first two."""
    name = str(file)
    wrapped = has_wrapped_cells(file.undecoded_lines())
    if wrapped:
        reading.notes.append(f"{name}: quotes around whole cells were removed, as a spreadsheet's")
    lines = file.lines(_languages_before_decoding(file, wrapped, reading), reading.notes)
    rows = _filled(split_rows(lines, wrapped), reading.skipped)
    sample = list(islice(rows, _SAMPLE_ROWS))
    if not sample:
        return
    table = [cells for _, cells in sample]
    header = find_header(table, reading.source, reading.target, name)
    if header is None:
        _check_first_two_columns(table, name)
        yield from reading.usable(_first_two_columns(chain(sample, rows), table, name, reading))
        return
    reading.source = reading.source or header.languages[0]
    reading.target = reading.target or header.languages[1]
    reading.skipped.update(["above the header"] * header.row)
    body = chain(sample[header.row + 1 :], rows)
    yield from reading.usable(_named_columns(body, table[header.row], header.columns, reading))


def _languages_before_decoding(
    file: CorpusFile, wrapped: bool, reading: Reading
) -> Sequence[str | None]:
    """The languages that settle a legacy encoding. A header in ASCII can be read without one."""
    given = (reading.source, reading.target)
    if all(given):
        return given
    rows = _filled(split_rows(file.undecoded_lines(), wrapped), Counter())
    header = find_header([cells for _, cells in islice(rows, _SAMPLE_ROWS)], *given, str(file))
    return header.languages if header and all(header.languages) else given


def _filled(rows: Iterable[Row], skipped: Counter[str]) -> Iterator[Row]:
    for number, cells in rows:
        if any(map(str.strip, cells)):
            yield number, cells
        else:
            skipped["empty line"] += 1


def _named_columns(
    rows: Iterable[Row], headings: list[str], columns: tuple[int, int], reading: Reading
) -> Iterator[Pair]:
    source, target = columns
    for _, cells in rows:
        if cells == headings:
            reading.skipped["repeated header"] += 1
        elif len(cells) <= max(columns):
            reading.skipped["too few columns"] += 1
        elif _width(cells) > len(headings):
            # A tab inside a sentence has moved the cells after it.
            reading.skipped["more columns than the header"] += 1
        else:
            yield cells[source], cells[target]


def _first_two_columns(
    rows: Iterable[Row], sample: list[list[str]], name: str, reading: Reading
) -> Iterator[Pair]:
    first = next((cells for cells in sample if _width(cells) >= 2), sample[0])
    source, target = (shorten(cell, 200)[:30] for cell in first[:2])
    reading.notes.append(
        f"{name} has no header: column 1 ({source!r}) is read as {reading.source or 'the source'}"
        f" and column 2 ({target!r}) as {reading.target or 'the target'}"
    )
    usual_width = Counter(len(cells) for cells in sample if len(cells) >= 2).most_common(1)[0][0]
    wider, first_wider = 0, 0
    for number, cells in rows:
        if len(cells) < 2:
            reading.skipped["too few columns"] += 1
            continue
        if _width(cells) > usual_width:
            wider, first_wider = wider + 1, first_wider or number
        yield cells[0], cells[1]
    if wider:
        reading.notes.append(
            f"{name} has more columns than usual in {wider:,} of its rows, first on line "
            f"{first_wider}: check for a tab inside a sentence"
        )


def _check_first_two_columns(sample: list[list[str]], name: str) -> None:
    split = [cells for cells in sample if len(cells) >= 2]
    if 2 * len(split) < len(sample):
        raise InputError(
            f"{name} is not tab-separated: save it with a tab, not a comma or a semicolon, between "
            "source and target, or give the PREFIX of two files PREFIX.<source> and PREFIX.<target>"
        )
    for column in (0, 1):
        if all(
            len(cells) > 2 and cells[column].strip().isdecimal() for cells in split[1:] or split
        ):
            raise InputError(
                f"{name} has no header that names languages, and column {column + 1} holds "
                "numbers: add a first line that names each column, such as id, en, de"
            )


def _width(cells: Sequence[str]) -> int:
    """The number of cells, not counting empty ones at the end."""
    width = len(cells)
    while width and not cells[width - 1].strip():
        width -= 1
    return width
