"""Finds a table's header, and in it the source's and the target's column."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from tf_transformer.data.formats.reading import MOST_TITLE_ROWS, Reading, Table
from tf_transformer.data.languages import (
    canonical,
    choose_languages,
    is_known_language,
    matching,
    primary,
)
from tf_transformer.errors import InputError

_ROLES = dict.fromkeys(["source", "src", "input", "original", "原文"], "source") | dict.fromkeys(
    ["target", "tgt", "trg", "output", "translation", "译文"], "target"
)
_FILLER = re.compile(r"(?<![a-z])(?:text|sentences?|words?|phrases?|segment|string)(?![a-z])")
_ROLE_BESIDE_LANGUAGE = re.compile(r"\(.*\)|(?<![a-z])(?:source|src|target|tgt|translation)\b")
_WORD_IN_CAMEL_CASE = re.compile("(?<=[a-z])(?=[A-Z])")
_LANGUAGE_OF = re.compile(r"(\w{1,40}?)[ _-]?(?:lang|language|locale)")
_PADDING = " _-/:#*()\"'"
# Indonesian and Norwegian, but far more often the row's number.
_ALSO_ROW_NUMBERS = ("id", "no")
# Nothing but the word tells a glossary's "is, es" from the header of Icelandic and Spanish.
_ENGLISH_WORD = re.compile(
    "(?i)a|am|an|and|any|are|as|at|be|but|by|for|from|he|hi|if|in|into|is|it|me|my|no|not|of|on|one"
    "|or|so|some|the|to|we|yes|you"
)
_IF_A_PAIR = "; if that row is a pair, give --no-header"


@dataclass(frozen=True)
class Header:
    """A header's index among the rows, its chosen columns, and the languages it gives them."""

    row: int
    columns: tuple[int, int]
    languages: tuple[str | None, str | None] = (None, None)
    language_columns: tuple[int, int] | None = None  # where each row names its own languages


def find_header(table: Table, reading: Reading) -> Header | None:
    """The first of the leading rows that names the two languages, or a source and a target."""
    rows, hints = table[:MOST_TITLE_ROWS], reading.hints
    if hints.columns and hints.column_numbers is None:
        return _header_with_headings(rows, hints.columns, reading.name)
    if hints.header is False:
        return None
    if hints.column_numbers:
        return _header_of_numbered_columns(rows, hints.column_numbers, reading)
    is_below_pairs = False
    for index, cells in enumerate(rows):
        languages = _language_columns(cells, reading)
        labels = list(languages.values())
        # Below rows that could be pairs, "it, es" is more likely one more pair.
        is_expected = any(matching(language, labels) for language in reading.asked or ["en", "zh"])
        if (is_expected or not is_below_pairs) and _is_header(cells, labels, reading):
            return _header_of_languages(index, languages, reading)
        plain = [_without_filler(_WORD_IN_CAMEL_CASE.sub(" ", cell)) for cell in cells]
        if columns := _role_columns(plain):
            labels = [found[1] if (found := _LANGUAGE_OF.fullmatch(c)) else "" for c in plain]
            return Header(index, columns, language_columns=_role_columns(labels))
        is_below_pairs |= sum(bool(cell.strip()) for cell in cells) >= 2
    _refuse_half_a_header(next((cells for cells in rows if len(cells) >= 2), []), reading)
    return None


def _is_header(cells: Sequence[str], labels: list[str], reading: Reading) -> bool:
    """Whether a row whose cells look like the languages `labels` names the columns."""
    agrees = all(matching(language, labels) for language in reading.asked)
    return len(set(labels)) >= 2 and (agrees or len(labels) > 2 or not _is_a_pair(cells, reading))


def _is_a_pair(cells: Sequence[str], reading: Reading) -> bool:
    """Whether English is asked for, and an English word stands in its column, as in "is, es"."""
    words = [cell.strip() for cell in cells if cell.strip()]
    if reading.hints.header or any(re.fullmatch("[^aeiouy]{2}", w.lower()) for w in words[:2]):
        return False  # "fr" and "zh" are words of no language
    sides = zip((reading.source, reading.target), words, strict=False)
    return any(side and primary(side) == "en" and _ENGLISH_WORD.fullmatch(w) for side, w in sides)


