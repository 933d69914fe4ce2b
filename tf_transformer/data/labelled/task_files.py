"""Reads the data of a task into memory. Whatever is left out is counted."""

import json
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any
from unicodedata import normalize

from tf_transformer.data.formats.files import find_file
from tf_transformer.data.formats.json_files import whole_json
from tf_transformer.data.formats.reading import Hints, Reading, Record
from tf_transformer.data.formats.text_files import Decoding
from tf_transformer.data.labelled.conll import conll_sentences, entities_of
from tf_transformer.data.labelled.task_tables import RECORD_FORMATS, Fields, TaskTable
from tf_transformer.errors import InputError

Row = dict[str, Any]

_INTEGER = re.compile(r"-?[0-9]{1,9}")
_LABELLED = {
    "text": ("text", "sentence", "sentence1", "premise", "question1", "review", "content"),
    "text_pair": ("text_pair", "sentence2", "hypothesis", "question2"),
    "label": ("label", "class", "category", "sentiment", "target"),
}
_SUMMARIES = {
    "text": ("text", "source", "article", "document", "dialogue", "abstract"),
    "summary": ("summary", "target", "highlights", "tldr"),
}
_QUESTIONS = {
    "question": ("question",),
    "context": ("context", "passage"),
    "answers": ("answers", "answer"),
}
_TAGGED = {"tokens": ("tokens", "words"), "tags": ("tags", "ner_tags", "labels")}


