"""Reads Parquet through pyarrow, a few rows at a time."""

from collections.abc import Iterator

import pyarrow
import pyarrow.parquet

from tf_transformer.data.formats.files import CorpusFile, check_expansion
from tf_transformer.data.formats.reading import Pair, Reading
from tf_transformer.data.formats.records import Record, read_records
from tf_transformer.errors import InputError

_ROWS_AT_ONCE = 256


def read_parquet(file: CorpusFile, reading: Reading) -> Iterator[Pair]:
    """Yields the pairs of flat columns, or of Hugging Face's `translation` column."""
    return read_records(parquet_records(file, reading), reading)


def parquet_records(file: CorpusFile, reading: Reading) -> Iterator[Record]:
    """Yields the rows."""
    reading.begin(file, "row")
    with file.open_seekable() as stream:
        packed, unpacked, count = stream.seek(0, 2), 0, 0
        try:
            table = pyarrow.parquet.ParquetFile(stream, buffer_size=1 << 20, pre_buffer=False)
            groups = map(table.metadata.row_group, range(table.num_row_groups))
            check_expansion(packed, sum(group.total_byte_size for group in groups), str(file))
            for batch in table.iter_batches(_ROWS_AT_ONCE, use_threads=False):
                unpacked += batch.nbytes  # the stated sizes count a repeated value only once
                check_expansion(packed, unpacked, str(file))
                yield from enumerate(batch.to_pylist(maps_as_pydicts="lossy"), count + 1)
                count += len(batch)
        except (pyarrow.ArrowException, OSError, UnicodeDecodeError):
            raise InputError(f"{file} is damaged, or is not Parquet: fetch it again") from None
