"""A task's table, in any format that a corpus may have, as records with the task's own fields."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice

from tf_transformer.data.formats.delimited import delimited_rows, find_delimiter
from tf_transformer.data.formats.files import CorpusFile
from tf_transformer.data.formats.json_files import json_records
from tf_transformer.data.formats.reading import (
    MOST_TITLE_ROWS,
    SAMPLE_ROWS,
    Reading,
    Record,
    Row,
    Table,
    below_header,
    filled,
)
from tf_transformer.errors import InputError

Fields = Mapping[str, Sequence[str]]  # each field's usual headings, the likeliest first

RECORD_FORMATS = (".json", ".jsonl", ".ndjson", ".parquet")


class TaskTable:
    """Yields each row's values by field. `columns` names their headings, or numbers from 1."""

    def __init__(
        self,
        file: CorpusFile,
        reading: Reading,
        fields: Fields,
        columns: Sequence[str] | None,
        optional: str = "",
    ) -> None:
        self._file, self._reading, self._fields, self._optional = file, reading, fields, optional
        self._usual = {heading for headings in fields.values() for heading in headings}
        self.headings: dict[str, str] = {}  # of each field, once a record has been read
        if columns is not None:
            wanted = [name for name in fields if name != optional or len(columns) == len(fields)]
            if len(columns) != len(wanted):
                raise InputError(
                    f"--columns takes the {', '.join(fields)}, with commas between them"
                )
            self._fields = {name: [column] for name, column in zip(wanted, columns, strict=True)}
            self._optional = ""

    def __iter__(self) -> Iterator[Record]:
        file, reading = self._file, self._reading
        if file.suffix == ".parquet":
            from tf_transformer.data.formats.parquet import parquet_records

            return self._of_records(parquet_records(file, reading))
        if file.suffix in RECORD_FORMATS:
            return self._of_records(json_records(file, reading))
        if file.suffix in (".xlsx", ".xlsm"):
            from tf_transformer.data.formats.xlsx import read_sheets

            return read_sheets(file, reading, self._has_header, self._of_rows, most=1)
        delimiter, _ = find_delimiter(file, reading, self._has_header)
        return self._of_rows(delimited_rows(file, delimiter, reading.decoding(), reading))

    def _of_records(self, records: Iterator[Record]) -> Iterator[Record]:
        sample = list(islice(records, SAMPLE_ROWS))
        names = list(dict.fromkeys(name for _, record in sample for name in record))
        self.headings = self._find(names)
        if sample and not self.headings:
            raise self._lacking(names)
        for number, record in chain(sample, records):
            yield number, {field: record.get(name) for field, name in self.headings.items()}

    def _of_rows(self, rows: Iterable[Row]) -> Iterator[Record]:
        rows = filled(rows, self._reading)
        if not (sample := list(islice(rows, MOST_TITLE_ROWS))):
            return
        columns, index = self._columns([cells for _, cells in sample])
        last = max(columns.values())
        for number, cells in below_header(chain(sample, rows), index, last, self._reading):
            yield number, {field: cells[column] for field, column in columns.items()}

    def _columns(self, table: Table) -> tuple[dict[str, int], int | None]:
        """Each field's column, and the index of the header if there is one."""
        has_header = self._reading.hints.header
        if all(names[0].isdecimal() and int(names[0]) for names in self._fields.values()):
            columns = {field: int(names[0]) - 1 for field, names in self._fields.items()}
            index = next((n for n, row in enumerate(table) if len(row) > max(columns.values())), 0)
            first = [cell for n, cell in enumerate(table[index]) if n in columns.values()]
            if has_header is None:
                has_header = all(cell.strip().casefold() in self._usual for cell in first)
            return columns, index if has_header else None
        for index, cells in enumerate(table if has_header is not False else []):
            if found := self._find(cells):
                return {field: cells.index(name) for field, name in found.items()}, index
        raise self._lacking(table[0])

    def _has_header(self, table: Table) -> bool:
        return any(map(self._find, table[:MOST_TITLE_ROWS]))

    def _find(self, headings: Sequence[str]) -> dict[str, str]:
        """Each field's heading, or nothing if one that is needed is missing."""
        spelled = {heading.strip().casefold(): heading for heading in reversed(headings)}
        found = {
            field: spelled[name]
            for field, names in self._fields.items()
            for name in map(str.casefold, reversed(names))
            if name in spelled
        }
        return found if found.keys() >= self._fields.keys() - {self._optional} else {}

    def _lacking(self, headings: Sequence[str]) -> InputError:
        shown = ", ".join(repr(heading[:30]) for heading in headings[:8])
        return InputError(
            f"{self._reading.name} begins with {shown}, which do not name the "
            f"{', '.join(self._fields)}: give their headings, or their numbers from 1, "
            "with --columns"
        )
