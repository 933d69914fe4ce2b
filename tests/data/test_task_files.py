import gzip
import json

import pyarrow
import pyarrow.parquet
import pytest
from openpyxl import Workbook

from tf_transformer import InputError
from tf_transformer.data.labelled.tag_files import entities_of
from tf_transformer.data.labelled.task_files import TaskFile

ROWS = [{"text": 'A "fine", café film', "label": "1"}, {"text": "很差", "label": "0"}]
RECORDS = [{"idx": n, "sentence": r["text"], "label": int(r["label"])} for n, r in enumerate(ROWS)]


def workbook(path):
    book = Workbook()
    for row in [["Reviews"], [], ["Label", "Text"], *([int(r["label"]), r["text"]] for r in ROWS)]:
        book.active.append(row)
    book.save(path)


FORMS = {
    "a.tsv": 'sentence\tlabel\nA "fine", café film \t1\n很差\t0\n'.encode("utf-16"),
    "a.csv": 'Label;Text\r\n1;"A ""fine"", café film"\r\n\r\n0;很差\r\n'.encode("utf-8-sig"),
    "a.jsonl.gz": gzip.compress("\n".join(map(json.dumps, RECORDS)).encode()),
    "a.json": json.dumps(RECORDS, indent=1).encode(),
    "a.parquet": lambda path: pyarrow.parquet.write_table(pyarrow.Table.from_pylist(RECORDS), path),
    "a.xlsx": workbook,
}


def file_with(tmp_path, name, content, columns=None):
    path = tmp_path / name
    content(path) if callable(content) else path.write_bytes(content)
    return TaskFile(path, columns)


@pytest.mark.parametrize("name", FORMS)
def test_every_format_gives_the_same_labelled_texts(name, tmp_path):
    assert file_with(tmp_path, name, FORMS[name]).labelled_texts() == ROWS


def test_columns_by_number_with_a_pair_and_a_count_of_what_is_skipped(tmp_path):
    file = file_with(tmp_path, "a.tsv", b"yes\ta\tb\nno\t\tc\nno\td\n", columns="2,3,1")
    assert file.labelled_texts() == [{"text": "a", "text_pair": "b", "label": "yes"}]
    assert file.skipped == {"no text": 1, "too few columns": 1}
    with pytest.raises(InputError, match=r"do not name the text.*--columns"):
        TaskFile(tmp_path / "a.tsv").labelled_texts()


@pytest.mark.parametrize(
    "tags", ["B-PER I-PER B-PER O B-LOC", "I-PER I-PER B-PER O I-LOC", "B-PER E-PER S-PER O S-LOC"]
)
def test_every_tag_scheme_gives_the_same_entities(tags):
    words = ["Anna", "Li", "Bob", "in", "Oslo"]
    assert entities_of(words, tags.split()) == [(0, 7, "PER"), (8, 11, "PER"), (15, 19, "LOC")]


def test_conll_with_its_usual_oddities(tmp_path):
    text = b"-DOCSTART- -X- O\n\n# id = 1\n#\tO\nOslo NNP B-LOC\r\n\t\nhi\tO"
    assert file_with(tmp_path, "a.conll", text).tagged_texts() == [
        {"text": "# Oslo", "entities": [(2, 6, "LOC")]},
        {"text": "hi", "entities": []},
    ]
    with pytest.raises(InputError, match="line 2, needs a word and its tag"):
        file_with(tmp_path, "b.conll", b"a O\nb\n").tagged_texts()


def test_questions_in_squads_form_and_flat_agree(tmp_path):
    asked, context = (
        {"question": "who?", "answers": [{"text": "Bob", "answer_start": 8}]},
        "Bob and Bob",
    )
    nested = {
        "data": [{"paragraphs": [{"context": context, "qas": [asked, asked | {"answers": []}]}]}]
    }
    flat = {
        "question": "who?",
        "context": context,
        "answers": {"text": ["Bob"], "answer_start": [8]},
    }
    expected = [{"question": "who?", "context": context, "answers": ["Bob"], "start": 8}]
    squad = file_with(tmp_path, "a.json", json.dumps(nested).encode("utf-8-sig"))
    assert (squad.questions(), squad.skipped) == (expected, {"no answer": 1})
    assert file_with(tmp_path, "a.jsonl", json.dumps(flat).encode()).questions() == expected


def test_the_public_files_are_read_whole(shared_data):
    assert len(TaskFile(shared_data / "sst2/dev.tsv").labelled_texts()) == 872
    assert len(TaskFile(shared_data / "wnut17/train.conll").tagged_texts()) == 3394
    assert len(TaskFile(shared_data / "xquad/xquad.en.json").questions()) == 1190
    assert len(TaskFile(shared_data / "scitldr/dev.jsonl").summaries()) == 619
