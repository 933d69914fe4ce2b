"""The rows of an Excel workbook, through openpyxl. defusedxml turns its XML entities off."""

import datetime
import warnings
import zipfile
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from itertools import islice
from typing import Any

import openpyxl
from openpyxl.utils.escape import unescape

from tf_transformer.data.formats.files import CorpusFile, check_expansion
from tf_transformer.data.formats.reading import Reading
from tf_transformer.data.formats.rows import SAMPLE_ROWS, Row, Table, filled
from tf_transformer.errors import InputError


def chosen_sheet(
    file: CorpusFile, reading: Reading, has_header: Callable[[Table], bool]
) -> Iterator[Row]:
    """Yields the rows of the first visible sheet that has a header, or else that has any."""
    with open_sheets(file) as sheets:
        tables = {s: table for s in sheets if (table := first_rows(s, file, reading))}
        chosen = next((s for s in tables if has_header(tables[s])), next(iter(tables), None))
        for sheet in sorted(sheets, key=lambda sheet: sheet is not chosen):
            for row in filled(sheet_rows(sheet, file, reading), Reading()):
                if sheet is chosen:
                    yield row
                else:
                    reading.skip("on another sheet", row[0])


def first_rows(sheet: Any, file: CorpusFile, reading: Reading) -> Table:
    """A sheet's first rows that have text. A hidden sheet has none."""
    rows = sheet_rows(sheet, file, reading) if sheet.sheet_state == "visible" else []
    return [cells for _, cells in islice(filled(rows, Reading()), SAMPLE_ROWS)]


@contextmanager
def open_sheets(file: CorpusFile) -> Iterator[list[Any]]:
    """The worksheets. Damage that shows while they are read becomes an `InputError`."""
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


def sheet_rows(sheet: Any, file: CorpusFile, reading: Reading) -> Iterator[Row]:
    """Yields a sheet's rows, with each cell as text."""
    reading.begin(f"{file}, sheet {sheet.title!r}", "row")
    sheet.reset_dimensions()  # some programs state a wrong size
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
