import gzip
import json

import pyarrow
import pyarrow.parquet
import pytest
from openpyxl import Workbook

from tests.data import formats
from tf_transformer import InputError
from tf_transformer.data.labelled.conll import entities_of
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


def file_with(tmp_path, name, content, columns=None, **options):
    path = tmp_path / name
    content(path) if callable(content) else path.write_bytes(content)
    return TaskFile(path, columns, **options)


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


TAGGED = [
    {"text": "New York is #1", "entities": [(0, 8, "LOC")]},
    {"text": "#rain 7", "entities": []},
]
SENTENCES = [[("New York", "B-LOC"), ("is", "O"), ("#1", "O")], [("#rain", "O"), ("7", "O")]]


def conll(line, before="", first=1):
    return "\n".join(
        before + "".join(line.format(n, *token) + "\n" for n, token in enumerate(tokens, first))
        for tokens in SENTENCES
    ).encode()


@pytest.mark.parametrize(
    "content",
    [
        conll("{1}\t{2}"),
        conll("{1} {2}"),
        conll("{1} \t {2} \t"),
        conll("{1}\tNN\t{2}"),
        conll("{0}\t{1}\t{2}"),
        conll("{0} {1} {2}", first=0),
        conll("{0}\t{1}\tNN\t{2}\t-"),
        conll("{0}\t{1}\t{2}", "#\tweb\n# a remark\n"),
        conll("{1}\t{2}", "# sent_id = 1\n# text = So O\n#newdoc\n# a remark\n#a remark\n"),
        conll("{1} _ _ {2}", "# id 1f\tdomain=en\n"),
        conll("{1} {2}", "# remark\n"),
        b"token\ttag\n" + conll("{1}\t{2}"),
    ],
)
def test_conll_as_it_is_published(tmp_path, content):
    assert file_with(tmp_path, "a.conll", content).tagged_texts() == TAGGED


@pytest.mark.parametrize(
    "content",
    [
        conll("{0}\t{1}\t{2}\tO"),
        conll("{0}\t{1}\t{2}" + "\t_" * 7, "1-2" + "\t_" * 9 + "\n"),
    ],
)
def test_conll_with_several_columns_of_tags_names_the_flag(tmp_path, content, refusal):
    assert "--columns 2," in refusal(file_with(tmp_path, "a.conll", content).tagged_texts)
    assert file_with(tmp_path, "a.conll", content, "2,3").tagged_texts() == TAGGED


NUMBERED = [
    {"tokens": ["New York", "is", "#1"], "ner_tags": [2, 0, 0]},
    {"tokens": ["Not", "yet"], "ner_tags": [-1, -1]},
    {"tokens": ["#rain", "7"], "ner_tags": [0, 0]},
]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.jsonl", "\n".join(map(json.dumps, NUMBERED)).encode()),
        ("a.conll", b"New York\t2\nis\t0\n#1\t0\n\nNot\t-1\n\n#rain\t0\n7\t0\n"),
    ],
)
def test_integer_tags_are_named_by_a_flag(tmp_path, name, content, refusal):
    for too_few in (None, "O,B-PER"):
        file = file_with(tmp_path, name, content, tag_names=too_few)
        assert "integers up to 2" in (message := refusal(file.tagged_texts))
        assert "--tag-names" in message
    file = file_with(tmp_path, name, content, tag_names="O, B-PER, B-LOC")
    assert (file.tagged_texts(), file.skipped) == (TAGGED, {"unlabelled": 1})


def test_integer_tags_are_named_by_parquet_metadata_unless_a_flag_names_them(tmp_path):
    def names(*names):
        return {"feature": {"names": names, "_type": "ClassLabel"}, "_type": "Sequence"}

    features = {"pos_tags": names("X", "Y", "Z"), "ner_tags": names("O", "B-PER", "B-LOC")}
    metadata = {"huggingface": json.dumps({"info": {"features": features}})}
    path = tmp_path / "a.parquet"
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(NUMBERED, metadata=metadata), path)
    assert TaskFile(path).tagged_texts() == TAGGED
    assert TaskFile(path, tag_names=["O", "A", "B"]).tagged_texts()[0]["entities"] == [(0, 8, "B")]


@pytest.mark.parametrize(
    ("labels", "flag", "expected"),
    [
        ("1 0 -1", None, "1 0"),
        ("0.0 -1.0 2.0", None, "0.0 2.0"),
        ("yes -1 no", None, "yes no"),
        ("1 -1", None, "1 -1"),
        ("-2 -1 0", None, "-2 -1 0"),
        ("1 0 -1", "none", "1 0 -1"),
        ("1 ? -1", "?", "1 -1"),
    ],
)
def test_minus_one_marks_an_unlabelled_row_unless_it_is_a_class(tmp_path, labels, flag, expected):
    content = "text,label\n" + "".join(f"film,{label}\n" for label in labels.split())
    file = file_with(tmp_path, "a.csv", content.encode(), unlabelled=flag)
    assert [row["label"] for row in file.labelled_texts()] == expected.split()
    assert file.skipped["unlabelled"] == (labels != expected)
    assert any("--unlabelled none" in note for note in file.notes) == (
        labels != expected and not flag
    )


def test_a_first_record_that_lacks_a_field_hides_nothing(tmp_path):
    content = b'{"premise": "a"}\n{"premise": "b", "hypothesis": "c", "label": 1}'
    file = file_with(tmp_path, "a.jsonl", content)
    assert file.labelled_texts() == [{"text": "b", "text_pair": "c", "label": "1"}]


@pytest.mark.parametrize(
    ("first", "header", "count"),
    [("Text,Label", None, 1), ("a,b", True, 1), ("text,label", False, 2)],
)
def test_a_header_above_numbered_columns_is_no_row(tmp_path, first, header, count):
    file = file_with(tmp_path, "a.csv", f"{first}\nfine,1".encode(), "1,2", header=header)
    assert len(file.labelled_texts()) == count


def test_a_workbooks_cover_sheet_and_total_row_are_counted_and_not_read(tmp_path):
    rows = [["text", "label"], ["a", 1], ["b", "1.0"], ["c", "０"], ["d", 0], ["Total", 2]]
    content = formats.workbook({"About": [["Reviews", "spring"]], "Data": rows})
    file = file_with(tmp_path, "a.xlsx", content)
    assert [row["label"] for row in file.labelled_texts()] == ["1", "1", "０", "０"]
    assert file.skipped == {"on another sheet": 1, "a total": 1}


def test_broken_squad_is_told_the_line(tmp_path, refusal):
    file = file_with(tmp_path, "a.json", b'{\n"data": [],\n}')
    assert "line 3" in refusal(file.questions)
