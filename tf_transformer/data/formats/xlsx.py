"""The rows of an Excel workbook, through openpyxl. defusedxml turns its XML entities off."""

import datetime
import warnings
import zipfile
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from itertools import islice
from typing import Any, TypeVar

import openpyxl
from openpyxl.utils.escape import unescape

from tf_transformer.data.formats.files import CorpusFile, check_expansion
from tf_transformer.data.formats.reading import SAMPLE_ROWS, Reading, Row, Table, filled
from tf_transformer.errors import InputError

_Item = TypeVar("_Item")


def read_sheets(
    file: CorpusFile,
    reading: Reading,
    has_header: Callable[[Table], object],
    read: Callable[[Iterator[Row]], Iterator[_Item]],
    most: int | None = None,
) -> Iterator[_Item]:
    """Yields what `read` finds on the visible sheets with a header, or else on the first table."""
    with _open_sheets(file) as sheets:
        headed, tables, refusals = [], [], []
        for sheet in (sheet for sheet in sheets if sheet.sheet_state == "visible"):
            rows = islice(filled(_rows(sheet, file, reading), Reading()), SAMPLE_ROWS)
            table = [cells for _, cells in rows]
            try:
                if table and has_header(table):
                    headed.append(sheet)
                elif any(sum(map(bool, cells)) > 1 for cells in table):
                    tables.append(sheet)
            except InputError as refusal:  # such as a sheet of other languages
                refusals.append(refusal)
        if refusals and not headed:
            raise refusals[0]
        for sheet in sheets:
            if sheet in (headed[:most] or tables[:1]):
                yield from read(_rows(sheet, file, reading))
                continue
            reason = "on another sheet" if sheet.sheet_state == "visible" else "on a hidden sheet"
            for number, _ in filled(_rows(sheet, file, reading), Reading()):
                reading.skip(reason, number)


@contextmanager
def _open_sheets(file: CorpusFile) -> Iterator[list[Any]]:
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


def _rows(sheet: Any, file: CorpusFile, reading: Reading) -> Iterator[Row]:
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
