"""From records with named fields to pairs. JSON Lines and Parquet use it."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import chain, islice
from typing import Any

from tf_transformer.data.formats.reading import Pair, Reading
from tf_transformer.data.formats.table import SAMPLE_ROWS, Row, header_of, read_columns
from tf_transformer.data.languages import canonical, is_known_language
from tf_transformer.errors import InputError

Record = tuple[int, dict[str, Any]]  # its line or row, and its fields


def read_records(records: Iterable[Record], reading: Reading) -> Iterator[Pair]:
    """Yields the two fields that are named as a table's columns would be."""
    flat = ((number, _flatten(fields)) for number, fields in records)
    sample = list(islice(flat, SAMPLE_ROWS))
    if not sample:
        return
    first_spellings: dict[str, str] = {}
    for name in (name for _, fields in sample for name in fields):
        first_spellings.setdefault(_key(name), name)
    names = list(first_spellings.values())
    header = header_of([names], reading)
    if header is None:
        raise InputError(
            f"{reading.name} has the fields {', '.join(name[:30] for name in names[:10])}, which "
            "do not name two languages: choose the source's and the target's with --columns"
        )

    def rows() -> Iterator[Row]:
        for number, fields in chain(sample, flat):
            by_key = {_key(name): value for name, value in fields.items()}
            cells = [_text(by_key.get(key)) for key in first_spellings]
            if any(cells[column] is None for column in header.columns):
                reading.skip("a side is not text", number)
            else:
                yield number, [cell or "" for cell in cells]

    yield from read_columns(rows(), header, reading)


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
