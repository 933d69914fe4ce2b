"""The rows of TSV and CSV. The content decides the delimiter, because names often mislead.

`csv.Sniffer` and CleverCSV take the quotations in a corpus's raw TSV for quoting, and misread it.
"""

import csv
import re
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Literal, NamedTuple

from tf_transformer.data.formats.files import CorpusFile
from tf_transformer.data.formats.reading import SAMPLE_ROWS, Reading, Row, Table
from tf_transformer.data.formats.text_files import Decoding
from tf_transformer.errors import InputError

_DELIMITERS = "\t,;|"
_EXCELS_HINT = re.compile('"?sep=(.)"?')
_FARTHEST_CLOSING_QUOTE = 50_000_000  # characters, which are held in memory
_USUAL_LINES_IN_A_CELL = 50


class _Parsed(NamedTuple):
    number: int
    cells: list[str]
    lines: list[str]
    is_doubtful: bool


def find_delimiter(
    file: CorpusFile, reading: Reading, has_header: Callable[[Table], bool]
) -> tuple[str, Table]:
    """The delimiter, and the first rows as it splits them, in which only ASCII is sure."""
    reading.begin(file)
    first = next(filter(str.strip, file.peek(reading.hints.encoding)), "")
    stated = reading.hints.delimiter or ((hint := _EXCELS_HINT.fullmatch(first)) and hint[1])
    samples = {each: _sample(file, each, reading) for each in stated or _DELIMITERS}
    tables = {each: [row.cells for row in sample] for each, sample in samples.items()}
    if stated or not all(tables.values()):
        return stated or "\t", tables[stated or "\t"]
    # A cell of many lines is one row only with the right delimiter.
    fewest = min(samples.values(), key=lambda sample: (len(sample), -sample[-1].number))
    starts = {row.number for row in fewest}
    widths = {d: [len(row.cells) for row in samples[d] if row.number in starts] for d in samples}
    shares = {each: _even_share(widths[each]) for each in samples}
    headed = next((each for each in tables if shares[each] and has_header(tables[each])), "")
    # Prose has commas and no tabs, so tabs give way only to a regular table under a header.
    if 2 * widths["\t"].count(1) <= len(widths["\t"]) and shares.get(headed, 0) < 0.9:
        return "\t", tables["\t"]
    delimiter = headed or _most_even(shares, file)
    return delimiter, tables[delimiter]


def delimited_rows(
    file: CorpusFile, delimiter: str, known: Decoding, reading: Reading
) -> Iterator[Row]:
    """Yields the rows. Quotes follow RFC 4180, except in a TSV whose quotes are mostly bare."""
    quotes = _tsv_quotes(file.peek(known.given)) if delimiter == "\t" else None
    if quotes == "text":
        yield from enumerate((line.split("\t") for line in file.lines(known)), 1)
        return
    if quotes:
        reading.notes.append(f"{file}: quotes around whole cells were removed, as a spreadsheet's")
    is_noted = False
    for number, cells, lines, _ in _parse(file.lines(known), delimiter, doubt=quotes == "mixed"):
        if len(lines) > _USUAL_LINES_IN_A_CELL and not is_noted:
            is_noted = True
            reading.notes.append(
                f"{file}, line {number}, has a quoted cell of {len(lines):,} lines: "
                "if those are rows, close the quote"
            )
        yield number, cells


def _sample(file: CorpusFile, delimiter: str, reading: Reading) -> list[_Parsed]:
    rows = _parse(file.peek(reading.hints.encoding), delimiter, doubt=True)
    return list(islice((row for row in rows if row.lines[0].strip()), SAMPLE_ROWS))


def _most_even(shares: dict[str, float], file: CorpusFile) -> str:
    # Any prose has commas, so only a file that calls itself CSV may do without a header there.
    is_csv = file.suffix == ".csv"
    allowed = [each for each in shares if is_csv or each != ","]
    best, second = sorted(allowed, key=shares.__getitem__, reverse=True)[:2]
    if shares[best] < (0.5 if is_csv else 0.9):
        raise InputError(
            f"{file} is not a table with a tab, a comma or a semicolon between its columns: "
            "give --delimiter, or for a corpus the PREFIX of PREFIX.<source> and PREFIX.<target>"
        )
    if shares[second] > 0.9 * shares[best]:
        raise InputError(f"{file} splits at both {best!r} and {second!r}: choose with --delimiter")
    return best


