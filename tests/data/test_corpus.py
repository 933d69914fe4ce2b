import gzip
import subprocess
import sys
import zipfile

import pytest

from tf_transformer.data.parallel.corpus import read_corpus, read_training_data

PAIRS = [("Hello", "Hallo"), ("Greetings", "Grüße")]
TSV = "Hello\tHallo\nGreetings\tGrüße\n"


@pytest.fixture
def prefix(tmp_path, write):
    write("train.en", "Hello\nGreetings\n")
    write("train.de", "Hallo\nGrüße\n")
    return str(tmp_path / "train")


@pytest.fixture
def zipped(tmp_path):
    def zipped(members):
        with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
            for name, content in members.items():
                archive.writestr(name, content)
        return str(tmp_path / "a.zip")

    return zipped


def test_reading_files_does_not_import_tensorflow(prefix):
    script = (
        "import sys; from tf_transformer.data.parallel.corpus import read_training_data;"
        "read_training_data(sys.argv[1], None, 'en', 'de', 0);"
        "assert not {'keras', 'tensorflow', 'tensorflow_datasets'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script, prefix], check=True)


def test_aligned_files_are_read_in_the_direction_asked_for(prefix):
    assert read_corpus(prefix, "en", "de").pairs == PAIRS
    corpus = read_corpus(prefix, target="en")
    assert (corpus.source, corpus.pairs) == ("de", [pair[::-1] for pair in PAIRS])


def test_each_aligned_file_has_its_own_encoding_endings_and_packing(tmp_path, write):
    write("news.v2.en.gz", gzip.compress("Hello\r\nGreetings".encode("utf-16")))
    write("news.v2.de_DE", "Hallo\rGrüße\r", "cp1252")
    corpus = read_corpus(str(tmp_path / "news.v2"), "en", "de")
    assert corpus.pairs == PAIRS
    (note,) = corpus.notes
    assert "news.v2.de_DE is not UTF-8, and was read as cp1252: if 'Grüße' is wrong" in note


def test_empty_lines_and_unicode_separators_shift_nothing(prefix, write):
    write("train.en", "a\u2028b\n\nc\fd\n\ne\n\n")
    write("train.de", "1\n2\n3\n\n5\n")
    corpus = read_corpus(prefix, "en", "de")
    assert corpus.pairs == [("a\u2028b", "1"), ("c\fd", "3"), ("e", "5")]
    assert corpus.skipped == {"one side is empty": 1, "empty line": 2}


def test_unequal_files_are_refused_with_both_counts(prefix, write, refusal):
    write("train.en", "line\n" * 1234)
    message = refusal(read_corpus, prefix, "en", "de")
    assert "train.en has 1,234 lines" in message and "train.de has 2:" in message


def test_mistakes_in_paths_and_languages_are_named(prefix, tmp_path, write, refusal):
    assert "no language 'fr': choose --source and --target from de, en" in refusal(
        read_corpus, prefix, "en", "fr"
    )
    assert "choose with --source and --target" in refusal(read_corpus, prefix)
    assert "for a corpus the PREFIX" in refusal(read_corpus, f"{prefix}.en")
    assert "there is no file" in refusal(read_corpus, str(tmp_path / "no" / "such"))
    assert "is a folder" in refusal(read_corpus, str(tmp_path))
    assert "write tfds:NAME" in refusal(read_corpus, "tfds:")
    assert "not read" in refusal(read_corpus, write("a.xml", "<tu>\t<seg>\n"))
    assert "binary" in refusal(read_corpus, write("a.bin", bytes(range(256))))
    write("half.en", "Hello\n")
    assert "half.de are both needed" in refusal(read_corpus, str(tmp_path / "half"), "en", "de")


@pytest.mark.parametrize("pack", [gzip.compress, bytes])
def test_a_gz_name_is_read_whether_or_not_it_is_still_packed(write, pack):
    assert read_corpus(write("a.tsv.gz", pack(TSV.encode()))).pairs == PAIRS


def test_a_zips_paperwork_is_passed_over(zipped):
    members = {"d/": "", "d/_about.txt": "a\tb", "__MACOSX/d/._deu.txt": "\0", "d/deu.txt": TSV}
    assert read_corpus(zipped(members)).pairs == PAIRS


def test_a_zip_may_hold_aligned_files(zipped):
    members = {"README": "", "B.de-en.de": "Hallo\n", "B.de-en.en": "Hello\n", "B.de-en.xml": ""}
    assert read_corpus(zipped(members), "en", "de").pairs == PAIRS[:1]


def test_a_zip_of_several_corpora_is_refused(zipped, refusal):
    assert "(train.tsv, test.tsv)" in refusal(
        read_corpus, zipped({"train.tsv": TSV, "test.tsv": TSV})
    )


def test_archives_that_expand_too_far_are_refused(write, zipped, refusal):
    content = (b"a" * 500 + b"\tb\n") * 20_000
    assert "200 times" in refusal(read_corpus, zipped({"a.tsv": content}))
    assert "200 times" in refusal(read_corpus, write("a.tsv.gz", gzip.compress(content)))


def test_cut_off_archives_are_refused(tmp_path, write, zipped, refusal):
    zipped({"a.tsv": TSV})
    for name, content in [
        ("a.zip", (tmp_path / "a.zip").read_bytes()),
        ("a.gz", gzip.compress(TSV.encode())),
    ]:
        assert "cut-off" in refusal(read_corpus, write(name, content[:-12]))


def test_validation_follows_the_training_corpuss_direction(write):
    data, valid = write("a.tsv", f"en\tde\n{TSV}"), write("b.tsv", "de\ten\nJa\tYes\n")
    training, validation = read_training_data(data, valid, None, None, 0)
    assert (training.pairs, validation.pairs) == (PAIRS, [("Yes", "Ja")])


def test_without_validation_data_a_twentieth_is_held_out(write):
    data = write("a.tsv", "\n" + "".join(f"a{n}\tb{n}\n" for n in range(200)))
    training, validation = read_training_data(data, None, "en", "de", 0)
    assert (len(training.pairs), len(validation.pairs)) == (190, 10)
    assert (validation.source, validation.target) == ("en", "de")
    assert training.skipped + validation.skipped == {"empty line": 1}


def test_a_corpus_with_nothing_to_hold_out_asks_for_valid(write, refusal):
    data = write("a.tsv", "Hi\tHallo\nHello\tHallo\n")
    assert "--valid" in refusal(read_training_data, data, None, None, None, 0)


def test_the_tatoeba_zip_reads_as_downloaded(shared_data):
    corpus = read_corpus(str(shared_data / "tatoeba-fr-en" / "fra-eng.zip"), "en", "fr")
    assert (len(corpus.pairs), corpus.skipped) == (167_130, {})


def test_multi30k_reads_whole(shared_data):
    assert len(read_corpus(str(shared_data / "multi30k" / "train"), "en", "de").pairs) == 29_000
