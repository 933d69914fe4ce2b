"""Reads the pairs of an Excel workbook."""

from collections.abc import Iterator

from tf_transformer.data.formats.files import CorpusFile
from tf_transformer.data.formats.reading import Pair, Reading
from tf_transformer.data.formats.rows import filled
from tf_transformer.data.formats.xlsx import first_rows, open_sheets, sheet_rows
from tf_transformer.data.parallel.readers.header import find_header
from tf_transformer.data.parallel.readers.table import read_table
from tf_transformer.errors import InputError


def read_workbook(file: CorpusFile, reading: Reading) -> Iterator[Pair]:
    """Yields the pairs of each visible sheet that has a header, or else of the first table."""
    with open_sheets(file) as sheets:
        headed, tables, refusals = [], [], []
        for sheet in sheets:
            table = first_rows(sheet, file, reading)
            try:
                if table and find_header(table, reading):
                    headed.append(sheet)
                elif any(sum(map(bool, cells)) > 1 for cells in table):
                    tables.append(sheet)
            except InputError as refusal:  # such as a sheet of other languages
                refusals.append(refusal)
        if refusals and not headed:
            raise refusals[0]
        for sheet in sheets:
            rows = sheet_rows(sheet, file, reading)
            if sheet in (headed or tables[:1]):
                yield from read_table(rows, reading)
                continue
            hidden = sheet.sheet_state != "visible"
            reason = (
                "on a hidden sheet" if hidden else "on a sheet whose header lacks the languages"
            )
            for number, _ in filled(rows, Reading()):
                reading.skip(reason, number)
