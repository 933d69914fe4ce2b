"""From records with named fields to pairs. Hugging Face's nested form works too."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import lru_cache
from itertools import chain, islice
from typing import Any

from tf_transformer.data.formats.files import CorpusFile
from tf_transformer.data.formats.json_files import json_records
from tf_transformer.data.formats.reading import Pair, Reading
from tf_transformer.data.formats.rows import SAMPLE_ROWS, Record, Row
from tf_transformer.data.languages import canonical, is_known_language
from tf_transformer.data.parallel.readers.header import Header, find_header
from tf_transformer.data.parallel.readers.table import read_columns
from tf_transformer.errors import InputError


def read_json(file: CorpusFile, reading: Reading) -> Iterator[Pair]:
    """Yields the pairs of JSON Lines, or of one array."""
    return read_records(json_records(file, reading), reading)


def read_parquet(file: CorpusFile, reading: Reading) -> Iterator[Pair]:
    """Yields the pairs of a Parquet file."""
    from tf_transformer.data.formats.parquet import parquet_records

    return read_records(parquet_records(file, reading), reading)


def read_records(records: Iterable[Record], reading: Reading) -> Iterator[Pair]:
    """Yields the two fields that are named as a table's columns would be."""
    flat = ((number, _flatten(fields)) for number, fields in records)
    sample = list(islice(flat, SAMPLE_ROWS))
    if not sample:
        return
    keys, header = _header([fields for _, fields in sample], reading)

    def cells_of(fields: dict[str, Any]) -> list[str | None]:
        by_key = {_key(name): value for name, value in fields.items()}
        return [_text(by_key.get(key)) for key in keys]

    # The order of the fields may set the direction, so a record that is skipped has no say.
    whole = [fields for _, fields in sample if all(cells_of(fields)[n] for n in header.columns)]
    keys, header = _header([*whole[:1], *(fields for _, fields in sample)], reading)

    def rows() -> Iterator[Row]:
        for number, fields in chain(sample, flat):
            cells = cells_of(fields)
            if any(cells[column] is None for column in header.columns):
                reading.skip("a side is not text", number)
            else:
                yield number, [cell or "" for cell in cells]

    yield from read_columns(rows(), header, reading)


def _header(records: list[dict[str, Any]], reading: Reading) -> tuple[list[str], Header]:
    """The fields' keys in the order in which they first appear, and what they name."""
    spellings: dict[str, str] = {}
    for name in chain.from_iterable(records):
        spellings.setdefault(_key(name), name)
    names = list(spellings.values())
    header = find_header([names], replace(reading, hints=replace(reading.hints, header=True)))
    if header is None:
        raise InputError(
            f"{reading.name} has the fields {', '.join(name[:30] for name in names[:10])}, which "
            "do not name two languages: choose the source's and the target's with --columns"
        )
    return list(spellings), header


@lru_cache(1024)
def _key(name: str) -> str:
    return canonical(name) if is_known_language(name) else name


def _flatten(fields: dict[str, Any]) -> dict[str, Any]:
    """Lifts Hugging Face's `translation` object, whose keys are the languages."""
    nested = fields.get("translation")
    return nested if isinstance(nested, dict) else fields


def _text(value: Any) -> str | None:
    if isinstance(value, bytes):
        return value.decode(errors="surrogateescape")
    if value is None or value != value:  # pandas writes NaN for an empty cell
        return ""
    return str(value) if type(value) in (str, int, float) else None
