"""Random rows, written by `csv`, `json` and openpyxl, are read back equal."""

import csv
import json
import random
import re

import pytest

from tests.data import formats
from tf_transformer.data.labelled.task_files import TaskFile
from tf_transformer.data.parallel.corpus import read_corpus

PIECES = [
    *["word", "en", "zh", "1", "-1", "null", "café", "你好", "🙂", "\u2028", "\xa0", " ", "  "],
    *['"', '""', "'", ",", ";", "|", "\t", "\n", "\n\n", "\\", "#", "{", "[", "&amp;", "<b>"],
]
UNICODE = ["utf-8", "utf-8-sig", "utf-16", "utf-32"]


def random_rows(generator):
    def cell():
        pieces = [*generator.choices(PIECES, k=generator.randrange(6)), "Xy"]
        generator.shuffle(pieces)
        return "".join(pieces)

    return [[cell(), cell()] for _ in range(generator.randint(1, 12))]


def delimited(generator, rows):
    text = formats.csv_text(
        rows,
        delimiter=generator.choice(",;|\t"),
        quoting=generator.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
        lineterminator=generator.choice(["\n", "\r\n"]),
    )
    return generator.choice(["a.csv", "a.tsv", "a.txt"]), text.encode(generator.choice(UNICODE))


def records(generator, rows):
    objects = [dict(zip(rows[0], row, strict=True)) for row in rows[1:]]
    escaped = generator.random() < 0.5
    lines = "\n".join(json.dumps(each, ensure_ascii=escaped) for each in objects)
    array = json.dumps(objects, ensure_ascii=escaped, indent=generator.choice([None, 2]))
    return "a.json", generator.choice([lines, array]).encode(generator.choice(UNICODE))


def workbook(generator, rows):
    return "a.xlsx", formats.workbook({"Sheet": rows})


each_writer = pytest.mark.parametrize(
    ("writer", "count"), [(delimited, 300), (records, 100), (workbook, 15)]
)


@each_writer
def test_pairs_come_back_trimmed_and_on_one_line(write, writer, count):
    for seed in range(count):
        generator = random.Random(seed)
        rows = random_rows(generator)
        corpus = read_corpus(write(*writer(generator, [["en", "zh"], *rows])))
        expected = [tuple(re.sub("\n+", " ", cell.strip()) for cell in row) for row in rows]
        assert (corpus.pairs, corpus.skipped) == (expected, {}), seed


@each_writer
def test_labelled_texts_come_back_trimmed(write, writer, count):
    for seed in range(count):
        generator = random.Random(seed)
        rows = random_rows(generator)
        file = TaskFile(write(*writer(generator, [["text", "label"], *rows])))
        expected = [{"text": text.strip(), "label": label.strip()} for text, label in rows]
        assert file.labelled_texts() == expected, seed
