"""CoNLL files, with a word and its tags on each line, and the entities that tags spell."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from tf_transformer.data.formats.reading import Hints, Reading, Row
from tf_transformer.errors import InputError

Entity = tuple[int, int, str]  # its first character, its last plus one, and its kind


def split_tag(tag: str) -> tuple[str, str]:
    """`"B-PER"` as `("B", "PER")`. "O" has the kind "", and a tag with no mark continues a run."""
    if found := re.fullmatch(r"([BIESLU])[-_](.+)", tag):
        return found[1], found[2]
    return "I", "" if tag == "O" else tag


def entities_of(words: Sequence[str], tags: Sequence[str]) -> list[Entity]:
    """The entities, by offsets in the words joined by spaces. BIO, IOB1 and BIOES all work."""
    entities: list[Entity] = []
    start, open_kind = 0, ""
    for word, tag in zip(words, tags, strict=True):
        mark, kind = split_tag(tag)
        if kind and kind == open_kind and mark not in "BSU":
            entities[-1] = (entities[-1][0], start + len(word), kind)
        elif kind:
            entities.append((start, start + len(word), kind))
        start, open_kind = start + len(word) + 1, "" if mark in "ELSU" else kind
    return entities


Sentence = tuple[int, list[str], list[str]]  # its first line, its words and its tags

_ENTITY_TAG = re.compile(r"O|[BIESLU]-.+")
_INDEX = re.compile(r"\d+([-.]\d+)?")
_METADATA = re.compile(r"# \w[\w .]* = ")  # as in CoNLL-U
_HEADER = re.compile(r"(?i)(words?|tokens?) (.* )?(ner_)?(tags?|labels?|ner)")
_CONLL_U_COLUMNS = 10


def conll_sentences(
    lines: Iterable[str], reading: Reading, columns: Sequence[str] | None
) -> Iterator[Sentence]:
    """Yields the sentences. `columns` has the word's and the tag's number, from 1."""
    lines = list(lines)
    has_tabs = bool(reading.hints.delimiter) or _has_tabs(lines)
    rows = _rows(lines, has_tabs, reading.hints)
    tokens = [cells for _, cells in rows if cells]
    usual = _usual_width(tokens)
    word, tag = _columns(tokens, columns, reading.name)
    for has_text, group in groupby(rows, lambda row: bool(row[1])):
        sentence = list(group) if has_text else []
        is_usual = len(sentence) == 1 or any(len(cells) == usual for _, cells in sentence)
        words, tags = [], []
        for number, cells in sentence:
            if is_usual and not has_tabs and len(cells) > usual > 1:  # as "New York B-LOC"
                end = word + 1 + len(cells) - usual
                cells[word:end] = [" ".join(cells[word:end])]
            if len(cells) <= max((word + 1 if tag < 0 else word), tag):
                raise InputError(
                    f"{reading.name}, line {number}, needs a word and its tag, with a tab between"
                )
            # CoNLL-U lists a contraction (1-2) and an elided word (1.1) beside the words.
            if usual != _CONLL_U_COLUMNS or not re.fullmatch(r"\d+[-.]\d+", cells[0]):
                words.append(cells[word])
                tags.append(cells[tag])
        if words:
            yield sentence[0][0], words, tags


def _has_tabs(lines: list[str]) -> bool:
    """Whether tabs alone separate the columns of some line. A space is then part of a word."""
    split = (_cells(line, "\t") for line in lines if "\t" in line.strip() and line[0] != "#")
    return any(cells and " " not in "".join(cells) for cells in split)


def _rows(lines: list[str], has_tabs: bool, hints: Hints) -> list[Row]:
    """Each line's cells, less comments and a header. What ends a sentence has none."""
    delimiter = hints.delimiter or "\t"
    split = [_cells(line, delimiter if has_tabs else "") for line in lines]
    tokens = [cells for cells in split if cells and not cells[0].startswith("#")]
    tags, usual = {"#", *(cells[-1] for cells in tokens)}, _usual_width(tokens)

    def is_comment(line: str, cells: list[str]) -> bool:
        if not line.startswith("#"):
            return False
        if len(cells) in (2, usual) and (cells[-1] in tags or _ENTITY_TAG.fullmatch(cells[-1])):
            return bool(_METADATA.match(line))
        # A hashtag may have a tag that no other word has.
        return line.startswith("# ") or len(cells) != usual or has_tabs != (delimiter in line)

    numbered = enumerate(zip(lines, split, strict=True), 1)
    rows = [(number, cells) for number, (line, cells) in numbered if not is_comment(line, cells)]
    first = next((row for row in rows if row[1]), None)
    if first and (_HEADER.fullmatch(" ".join(first[1])) if hints.header is None else hints.header):
        rows.remove(first)
    return rows


def _cells(line: str, delimiter: str) -> list[str]:
    """Split at the delimiter if the line has it, and else at spaces and tabs."""
    if not line.strip() or line.lstrip().startswith("-DOCSTART-"):
        return []
    has_delimiter = delimiter and delimiter in line.strip(" \t")
    cells = line.split(delimiter) if has_delimiter else re.split(r"[ \t]", line)
    return [cell.strip(" ") for cell in cells if cell.strip(" ")]


def _usual_width(tokens: list[list[str]]) -> int:
    counts = Counter(map(len, tokens))
    return max(sorted(counts), key=counts.__getitem__, default=2)


def _columns(tokens: list[list[str]], given: Sequence[str] | None, name: str) -> tuple[int, int]:
    """The word's and the tag's index in a line."""
    if given is not None:
        if len(given) != 2 or not all(re.fullmatch("[1-9][0-9]?", each) for each in given):
            raise InputError("for CoNLL, --columns takes the word's and the tag's number, as 2,4")
        return int(given[0]) - 1, int(given[1]) - 1
    whole = [cells for cells in tokens if len(cells) > 2]
    if 2 * len(whole) <= len(tokens) or not all(_INDEX.fullmatch(cells[0]) for cells in whole):
        return 0, -1
    later = range(2, min(map(len, whole)))
    tagged = [n for n in later if all(_ENTITY_TAG.fullmatch(cells[n]) for cells in whole)]
    if len(later) > 1 and len(tagged) != 1:
        raise InputError(
            f"{name} numbers its words, and any of columns 3 to {later[-1] + 1} may hold the tags: "
            f"choose the word's and the tag's, as with --columns 2,{(tagged or [3])[0] + 1}"
        )
    return 1, (tagged or later)[0]