def _even_share(widths: list[int]) -> float:
    """The share of rows that have the commonest number of cells, which must be above one."""
    return max(Counter(n for n in widths if n > 1).values(), default=0) / len(widths)


def _tsv_quotes(lines: Iterable[str]) -> Literal["wrapping", "mixed", "text"]:
    """Whether a TSV's quotes are a spreadsheet's wrapping, by the whole file."""
    wrapped = bare = doubtful = 0
    needed = doubled = unquoted = False
    for row in _parse(lines, "\t", doubt=False):
        if '"' not in row.lines[0]:
            unquoted |= bool(row.cells)
        elif row.is_doubtful:
            doubtful += 2
        else:
            for quoted, plain in _cell_pattern("\t").findall("\t" + "\n".join(row.lines)):
                if quoted:
                    wrapped += 1
                elif '"' in plain:
                    bare += 1
                doubled |= '""' in quoted[1:-1]
                needed |= bool(re.search('["\t\n]', quoted[1:-1]))
                unquoted |= not quoted
    # A spreadsheet leaves no quote bare, but someone may have added rows by hand.
    if wrapped and not bare and (needed or not unquoted):
        return "wrapping"
    return "mixed" if wrapped > (bare + doubtful) * (1 if doubled else 10) else "text"


def _parse(lines: Iterable[str], delimiter: str, doubt: bool) -> Iterator[_Parsed]:
    """The csv module's rows. A line keeps as text the quotes that break RFC 4180.

    With `doubt`, so does a TSV's line whose quotes may follow it only by chance.
    """
    csv.field_size_limit(max(csv.field_size_limit(), _FARTHEST_CLOSING_QUOTE))
    is_tsv, lines = delimiter == "\t", iter(lines)
    waiting = deque(islice(lines, _USUAL_LINES_IN_A_CELL))
    widest = max((line.count("\t") + 1 for line in waiting), default=0)
    taken: list[str] = []

    number, reread, reader = 1, 0, None

    def take() -> Iterator[str]:
        # Quotes that fail only far ahead, line after line, would cost quadratic time.
        while len(taken) < _USUAL_LINES_IN_A_CELL or reread <= 10 * (number + len(waiting)):
            if (line := waiting.popleft() if waiting else next(lines, None)) is None:
                return
            taken.append(line)
            yield line.replace("\r", " ") + "\n"

    while True:
        reader = reader or csv.reader(
            take(), delimiter=delimiter, strict=True, skipinitialspace=not is_tsv
        )
        try:
            if (cells := next(reader, None)) is None:
                return
            is_doubtful = is_tsv and _may_be_stray_quotes(cells, taken, widest)
            if doubt and is_doubtful:
                raise csv.Error
        except csv.Error:
            waiting.extendleft(reversed(taken[1:]))
            reread += len(taken) - 1
            del taken[1:]
            cells, is_doubtful, reader = _split_leniently(taken[0], delimiter), False, None
        if number > 1 or not _EXCELS_HINT.fullmatch(taken[0]):
            yield _Parsed(number, cells, taken.copy(), is_doubtful)
        number += len(taken)
        taken.clear()


def _may_be_stray_quotes(cells: list[str], lines: list[str], widest: int) -> bool:
    """Whether a quotation in a TSV may open in one cell and close in a later one."""
    if len(lines) == 1:
        return len(cells) == 1 and "\t" in cells[0]
    tabs = {line.count("\t") for line in lines if line}
    spans_cells = len(tabs) == 1 and any("\t" in cell and "\n" in cell for cell in cells)
    return 0 not in tabs and '""' not in "".join(lines) and (spans_cells or len(cells) > widest)


def _split_leniently(line: str, delimiter: str) -> list[str]:
    """Cells that are properly wrapped lose their quotes. In the others, quotes are text."""
    found = _cell_pattern(delimiter).findall(delimiter + line)
    cells = [quoted[1:-1].replace('""', '"') or plain for quoted, plain in found]
    return line.split("\t") if delimiter == "\t" and len(cells) == 1 else cells


def _cell_pattern(delimiter: str) -> re.Pattern[str]:
    end, spaces = re.escape(delimiter), "" if delimiter == "\t" else " *+"
    return re.compile(rf'{end}(?:{spaces}("(?:[^"]++|"")*+"){spaces}(?={end}|\Z)|([^{end}]*+))')
