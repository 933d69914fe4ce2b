"""Reads the pairs of an Excel workbook."""

from collections.abc import Iterator

from tf_transformer.data.formats.files import CorpusFile
from tf_transformer.data.formats.reading import Pair, Reading
from tf_transformer.data.formats.xlsx import read_sheets
from tf_transformer.data.parallel.readers.header import find_header
from tf_transformer.data.parallel.readers.table import read_table


def read_workbook(file: CorpusFile, reading: Reading) -> Iterator[Pair]:
    """Yields the pairs of each visible sheet that has a header, or else of the first table."""
    return read_sheets(
        file,
        reading,
        has_header=lambda table: find_header(table, reading),
        read=lambda rows: read_table(rows, reading),
    )
