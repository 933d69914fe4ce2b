import os

import pytest

from tests.documents.translators import always, each_string, identity, show, upper
from tests.fresh_process import run_python
from tf_transformer.documents import files, memory
from tf_transformer.documents.files import is_document, translate_document
from tf_transformer.errors import InputError


@pytest.fixture
def translated(tmp_path):
    def translate_bytes(name, data, translate=upper, language="en", **options):
        source, out = tmp_path / name, tmp_path / "new" / name
        source.write_bytes(data)
        translate_document(source, out, translate, language, "fr", **options)
        assert source.read_bytes() == data
        return out.read_bytes()

    return translate_bytes


def recording(batches, translate=upper):
    return lambda batch: batches.append(list(map(show, batch))) or translate(batch)


@pytest.mark.parametrize("name", ["a.txt", "a.MD", "a.html"])
@pytest.mark.parametrize(
    ("mark", "encoding"),
    [("", "utf-8"), ("\ufeff", "utf-8"), ("\ufeff", "utf-16-le"), ("\ufeff", "utf-16-be")],
)
def test_the_form_of_unicode_and_line_endings_are_kept(translated, name, mark, encoding):
    text = f"{mark}Café.\r\n"
    assert translated(name, text.encode(encoding)) == text.upper().encode(encoding)


def test_legacy_text_becomes_utf_8_unless_nothing_changes(translated):
    data = "Le café est très chaud.".encode("cp1252")
    assert translated("a.txt", data, language="fr") == "LE CAFÉ EST TRÈS CHAUD.".encode()
    assert translated("a.txt", data, identity, language="fr") == data
    assert translated("a.txt", "да".encode("koi8-r"), encoding="koi8-r") == "ДА".encode()


@pytest.mark.parametrize("word", [b"tea", b"caf\xe9"])
def test_a_page_keeps_the_encoding_that_it_declares(translated, word):
    head = b'<meta charset="iso-8859-1">'
    assert translated("a.html", head + word, always("é中")) == head + b"\xe9&#20013;"


def test_a_catalogue_becomes_utf_8(translated):
    text = (
        'msgid ""\nmsgstr "Content-Type: text/plain; charset=KOI8-R\\n"\n\nmsgid "да"\nmsgstr ""\n'
    )
    for data in (text.encode("koi8-r"), text.encode("utf-8-sig"), text.encode("utf-16")):
        translation = translated("a.pot", data).decode()
        assert translation.startswith("msgid")
        assert "charset=UTF-8" in translation
        assert 'msgstr "ДА"' in translation


def test_repeated_segments_are_translated_once(translated):
    batches = []
    page = b"Run `a` in [it](b).\n\n# Run `c` in *it*.\n\nRun `a`\nin [it](d).\n"
    translation = translated("a.md", page, recording(batches))
    assert translation == b"RUN `a` IN [IT](b).\n\n# RUN `c` IN *IT*.\n\nRUN `a` IN [IT](d).\n"
    assert batches == [["Run ◊ in ⟨it⟩."]]


@pytest.mark.parametrize("sentence", ["This is sentence {}. ", "word{} ", "这是第{}句。"])
def test_one_very_long_line_shows_progress(translated, capsys, sentence):
    batches = []
    line = "".join(map(sentence.format, range(3000)))
    translation = translated(
        "a.txt",
        line.encode(),
        recording(batches, each_string(lambda text: text.upper().replace("这", "那"))),
        progress=True,
    )
    assert translation.decode() == line.upper().replace("这", "那")
    assert len(batches) > 2
    assert max(len(text) for batch in batches for text in batch) <= memory.PIECE_CHARACTERS
    assert "100%" in capsys.readouterr().err


def test_the_sentences_of_a_long_line_are_spaced_as_the_target_is(translated):
    assert translated("a.txt", b"It is good. " * 300, always("好。")).decode() == "好。" * 300 + " "
    assert translated("a.txt", "很好。".encode() * 900, always("Good.")) == b" ".join(
        [b"Good."] * 900
    )


def test_short_files_and_callers_who_did_not_ask_see_no_progress(translated, capsys):
    translated("a.txt", b"Short.", progress=True)
    translated("a.txt", "".join(f"Line {n}.\n" for n in range(3000)).encode())
    assert capsys.readouterr() == ("", "")


def test_an_empty_translation_leaves_the_source(translated):
    assert translated("a.md", b"- One\n", always("")) == b"- One\n"


@pytest.mark.parametrize("link", [None, os.symlink, os.link])
def test_the_input_is_never_overwritten(tmp_path, link):
    source = out = tmp_path / "a.txt"
    source.write_text("text")
    if link:
        link(source, out := tmp_path / "b.txt")
    with pytest.raises(InputError, match="is the input"):
        translate_document(source, out, upper, "en", "fr")
    assert source.read_text() == out.read_text() == "text"


def interrupt(batch):
    raise KeyboardInterrupt


@pytest.mark.parametrize(
    ("translate", "error"),
    [(interrupt, KeyboardInterrupt), (lambda batch: [["no code"]], RuntimeError)],
)
def test_a_failure_leaves_the_old_output(tmp_path, translate, error):
    source, out = tmp_path / "a.md", tmp_path / "b.md"
    source.write_text("Some `code`")
    out.write_text("old")
    with pytest.raises(error):
        translate_document(source, out, translate, "en", "fr")
    assert out.read_text() == "old"
    assert sorted(tmp_path.iterdir()) == [source, out]


@pytest.mark.parametrize(
    ("source", "out", "message"),
    [
        ("missing.txt", "out", "is not a file"),
        ("a.docx", "out", r"must end in one of \.txt"),
        ("large.txt", "out", "larger than 1 MB"),
        ("binary.txt", "out", "binary"),
        ("a.txt", "", "is not a file"),
        ("a.txt", "a.docx/out", "cannot be written"),
    ],
)
def test_bad_paths_are_refused_before_any_translation(tmp_path, monkeypatch, source, out, message):
    monkeypatch.setattr(files, "MAX_MEGABYTES", 1)
    contents = {
        "a.txt": b"a",
        "a.docx": b"a",
        "large.txt": b"a" * 1_000_001,
        "binary.txt": b"\0\0\0\1" * 9 + b"\xff",
    }
    for name, data in contents.items():
        (tmp_path / name).write_bytes(data)
    with pytest.raises(InputError, match=message):
        translate_document(tmp_path / source, tmp_path / out, pytest.fail, "en", "fr")
    assert not (tmp_path / "out").exists()


def test_documents_are_known_by_their_suffix(tmp_path):
    assert is_document(tmp_path / "a.XLF")
    assert not is_document(tmp_path / "a.tsv")


def test_documents_need_no_tensorflow():
    loaded = run_python("-c", "import sys, tf_transformer.documents.files; print(*sys.modules)")
    assert not {"tensorflow", "keras"} & set(loaded.stdout.split())
