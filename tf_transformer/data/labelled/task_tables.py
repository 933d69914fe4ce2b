"""A task's table, in any format that a corpus may have, as records with the task's own fields."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice
from typing import Any

from tf_transformer.data.formats.files import CorpusFile
from tf_transformer.data.formats.reading import Reading
from tf_transformer.data.formats.records import Record
from tf_transformer.data.formats.table import Row, below_header, filled
from tf_transformer.errors import InputError

Fields = Mapping[str, Sequence[str]]  # each field's usual headings, the likeliest first

_ROWS_ABOVE_HEADER = 20
RECORD_FORMATS = (".json", ".jsonl", ".ndjson", ".parquet")


def read_fields(
    file: CorpusFile,
    reading: Reading,
    fields: Fields,
    columns: Sequence[str] | None,
    optional: str = "",
) -> Iterator[Record]:
    """Each row's values by field. `columns` names their headings, or their numbers from 1."""
    if columns is not None:
        wanted = [name for name in fields if name != optional or len(columns) == len(fields)]
        if len(columns) != len(wanted):
            raise InputError(f"--columns takes the {', '.join(fields)}, with commas between them")
        fields = {name: [column] for name, column in zip(wanted, columns, strict=True)}
        optional = ""
    if file.suffix == ".parquet":
        from tf_transformer.data.formats.parquet import parquet_records

        return _of_records(parquet_records(file, reading), fields, optional, reading)
    if file.suffix in RECORD_FORMATS:
        from tf_transformer.data.formats.jsonl import jsonl_records

        return _of_records(jsonl_records(file, reading), fields, optional, reading)
    if file.suffix in (".xlsx", ".xlsm"):
        from tf_transformer.data.formats.xlsx import first_sheet

        return _of_rows(first_sheet(file, reading), fields, optional, reading)
    from tf_transformer.data.formats.delimited import delimited_rows

    return _of_rows(delimited_rows(file, reading)[0], fields, optional, reading)


def _find(headings: Iterable[str], fields: Fields, optional: str) -> dict[str, Any] | None:
    """Each field's heading, unless one that is needed is missing."""
    spelled = {heading.strip().casefold(): heading for heading in reversed(list(headings))}
    found = {
        field: spelled[name]
        for field, names in fields.items()
        for name in map(str.casefold, reversed(names))
        if name in spelled
    }
    return found if found.keys() >= fields.keys() - {optional} else None


def _lacking(headings: Iterable[str], fields: Fields, reading: Reading) -> InputError:
    shown = ", ".join(repr(heading[:30]) for heading in islice(headings, 8))
    return InputError(
        f"{reading.name} begins with {shown}, which do not name the {', '.join(fields)}: "
        "give their headings, or their numbers from 1, with --columns"
    )


def _of_records(
    records: Iterable[Record], fields: Fields, optional: str, reading: Reading
) -> Iterator[Record]:
    found = None
    for number, record in records:
        if (found := found or _find(record, fields, optional)) is None:
            raise _lacking(record, fields, reading)
        yield number, {field: record.get(heading) for field, heading in found.items()}


def _of_rows(
    rows: Iterable[Row], fields: Fields, optional: str, reading: Reading
) -> Iterator[Record]:
    rows = filled(rows, reading)
    sample, headings = list(islice(rows, _ROWS_ABOVE_HEADER)), None
    if not sample:
        return
    for index, (_, cells) in enumerate(sample):
        if all(names[0].isdecimal() and int(names[0]) for names in fields.values()):
            places = {field: int(names[0]) - 1 for field, names in fields.items()}
            break
        if found := _find(cells, fields, optional):
            places, headings = {field: cells.index(name) for field, name in found.items()}, cells
            for number, _ in sample[:index]:
                reading.skip("above the header", number)
            sample = sample[index + 1 :]
            break
    else:
        raise _lacking(sample[0][1], fields, reading)
    for number, cells in below_header(chain(sample, rows), headings, max(places.values()), reading):
        yield number, {field: cells[place] for field, place in places.items()}