def _header_of_languages(index: int, languages: dict[int, str], reading: Reading) -> Header:
    labels = list(languages.values())
    try:
        chosen = choose_languages(labels, reading.source, reading.target, reading.name)
    except InputError as error:
        is_in_doubt = len(labels) == 2 and not reading.hints.header
        raise InputError(f"{error}{_IF_A_PAIR}" if is_in_doubt else str(error)) from None
    first, second = (list(languages)[labels.index(label)] for label in chosen)
    return Header(index, (first, second), chosen)


def _header_of_numbered_columns(
    rows: Table, numbers: tuple[int, int], reading: Reading
) -> Header | None:
    for index, row in enumerate(rows):
        if len(row) > max(numbers) and all(cells := [row[n].strip() for n in numbers]):
            source, target = (_language(cell, reading.asked) for cell in cells)
            is_named = source and target and _is_header(cells, [source, target], reading)
            roles = _role_columns(list(map(_without_filler, cells)))
            is_header = reading.hints.header or is_named or roles
            return Header(index, numbers, (source, target)) if is_header else None
    return None


def _header_with_headings(rows: Table, columns: tuple[str, str], name: str) -> Header:
    wanted = [column.casefold() for column in columns]
    for index, cells in enumerate(rows):
        headings = [cell.strip().casefold() for cell in cells]
        if set(wanted) <= set(headings):
            languages = _language(columns[0], []), _language(columns[1], [])
            return Header(index, (headings.index(wanted[0]), headings.index(wanted[1])), languages)
    raise InputError(
        f"{name} has no header with {columns[0]!r} and {columns[1]!r}: check --columns"
    )


def _role_columns(headings: Sequence[str]) -> tuple[int, int] | None:
    roles = [_ROLES.get(heading) for heading in headings]
    if "source" in roles and "target" in roles:
        return roles.index("source"), roles.index("target")
    return None


def _refuse_half_a_header(first: Sequence[str], reading: Reading) -> None:
    """Under "zh, notes", the first two columns are not the two languages asked for."""
    codes = [cell for cell in first if re.fullmatch(r"(?i)(eng|[a-z]{2})([-_]\w+)?", cell.strip())]
    if any(matching(language, codes) for language in reading.asked) and not _is_a_pair(
        first, reading
    ):
        headings = ", ".join(repr(cell[:30]) for cell in first[:10])
        advice = "" if reading.hints.header else _IF_A_PAIR
        raise InputError(
            f"{reading.name} has the columns {headings}, which do not name two languages: choose "
            f"the source's and the target's with --columns{advice}"
        )


def _language_columns(cells: Sequence[str], reading: Reading) -> dict[int, str]:
    wanted = reading.asked
    languages = {n: found for n, cell in enumerate(cells) if (found := _language(cell, wanted))}
    # Beside "en", a code such as "yue" is a language too, unless both languages are known.
    if len(wanted) < 2 and len(languages) == 1 and {*cells} & {"en", "eng", *wanted}:
        codes = {
            n: cell
            for n, cell in enumerate(cells)
            if re.fullmatch("[a-z]{3}", cell)
            and (reading.hints.header or not _ENGLISH_WORD.fullmatch(cell))
        }
        languages = dict(sorted((codes | languages).items()))
    sure = {
        column: language
        for column, language in languages.items()
        if language not in _ALSO_ROW_NUMBERS or matching(language, wanted)
    }
    return sure if len(sure) >= 2 else languages


def _language(cell: str, wanted: Sequence[str]) -> str | None:
    """The language in a heading such as `ZH`, `text_en`, `Source (de)` or `English sentence`."""
    if len(cell) > 50:
        return None
    outside = _without_filler(_ROLE_BESIDE_LANGUAGE.sub("", cell.lower().replace("_", "-")))
    # "English (UK)" is not Ukrainian.
    in_brackets = [
        label
        for label in re.findall(r"\((.*)\)", cell.lower())
        if not is_known_language(outside) or primary(label) == primary(outside)
    ]
    for label in (cell, _without_filler(cell), *in_brackets, outside):
        if canonical(label) in map(canonical, wanted):
            return canonical(label)
        # "en-text" has the shape of a language with a script, so filler rules a label out.
        is_language = is_known_language(label) or (len(label) == 3 and matching(label, wanted))
        if is_language and not _FILLER.search(label.lower()):
            return canonical(label)
    return None


def _without_filler(cell: str) -> str:
    return _FILLER.sub("", cell.lower()).strip().strip(_PADDING)