class TaskFile:
    """One file, also in a .gz or .zip. Each method reads it as one task's rows."""

    def __init__(
        self,
        path: str | os.PathLike[str],
        columns: str | None = None,
        encoding: str | None = None,
        delimiter: str | None = None,
        header: bool | None = None,
        tag_names: str | Sequence[str] | None = None,
        unlabelled: str | None = None,
    ) -> None:
        self._file = find_file(Path(path).expanduser())
        self._columns = None if columns is None else _names(columns)
        self._reading = Reading(hints=Hints.parse(encoding, delimiter, header=header))
        self._tag_names, self._unlabelled = _names(tag_names or []), unlabelled
        self._reading.begin(self._file)
        self.skipped, self.notes = self._reading.skipped, self._reading.notes

    def labelled_texts(self) -> list[Row]:
        """`text`, `label`, and `text_pair` if the file has one."""
        records = self._fields(_LABELLED, optional="text_pair")
        rows = [(n, {name: _text(row[name]) for name in row}) for n, row in records]
        self._mend_labels(rows)
        marks = self._marks_of_no_label({row["label"] for _, row in rows})
        for number in (number for number, row in rows if row["label"] in marks):
            self._reading.skip("unlabelled", number)
        return self._whole(record for record in rows if record[1]["label"] not in marks)

    def summaries(self) -> list[Row]:
        """`text`, whose sentences may be a list, and `summaries`, of which there may be several."""
        return self._whole(
            (n, {"text": " ".join(_texts(row["text"])), "summaries": _texts(row["summary"])})
            for n, row in self._fields(_SUMMARIES)
        )

    def lines(self) -> list[Row]:
        """Plain text, as a `text` for each line, with its ending."""
        rows = [{"text": f"{line}\n"} for line in self._lines()]
        return rows if any(row["text"].strip() for row in rows) else self._whole([])

    def tagged_texts(self) -> list[Row]:
        """`text`, which is the words joined by spaces, and its `entities`."""
        table, sentences = self._fields(_TAGGED), []
        found: Iterable[tuple[int, Any, Any]] = (
            ((n, row["tokens"], row["tags"]) for n, row in table)
            if self._file.suffix in RECORD_FORMATS
            else conll_sentences(self._lines(), self._reading, self._columns)
        )
        for number, words, tags in found:
            if _is_list_of(words, str) and _is_list_of(tags, str, int) and len(words) == len(tags):
                sentences.append((number, words, list(map(str, tags))))
            else:
                self._reading.skip("tokens and tags are not two lists of one length", number)
        used = {tag for _, _, tags in sentences for tag in tags}
        names = self._names_of_tags(used, table.headings.get("tags", ""))
        rows = []
        for number, words, tags in sentences:
            if any(tag not in names for tag in tags):
                self._reading.skip("unlabelled", number)
            else:
                entities = entities_of(words, [names[tag] for tag in tags])
                rows.append((number, {"text": " ".join(words), "entities": entities}))
        return self._whole(rows, may_be_empty="entities")

    def questions(self) -> list[Row]:
        """`question`, `context`, `answers`, and the `start` of the first answer in the context."""
        rows = []
        for number, row in self._squad() or self._fields(_QUESTIONS):
            context, (answers, stated) = row["context"], _answers(row["answers"])
            context = context if isinstance(context, str) else ""
            if not answers:
                self._reading.skip("no answer", number)
            elif answers[0] not in context:
                self._reading.skip("the answer is not in the context", number)
            else:
                start = context.find(answers[0], stated)
                found = {
                    "answers": answers,
                    "start": start if start >= 0 else context.find(answers[0]),
                }
                rows.append(
                    (number, {"question": _text(row["question"]), "context": context} | found)
                )
        return self._whole(rows, may_be_empty="start")

    def _mend_labels(self, rows: list[Record]) -> None:
        """Undoes what spreadsheets do: 1.0 beside 1, and a total in the last row."""
        spellings: dict[str, str] = {}
        for _, row in rows:
            if whole := re.fullmatch(r"(-?\d+)(\.0+)?", normalize("NFKC", row["label"])):
                row["label"] = spellings.setdefault(whole[1], row["label"])
        is_total = rows and rows[-1][1]["text"].casefold() in ("total", "合计")
        if is_total and all(row["label"] != rows[-1][1]["label"] for _, row in rows[:-1]):
            self._reading.skip("a total", rows.pop()[0])

    def _marks_of_no_label(self, labels: set[str]) -> set[str]:
        """Those of `labels` that stand for none."""
        if self._unlabelled is not None:
            return {self._unlabelled} - {"none"}
        marks = labels & {"-1", "-1.0"}
        others = labels - marks - {""}
        # Beside 1 alone, or beside -2, it is a class.
        is_binary = others and others <= {"1", "+1", "1.0"}
        if not marks or is_binary or any(re.match(r"-\d", label) for label in others):
            return set()
        self.notes.append(
            f"{self._file}: the label -1 marks an unlabelled row, as in GLUE and SNLI; "
            "if it is a class, give --unlabelled none"
        )
        return marks

    def _names_of_tags(self, tags: set[str], heading: str) -> dict[str, str]:
        """Each tag's name. A negative integer, which marks an unlabelled word, has none."""
        if not all(map(_INTEGER.fullmatch, tags)):
            return {tag: tag for tag in tags if tag != "-1"}
        names, numbers = self._tag_names, {tag: int(tag) for tag in tags if int(tag) >= 0}
        if not names and self._file.suffix == ".parquet":
            from tf_transformer.data.formats.parquet import class_names

            names = class_names(self._file, heading)
        if (highest := max(numbers.values(), default=-1)) >= len(names) or not all(names):
            raise InputError(
                f"{self._file} has integers up to {highest} as tags: give a name for each, "
                "from 0, as with --tag-names O,B-PER,I-PER"
            )
        return {tag: names[number] for tag, number in numbers.items()}

    def _squad(self) -> list[Record]:
        """The questions of a file in SQuAD's nested form, or none."""
        if self._file.suffix != ".json":
            return []
        try:
            articles = whole_json(self._file, Decoding(given=self._reading.hints.encoding))["data"]
            rows = [
                {
                    "question": asked["question"],
                    "context": part["context"],
                    "answers": asked["answers"],
                }
                for article in articles
                for part in article["paragraphs"]
                for asked in part["qas"]
            ]
        except (json.JSONDecodeError, KeyError, TypeError, RecursionError):
            return []
        self._reading.begin(self._file, "question")
        return list(enumerate(rows, 1))

    def _fields(self, fields: Fields, optional: str = "") -> TaskTable:
        return TaskTable(self._file, self._reading, fields, self._columns, optional)

    def _lines(self) -> Iterator[str]:
        return self._file.lines(self._reading.decoding())

    def _whole(self, records: Iterable[Record], may_be_empty: str = "") -> list[Row]:
        rows = []
        for number, row in records:
            if empty := [name for name in row if not row[name] and name != may_be_empty]:
                self._reading.skip(f"no {empty[0]}", number)
            elif not _is_unicode(row):
                self._reading.skip("not valid Unicode", number)
            else:
                rows.append(row)
        if not rows:
            reasons = "".join(f"; {reason}: {count:,}" for reason, count in self.skipped.items())
            raise InputError(f"{self._file} has no rows for this task{reasons}")
        return rows


def _text(value: Any) -> str:
    if isinstance(value, float):  # a spreadsheet's or pandas's 1.0 is the label 1, and NaN is empty
        return "" if value != value else f"{value:.15g}"
    return str(value).strip() if isinstance(value, str | int) else ""


def _texts(value: Any) -> list[str]:
    return list(filter(None, map(_text, value if isinstance(value, list) else [value])))


def _names(names: str | Sequence[str]) -> list[str]:
    return [name.strip() for name in (names.split(",") if isinstance(names, str) else names)]


def _is_list_of(values: Any, *kinds: type) -> bool:
    return isinstance(values, list) and all(type(value) in kinds for value in values)


def _answers(value: Any) -> tuple[list[str], int]:
    """The texts, and the first one's offset, from SQuAD's form, Hugging Face's, or a cell."""
    if isinstance(value, list) and value and all(isinstance(each, dict) for each in value):
        value = {key: [each.get(key) for each in value] for key in ("text", "answer_start")}
    if not isinstance(value, dict):
        return _texts(value), 0
    start = next(iter(_texts(value.get("answer_start"))), "")
    return _texts(value.get("text")), int(start) if start.isdecimal() else 0


def _is_unicode(row: Row) -> bool:
    try:
        json.dumps(row, ensure_ascii=False).encode()
    except UnicodeEncodeError:
        return False
    return True
