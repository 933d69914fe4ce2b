"""What every reader shares: the user's flags, a table's rows, and a record of what was skipped."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from tf_transformer.data.formats.text_files import MAX_LINE_CHARACTERS, Decoding, known_encoding
from tf_transformer.errors import InputError

Pair = tuple[str, str]
Entry = tuple[int, str, str]  # a pair, after the number of the line or row where it begins

_MOST_PLACES = 20  # that are listed for each reason to skip
_LINE_BREAKS = re.compile(r"[\r\n]+")
_SURROGATE = re.compile("[\ud800-\udfff]")


@dataclass(frozen=True)
class Hints:
    """What a user may say about files that do not speak for themselves."""

    encoding: str | None = None
    delimiter: str | None = None
    columns: tuple[str, str] | None = None  # headings, or numbers from 1
    header: bool | None = None  # whether a table has one

    @classmethod
    def parse(
        cls,
        encoding: str | None = None,
        delimiter: str | None = None,
        columns: str | None = None,
        header: bool | None = None,
    ) -> "Hints":
        """From the flags as they are typed."""
        if encoding is not None and known_encoding(encoding) is None:
            raise InputError(f"there is no encoding {encoding!r}: give one such as cp1252 or big5")
        delimiter = "\t" if delimiter in ("tab", "\\t") else delimiter
        if delimiter is not None and (len(delimiter) != 1 or delimiter in '"\r\n'):
            raise InputError(f"--delimiter takes one character, or the word tab, not {delimiter!r}")
        if columns is None:
            return cls(encoding, delimiter, None, header)
        names = [name.strip() for name in columns.split(",")]
        if len(names) != 2 or len({*names} - {""}) != 2:
            raise InputError(f"--columns takes two headings or numbers, as 2,3, not {columns!r}")
        hints = cls(encoding, delimiter, (names[0], names[1]), header)
        if header is False and hints.column_numbers is None:
            raise InputError("with --no-header, --columns takes numbers, as 2,3")
        return hints

    @property
    def column_numbers(self) -> tuple[int, int] | None:
        """The columns counted from 0, if they were given as numbers."""
        if self.columns and all(re.fullmatch("[1-9][0-9]{0,4}", each) for each in self.columns):
            return int(self.columns[0]) - 1, int(self.columns[1]) - 1
        return None


@dataclass
class Reading:
    """The languages asked for, and what a reader finds out besides the pairs.

    A reader sets a language that is None if its data names it.
    """

    source: str | None = None
    target: str | None = None
    hints: Hints = field(default_factory=Hints)
    name: str = ""  # of what is being read now
    unit: str = "line"  # what its numbers count
    skipped: Counter[str] = field(default_factory=Counter)
    places: dict[str, list[tuple[str, str, int]]] = field(default_factory=lambda: defaultdict(list))
    notes: list[str] = field(default_factory=list)

    @property
    def asked(self) -> list[str]:
        """The languages that are known so far."""
        return [language for language in (self.source, self.target) if language]

    def decoding(self, declared: str | None = None) -> Decoding:
        """What is known of a file's encoding."""
        languages = self.source, self.target
        return Decoding(languages, self.hints.encoding, known_encoding(declared), self.notes)

    def begin(self, name: object, unit: str = "line") -> None:
        """Moves on to another file."""
        self.name, self.unit = str(name), unit

    def skip(self, reason: str, number: int) -> None:
        """Counts something that is left out, and remembers where the first few were."""
        self.skipped[reason] += 1
        if self.skipped[reason] <= _MOST_PLACES:
            self.places[reason].append((self.name, self.unit, number))

    def settle(self, source: str | None, target: str | None) -> None:
        """Takes the data's languages where none was asked for."""
        self.source, self.target = self.source or source, self.target or target

    def too_long(self, number: int) -> InputError:
        """The refusal of a text that is past the limit."""
        return InputError(
            f"{self.name}, {self.unit} {number}, has a text of more than "
            f"{MAX_LINE_CHARACTERS:,} characters: break it into sentences"
        )

    def usable(self, entries: Iterable[Entry]) -> Iterator[Pair]:
        """Yields the pairs trimmed and on one line each, and counts those with an empty side."""
        for number, source, target in entries:
            if max(len(source), len(target)) > MAX_LINE_CHARACTERS:
                raise self.too_long(number)
            source, target = _one_line(source), _one_line(target)
            if not (source and target):
                self.skip("one side is empty" if source or target else "empty line", number)
            elif _SURROGATE.search(source) or _SURROGATE.search(target):
                self.skip("not valid Unicode", number)
            else:
                yield source, target


def _one_line(text: str) -> str:
    text = text.strip()
    return _LINE_BREAKS.sub(" ", text) if "\n" in text or "\r" in text else text


Row = tuple[int, list[str]]  # the number of its first line, and its cells
Record = tuple[int, dict[str, Any]]  # its line or row, and its fields
Table = Sequence[Sequence[str]]

SAMPLE_ROWS = 200  # that show a file's layout
MOST_TITLE_ROWS = 20


def filled(rows: Iterable[Row], reading: Reading) -> Iterator[Row]:
    """The rows that have any text."""
    for number, cells in rows:
        if any(map(str.strip, cells)):
            yield number, cells
        else:
            reading.skip("empty line", number)


def below_header(
    rows: Iterable[Row], header_row: int | None, last_needed: int, reading: Reading
) -> Iterator[Row]:
    """The rows that fit the table's columns. `header_row` is the header's index, if it has one."""
    rows, headings = iter(rows), None
    if header_row is not None:
        for number, _ in islice(rows, header_row):
            reading.skip("above the header", number)
        _, headings = next(rows)
    for number, cells in rows:
        if cells == headings:
            reading.skip("repeated header", number)
        elif len(cells) <= last_needed:
            reading.skip("too few columns", number)
        elif headings and width(cells) > len(headings):
            # A delimiter inside a sentence has moved the cells after it.
            reading.skip("more columns than the header", number)
        else:
            yield number, cells


def width(cells: Sequence[str]) -> int:
    """The number of cells, not counting empty ones at the end."""
    count = len(cells)
    while count and not cells[count - 1].strip():
        count -= 1
    return count
