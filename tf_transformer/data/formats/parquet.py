"""The records of Parquet, through pyarrow, a few at a time."""

import json
from collections.abc import Iterator
from contextlib import contextmanager

import pyarrow
import pyarrow.parquet

from tf_transformer.data.formats.files import CorpusFile, check_expansion
from tf_transformer.data.formats.reading import Reading, Record
from tf_transformer.errors import InputError

_ROWS_AT_ONCE = 256


def parquet_records(file: CorpusFile, reading: Reading) -> Iterator[Record]:
    """Yields the rows."""
    reading.begin(file, "row")
    with _open(file) as (table, packed):
        groups = map(table.metadata.row_group, range(table.num_row_groups))
        check_expansion(packed, sum(group.total_byte_size for group in groups), str(file))
        unpacked = count = 0
        for batch in table.iter_batches(_ROWS_AT_ONCE, use_threads=False):
            unpacked += batch.nbytes  # the stated sizes count a repeated value only once
            check_expansion(packed, unpacked, str(file))
            yield from enumerate(batch.to_pylist(maps_as_pydicts="lossy"), count + 1)
            count += len(batch)


def class_names(file: CorpusFile, column: str) -> list[str]:
    """What Hugging Face's metadata calls the integers in a column of lists, if anything."""
    with _open(file) as (table, _):
        metadata = table.schema_arrow.metadata
    try:
        feature = json.loads(metadata[b"huggingface"])["info"]["features"][column]
        names = (feature[0] if isinstance(feature, list) else feature["feature"])["names"]
        return [str(name) for name in names]
    except (LookupError, TypeError, ValueError, RecursionError):
        return []


@contextmanager
def _open(file: CorpusFile) -> Iterator[tuple[pyarrow.parquet.ParquetFile, int]]:
    """The table, and its size in bytes."""
    with file.open_seekable() as stream:
        size = stream.seek(0, 2)
        try:
            yield pyarrow.parquet.ParquetFile(stream, buffer_size=1 << 20, pre_buffer=False), size
        except (pyarrow.ArrowException, OSError, UnicodeDecodeError):
            raise InputError(f"{file} is damaged, or is not Parquet: fetch it again") from None
