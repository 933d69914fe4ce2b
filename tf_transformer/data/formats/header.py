"""Finds a table's header, and in it the source's and the target's column."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from tf_transformer.data.languages import (
    canonical,
    choose_languages,
    is_known_language,
    matching,
    primary,
)
from tf_transformer.errors import InputError

_MOST_TITLE_ROWS = 20
_ROLES = dict.fromkeys(["source", "src", "input", "original", "原文"], "source") | dict.fromkeys(
    ["target", "tgt", "trg", "output", "translation", "译文"], "target"
)
_FILLER = re.compile(r"(?<![a-z])(?:text|sentences?|words?|phrases?|segment|string)(?![a-z])")
_ROLE_BESIDE_LANGUAGE = re.compile(r"\(.*\)|(?<![a-z])(?:source|src|target|tgt|translation)\b")
_WORD_IN_CAMEL_CASE = re.compile("(?<=[a-z])(?=[A-Z])")
_LANGUAGE_OF = re.compile(r"(\w+?)[ _-]?(?:lang|language|locale)")
_PADDING = " _-/:#*()\"'"
# Indonesian and Norwegian, but far more often the row's number.
_ALSO_ROW_NUMBERS = ("id", "no")


@dataclass(frozen=True)
class Header:
    """A header's place among the rows, its chosen columns, and the languages it gives them."""

    row: int
    columns: tuple[int, int]
    languages: tuple[str | None, str | None] = (None, None)
    language_columns: tuple[int, int] | None = None  # where each row names its own languages


def find_header(
    rows: Sequence[Sequence[str]], source: str | None, target: str | None, name: str
) -> Header | None:
    """The first of the leading `rows` that names two languages, or a source and a target."""
    wanted = [language for language in (source, target) if language]
    could_follow_data = False
    for index, cells in enumerate(rows[:_MOST_TITLE_ROWS]):
        languages = _language_columns(cells, wanted)
        # Below rows that could be pairs, "it, es" is more likely one more pair.
        convincing = not could_follow_data or any(
            matching(language, [*languages.values()]) for language in wanted or ["en", "zh"]
        )
        if convincing and len(set(languages.values())) >= 2:
            labels = list(languages.values())
            chosen = choose_languages(labels, source, target, name)
            first, second = (list(languages)[labels.index(label)] for label in chosen)
            return Header(index, (first, second), chosen)
        plain = [_without_filler(_WORD_IN_CAMEL_CASE.sub(" ", cell)) for cell in cells]
        if columns := _role_columns(plain):
            labels = [found[1] if (found := _LANGUAGE_OF.fullmatch(c)) else "" for c in plain]
            return Header(index, columns, language_columns=_role_columns(labels))
        could_follow_data |= sum(bool(cell.strip()) for cell in cells) >= 2
    _refuse_half_a_header(rows, wanted, name)
    return None


def _role_columns(headings: Sequence[str]) -> tuple[int, int] | None:
    roles = [_ROLES.get(heading) for heading in headings]
    if "source" in roles and "target" in roles:
        return roles.index("source"), roles.index("target")
    return None


def header_by_hand(
    rows: Sequence[Sequence[str]], columns: tuple[str, str], name: str
) -> Header | None:
    """The header that has the user's two headings. Column numbers need none, but may have one."""
    if all(re.fullmatch("[1-9][0-9]{0,4}", column) for column in columns):
        numbers = int(columns[0]) - 1, int(columns[1]) - 1
        for index, cells in enumerate(rows[:_MOST_TITLE_ROWS]):
            if len(cells) > max(numbers) and all(cells[number].strip() for number in numbers):
                source, target = (_language(cells[number], []) for number in numbers)
                roles = [_without_filler(cells[number]) for number in numbers]
                is_header = (source and target) or _role_columns(roles)
                return Header(index, numbers, (source, target)) if is_header else None
        return None
    wanted = [column.casefold() for column in columns]
    for index, cells in enumerate(rows[:_MOST_TITLE_ROWS]):
        headings = [cell.strip().casefold() for cell in cells]
        if set(wanted) <= set(headings):
            languages = _language(columns[0], []), _language(columns[1], [])
            return Header(index, (headings.index(wanted[0]), headings.index(wanted[1])), languages)
    raise InputError(
        f"{name} has no header with {columns[0]!r} and {columns[1]!r}: check --columns"
    )


def _refuse_half_a_header(rows: Sequence[Sequence[str]], wanted: Sequence[str], name: str) -> None:
    """Under "zh, notes", the first two columns are not the two languages asked for."""
    first = next((cells for cells in rows if len(cells) >= 2), [])
    codes = [cell for cell in first if re.fullmatch(r"[A-Za-z]{2}([-_]\w+)?", cell.strip())]
    if any(matching(language, codes) for language in wanted):
        headings = ", ".join(repr(cell[:30]) for cell in first[:10])
        raise InputError(
            f"{name} has the columns {headings}, which do not name two languages: "
            "choose the source's and the target's with --columns"
        )


def _language_columns(cells: Sequence[str], wanted: Sequence[str]) -> dict[int, str]:
    languages = {
        column: language
        for column, cell in enumerate(cells)
        if (language := _language(cell, wanted))
    }
    if len(languages) == 1 and primary(*languages.values()) in ["en", *map(primary, wanted)]:
        # Beside "en", a code like "yue" is a language although it is in no list here.
        codes = {n: cell for n, cell in enumerate(cells) if re.fullmatch("[a-z]{3}", cell)}
        if set(languages.values()) <= {cell.strip() for cell in cells}:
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
    plain = _without_filler(cell)
    in_brackets = re.findall(r"\((.*)\)", cell.lower())
    without_role = _ROLE_BESIDE_LANGUAGE.sub("", cell.lower().replace("_", "-"))
    for label in (cell, plain, *in_brackets, _without_filler(without_role)):
        if canonical(label) in map(canonical, wanted):
            return canonical(label)
        # "en-text" has the shape of a language with a script, so filler rules a label out.
        if is_known_language(label) and not _FILLER.search(label.lower()):
            return canonical(label)
    return None


def _without_filler(cell: str) -> str:
    return _FILLER.sub("", cell.lower()).strip().strip(_PADDING)
