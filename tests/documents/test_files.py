import os
from xml.etree import ElementTree

import polib
import pytest

from tests.documents.translators import always, identity, show, upper
from tests.fresh_process import run_python
from tf_transformer.documents import files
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


def test_a_long_file_shows_progress(translated, capsys):
    batches, text = [], "".join(f"This is sentence {n}.\n" for n in range(3000))
    assert (
        translated("a.txt", text.encode(), recording(batches), progress=True)
        == text.upper().encode()
    )
    assert len(batches) > 2
    assert "100%" in capsys.readouterr().err


FRENCH = "Nous sommes allés au marché ce matin, et nous avons acheté des légumes pour le dîner. "
ENGLISH = "We went to the market this morning, and we bought some vegetables for dinner. "


@pytest.mark.parametrize(
    ("text", "language", "found"),
    [
        (FRENCH * 2, "en", "French, but the model reads English"),
        ("今天早上我们去了市场，买了一些晚饭吃的蔬菜。" * 3, "en", "Chinese"),
        (ENGLISH * 300, "zh", "English, but the model reads Chinese"),
    ],
    ids=["fr", "zh", "en"],
)
def test_a_file_in_another_language_is_refused_by_its_name(translated, text, language, found):
    with pytest.raises(InputError, match=f"is written in {found}"):
        translated("a.txt", text.encode(), pytest.fail, language=language)


@pytest.mark.parametrize(
    ("text", "language"),
    [(FRENCH * 9 + ENGLISH * 9, "en"), ("Le chat.", "en"), (FRENCH * 9, "source")],
    ids=["mixed", "short", "unknown"],
)
def test_a_file_that_may_be_in_the_source_language_is_translated(translated, text, language):
    assert translated("a.txt", text.encode(), language=language) == text.upper().encode()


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


def test_an_existing_catalogue_keeps_its_translations_and_gets_the_new_entries(tmp_path):
    source, out = tmp_path / "m.pot", tmp_path / "fr.po"
    source.write_text(
        "".join(f'#: a.c:1\nmsgid "{each}"\nmsgstr ""\n\n' for each in ("Yes", "No", "New"))
    )
    header = 'msgid ""\nmsgstr "Language: fr\\n"\n\n'
    kept = '# Checked\nmsgid "Yes"\nmsgstr "Oui"\n\nmsgid "Gone"\nmsgstr "Parti"\n\n'
    out.write_text(header + kept + 'msgid "No"\nmsgstr ""\n')
    translate_document(source, out, upper, "en", "fr")
    first = out.read_text()
    assert kept in first
    found = {entry.msgid: (entry.msgstr, entry.fuzzy) for entry in polib.pofile(first)}
    assert found == {
        "Yes": ("Oui", False),
        "Gone": ("Parti", False),
        "No": ("NO", True),
        "New": ("NEW", True),
    }
    translate_document(source, out, pytest.fail, "en", "fr")
    assert out.read_text() == first


def xliff(version, *units):
    if version == "1.2":
        body = "".join(f'<trans-unit id="{name}">{inside}</trans-unit>' for name, inside in units)
        return f'<xliff version="1.2"><file source-language="en"><body>{body}</body></file></xliff>'
    body = "".join(
        f'<unit id="{name}"><segment>{inside}</segment></unit>' for name, inside in units
    )
    return f'<xliff version="2.0" srcLang="en"><file id="f">{body}</file></xliff>'


@pytest.mark.parametrize("version", ["1.2", "2.0"])
def test_an_existing_xliff_file_keeps_its_translations_and_gets_the_new_units(tmp_path, version):
    source, out = tmp_path / "m.xlf", tmp_path / "fr.xlf"
    source.write_text(xliff(version, *((n, f"<source>{n}</source>") for n in ("Yes", "No", "New"))))
    done = "Yes", "<source>Yes</source><target>Oui</target>"
    out.write_text(xliff(version, done, ("No", '<source>No</source><target xml:lang="de"/>')))
    translate_document(source, out, upper, "en", "fr")
    targets = list(ElementTree.parse(out).iter("target"))
    assert [target.text for target in targets] == ["Oui", "NO", "NEW"]
    assert targets[1].get("{http://www.w3.org/XML/1998/namespace}lang") == "fr"


@pytest.mark.parametrize(
    ("name", "template", "existing", "cause"),
    [
        ("a.po", 'msgid "a"\nmsgstr ""\n', "My notes", "not valid PO"),
        ("a.po", 'msgid "a"\nmsgstr ""\n', '#~ msgid "a"\n#~ msgstr "b"\n', "obsolete"),
        ("a.xlf", xliff("1.2"), xliff("2.0"), "another version"),
        ("a.xlf", *(xliff("1.2", (1, f"<source>{s}</source>")) for s in "ab"), "another source"),
    ],
)
def test_an_output_that_cannot_be_merged_is_left_as_it_is(
    tmp_path, name, template, existing, cause
):
    source, out = tmp_path / name, tmp_path / f"fr.{name}"
    source.write_text(template)
    out.write_text(existing)
    with pytest.raises(InputError, match=cause):
        translate_document(source, out, upper, "en", "fr")
    assert out.read_text() == existing


def test_an_output_keeps_its_mode_and_a_read_only_one_is_not_replaced(tmp_path):
    source, out = tmp_path / "a.txt", tmp_path / "b.txt"
    source.write_text("new")
    out.write_text("old")
    out.chmod(0o440)
    with pytest.raises(InputError, match="read-only"):
        translate_document(source, out, upper, "en", "fr")
    out.chmod(0o640)
    assert out.read_text() == "old"
    translate_document(source, out, upper, "en", "fr")
    assert (out.read_text(), out.stat().st_mode & 0o777) == ("NEW", 0o640)


def test_of_two_runs_with_one_output_the_one_that_fails_changes_nothing(tmp_path):
    source, out = tmp_path / "a.txt", tmp_path / "b.txt"
    source.write_text("text")

    def overtaken(batch):
        assert list(tmp_path.iterdir()) == [source]  # so a kill now would leave nothing behind
        translate_document(source, out, always("quick"), "en", "fr")
        return upper(batch)

    with pytest.raises(InputError, match="changed during the translation"):
        translate_document(source, out, overtaken, "en", "fr")
    assert (out.read_text(), len(list(tmp_path.iterdir()))) == ("quick", 2)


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
