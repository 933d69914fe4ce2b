"""Reads an Excel workbook through openpyxl, which defusedxml keeps from expanding entities."""

import datetime
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import islice
from typing import Any

import openpyxl
from openpyxl.utils.escape import unescape

from tf_transformer.data.formats.files import CorpusFile, check_expansion
from tf_transformer.data.formats.reading import Pair, Reading
from tf_transformer.data.formats.table import SAMPLE_ROWS, Row, filled, header_of, read_table
from tf_transformer.errors import InputError


def read_xlsx(file: CorpusFile, reading: Reading) -> Iterator[Pair]:
    """Yields the pairs of each visible sheet that has a header, or else of the first table."""
    with _sheets(file) as sheets:
        yield from _read_sheets(sheets, str(file), reading)


def first_sheet(file: CorpusFile, reading: Reading) -> Iterator[Row]:
    """Yields the rows of the first visible sheet that has any. Those of the others are counted."""
    with _sheets(file) as sheets:
        found = False
        for sheet in sheets:
            sheet.reset_dimensions()
            reading.begin(f"{file}, sheet {sheet.title!r}", "row")
            is_read = sheet.sheet_state == "visible" and not found
            for row in filled(_rows(sheet), Reading()):
                found |= is_read
                if is_read:
                    yield row
                else:
                    reading.skip("on another sheet", row[0])


@contextmanager
def _sheets(file: CorpusFile) -> Iterator[list[Any]]:
    with file.open_seekable() as stream:
        try:
            with zipfile.ZipFile(stream) as archive:
                unpacked = sum(entry.file_size for entry in archive.infolist())
            check_expansion(stream.seek(0, 2), unpacked, str(file))
            with warnings.catch_warnings(action="ignore"):  # about styles and other looks
                book = openpyxl.load_workbook(stream, read_only=True, data_only=True)
            with closing(book):
                yield book.worksheets
        except InputError:
            raise
        except Exception:  # openpyxl passes on whatever its zip and XML parsers raise
            raise InputError(
                f"{file} is damaged, encrypted or not an .xlsx workbook: save it again"
            ) from None


def _read_sheets(sheets: list[Any], name: str, reading: Reading) -> Iterator[Pair]:
    headed, tables, refusals = [], [], []
    for sheet in sheets:
        sheet.reset_dimensions()  # some programs state a wrong size
        if sheet.sheet_state != "visible":
            continue
        reading.begin(f"{name}, sheet {sheet.title!r}", "row")
        table = [cells for _, cells in islice(filled(_rows(sheet), Reading()), SAMPLE_ROWS)]
        try:
            if header_of(table, reading):
                headed.append(sheet)
            elif any(sum(map(bool, cells)) > 1 for cells in table):
                tables.append(sheet)
        except InputError as refusal:  # such as a sheet of other languages
            refusals.append(refusal)
    if refusals and not headed:
        raise refusals[0]
    for sheet in sheets:
        reading.begin(f"{name}, sheet {sheet.title!r}", "row")
        if sheet in (headed or tables[:1]):
            yield from read_table(_rows(sheet), reading)
            continue
        hidden = sheet.sheet_state != "visible"
        reason = "on a hidden sheet" if hidden else "on a sheet whose header lacks the languages"
        for number, _ in filled(_rows(sheet), Reading()):
            reading.skip(reason, number)


def _rows(sheet: Any) -> Iterator[Row]:
    for number, cells in enumerate(sheet.iter_rows(), 1):
        yield number, [_text(cell) for cell in cells]


def _text(cell: Any) -> str:
    value = cell.value
    if value is None or cell.data_type == "e":  # an error, such as #N/A
        return ""
    if isinstance(value, str):
        return unescape(value)
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, datetime.datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    if isinstance(value, int | float):
        return f"{100 * value:.15g}%" if "%" in cell.number_format else f"{value:.15g}"
    return str(value)
