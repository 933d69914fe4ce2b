"""`opus_pairs`, and TED's archived copy, through TFDS's own downloads from a loopback server."""

import hashlib
import http.server
import io
import socket
import sys
import tarfile
import threading
import zipfile

import pytest
import tensorflow_datasets as tfds
from tensorflow_datasets.core.download.checksums import UrlInfo
from tensorflow_datasets.core.utils import gcs_utils

from tf_transformer.data.languages import in_script
from tf_transformer.data.linked_pairs import folded
from tf_transformer.data.parallel.corpus import read_corpus, read_training_data
from tf_transformer.data.tfds import builders, downloads, opus

MIRROR = "TF_TRANSFORMER_OPUS_MIRROR"
TATOEBA = "/OPUS-Tatoeba/v2023-04-12/moses/cmn-en.txt.zip"
ZH_EN = "tfds:opus_pairs/tatoeba.zh-en"
SPLITS = ("train", "validation", "test")
PAGE = b"<!DOCTYPE html><html><body>Back soon</body></html>"
BOOKS = [(f"这是第{n}本书", f"This is book {n}") for n in range(100)]


def zipped(members):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name, content in {"README": "About", "LICENSE": "Terms", **members}.items():
            archive.writestr(name, content)
    return file.getvalue()


def archive_of(pairs, prefix="Tatoeba.cmn-en", codes=("cmn", "en")):
    sides = ("".join(f"{pair[n]} \n" for pair in pairs) for n in (0, 1))
    return zipped({f"{prefix}.{code}": side for code, side in zip(codes, sides, strict=True)})


GOOD = archive_of(BOOKS)


class Files(http.server.BaseHTTPRequestHandler):
    """A path has a status, a body, or a body with the length that is claimed for it."""

    def do_GET(self):
        self.server.asked.append(self.path)
        answer = self.server.files.get(self.path, 404)
        if isinstance(answer, int):
            return self.send_error(answer)
        body, length = answer if isinstance(answer, tuple) else (answer, len(answer))
        self.send_response(200)
        if length:
            self.send_header("Content-Length", str(length))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


@pytest.fixture(autouse=True)
def mirror(tmp_path, monkeypatch):
    """The only host there is, with a fresh TFDS folder and nothing in Google's cloud storage."""
    with http.server.HTTPServer(("127.0.0.1", 0), Files) as server:
        server.files, server.asked = {TATOEBA: GOOD}, []
        server.url = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setenv(MIRROR, server.url + "/")
        monkeypatch.setenv("TFDS_DATA_DIR", str(tmp_path))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(gcs_utils, "exists", lambda path: False)
        monkeypatch.setattr(builders, "_DOWNLOAD_RETRIES", 0)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def splits_of(name):
    return {split: read_corpus(f"{name}:{split}").pairs for split in SPLITS}


def files_in(folder):
    return [
        path.name for path in folder.rglob("*") if path.is_file() and ".config" not in path.parts
    ]


def assert_disjoint(splits):
    sentences = [{folded(text) for pair in pairs for text in pair} for pairs in splits.values()]
    assert len(set.union(*sentences)) == sum(map(len, sentences))


def test_the_real_tatoeba(shared_data, mirror):
    members = {file.name: file.read_bytes() for file in (shared_data / "opus-tatoeba").iterdir()}
    mirror.files[TATOEBA] = zipped(members)
    splits = splits_of(ZH_EN)
    assert [len(pairs) for pairs in splits.values()] == [43_337, 991, 998]
    assert_disjoint(splits)
    chinese = "".join(zh for pairs in splits.values() for zh, _ in pairs)
    assert "我们试试看！" in chinese and not set("們試這說") & set(chinese)


def test_training_gets_the_fixed_splits_from_one_quiet_download(mirror, capsys):
    training, validation = read_training_data(ZH_EN)
    assert (training.source, training.target) == ("zh", "en")
    splits = splits_of("tfds:opus_pairs/TaToEbA.zh-en")
    assert (splits["train"], splits["validation"]) == (training.pairs, validation.pairs)
    assert sorted(pair for pairs in splits.values() for pair in pairs) == sorted(BOOKS)
    # Scores stay comparable only while these do not change.
    assert [BOOKS.index(pair) for pair in splits["validation"]] == [3, 62, 10, 34, 19]
    assert mirror.asked == [TATOEBA]
    assert capsys.readouterr() == ("", "")


def test_splits_share_no_sentence_and_ignore_direction_script_and_order(mirror):
    pairs = []
    for n in range(200):  # each is a chain of three, linked by script and then by case
        pairs += [(f"这本书{n}", f"a {n}"), (f"這本書{n}", f"b {n}"), (f"那本书{n}", f"B  {n}")]
    mirror.files[TATOEBA] = archive_of(pairs)
    mirror.files[TATOEBA.replace("v2023-04-12", "v2")] = archive_of(pairs[::-1])
    splits = splits_of(ZH_EN)
    assert [len(pairs) for pairs in splits.values()] == [540, 30, 30]
    assert_disjoint(splits)
    assert splits_of("tfds:opus_pairs/tatoeba.v2.zh-en") == splits
    for split, back in splits_of("tfds:opus_pairs/tatoeba.en-zh_Hant").items():
        assert set(back) == {(en, in_script(zh, "zh-Hant")) for zh, en in splits[split]}


@pytest.mark.parametrize(
    ("code", "expected"), [("zh", ["汉语"]), ("zh_hant", ["漢語"]), ("cmn", ["汉语", "漢語"])]
)
def test_the_script_is_chosen_and_repeats_are_kept_once(mirror, code, expected):
    mirror.files[TATOEBA] = archive_of([*BOOKS, *[("汉语", "Chinese"), ("漢語", "Chinese")] * 2])
    pairs = read_corpus(f"tfds:opus_pairs/tatoeba.{code}-en:all").pairs
    assert sorted(zh for zh, en in pairs if en == "Chinese") == expected


def test_another_corpus_from_a_folder_with_lines_that_are_left_out(tmp_path, monkeypatch):
    folder = tmp_path / "mirror/OPUS-My-Books/v1.1/moses"
    folder.mkdir(parents=True)
    members = {
        "My-Books.de-pt_BR.de": "eins\n\nzwei\u2028drei\nvier\nfünf\n",
        "My-Books.de-pt_BR.pt_BR": b"um\nzero\ndois\n\xff\ncinco",
        "My-Books.de-pt_BR.ids": "1\n",
    }
    (folder / "de-pt_BR.txt.zip").write_bytes(zipped(members))
    monkeypatch.setenv(MIRROR, str(tmp_path / "mirror"))
    for _ in ("prepared", "read from its files"):
        corpus = read_corpus("tfds:opus_pairs/My-Books.v1.1.pt_BR-de:all")
        assert [source for source, _ in sorted(corpus.pairs)] == ["cinco", "dois", "um"]
        assert ("cinco", "fünf") in corpus.pairs and not corpus.skipped


@pytest.mark.parametrize("name", ["opus_pairs/tatoeba.zh-en", "opus_pairs/tatoeba.en-zh"])
def test_tfds_load(tmp_path, name):
    test = tfds.load(name, split="test", data_dir=tmp_path, as_supervised=True)
    pairs = [(source.decode(), target.decode()) for source, target in test.as_numpy_iterator()]
    assert len(pairs) == 5 and pairs == read_corpus(f"tfds:{name}:test").pairs


@pytest.mark.parametrize(
    ("name", "path"),
    [
        ("TED2020.zh-en", "OPUS-TED2020/v1/moses/en-zh_cn.txt.zip"),
        ("news-commentary.v18.zh_hant-de", "OPUS-News-Commentary/v18/moses/de-zh.txt.zip"),
        ("globalvoices.fr-en", "OPUS-GlobalVoices/v2018q4/moses/en-fr.txt.zip"),
        ("QED.v2.0a.zh-en", "OPUS-QED/v2.0a/moses/en-zh.txt.zip"),
    ],
)
def test_names_lead_to_archives(name, path):
    assert opus.parse_config(name).archive == path


@pytest.mark.parametrize(
    ("name", "start"),
    [
        ("tatoeba", "opus_pairs/tatoeba names no corpus and language pair"),
        ("Europarl.de-en", "opus_pairs knows no version of Europarl"),
        ("tatoeba.zh-cmn", "opus_pairs/tatoeba.zh-cmn names one language twice"),
    ],
)
def test_a_wrong_name_is_refused_before_any_download(mirror, refusal, name, start):
    assert refusal(read_corpus, f"tfds:opus_pairs/{name}").startswith(start)
    assert not mirror.asked


FAILURES = {
    "cut": ((GOOD[:999], len(GOOD)), "the download was cut off"),
    "cut, with no length": ((GOOD[:999], None), "the download was cut off"),
    "404": (404, "the server answered HTTP 404"),
    "503": (503, "the server answered HTTP 503"),
    "page": (PAGE, "may be an HTML error page"),
    "damaged": (GOOD.replace(b"book 50", b"boom 50"), "is a damaged or cut-off archive"),
    "other codes": (archive_of(BOOKS, codes=("zh", "en")), "no file that ends in .cmn"),
    "uneven": (archive_of([*BOOKS, ("一\n二", "one")]), "different numbers of lines"),
    "empty": (archive_of([]), "no sentence pairs"),
    "all linked": (archive_of([(zh, "book") for zh, _ in BOOKS]), "too few unrelated pairs"),
}


@pytest.mark.parametrize(("answer", "cause"), FAILURES.values(), ids=FAILURES)
def test_a_bad_download_is_one_line_and_leaves_nothing(
    mirror, refusal, tmp_path, capsys, answer, cause
):
    mirror.files[TATOEBA] = answer
    line = refusal(read_corpus, ZH_EN)
    assert line.startswith(f"cannot use {mirror.url}{TATOEBA} (") and cause in line
    assert capsys.readouterr() == ("", "")
    assert files_in(tmp_path) == []
    mirror.files[TATOEBA] = GOOD
    assert len(read_corpus(ZH_EN).pairs) == 90


def test_a_mirror_that_is_not_there(refusal, monkeypatch, tmp_path):
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        monkeypatch.setenv(MIRROR, f"http://127.0.0.1:{not_listening.getsockname()[1]}")
        assert "(the host cannot be reached)" in refusal(read_corpus, ZH_EN)
    monkeypatch.setenv(MIRROR, str(tmp_path / "absent"))
    line = refusal(read_corpus, ZH_EN)
    assert "No such file" in line and MIRROR in line


TED = "tfds:ted_hrlr_translate/pt_to_en"


@pytest.fixture
def talks(mirror, monkeypatch):
    """A tiny archive, which TFDS's own builder expects at /host, with its copy at /copy."""
    with tarfile.open(fileobj=(file := io.BytesIO()), mode="w:gz") as archive:
        for split in ("train", "dev", "test"):
            for language, text in [("pt", b"sim\n"), ("en", b"yes\n")]:
                member = tarfile.TarInfo(f"datasets/pt_to_en/{language}.{split}")
                member.size = len(text)
                archive.addfile(member, io.BytesIO(text))
    content, builder = file.getvalue(), tfds.builder_cls("ted_hrlr_translate")
    ((real_url, real),) = builder.url_infos.items()
    assert downloads.ARCHIVED_COPIES[real_url].endswith(real_url)
    url = f"{mirror.url}/host.tar.gz"
    expected = UrlInfo(len(content), hashlib.sha256(content).hexdigest(), real.filename)
    monkeypatch.setattr(sys.modules[builder.__module__], "_DATA_URL", url)
    monkeypatch.setattr(builder, "url_infos", {url: expected})
    monkeypatch.setitem(downloads.ARCHIVED_COPIES, url, f"{mirror.url}/copy.tar.gz")
    mirror.files["/copy.tar.gz"] = content
    return content


def test_teds_own_host_comes_first(mirror, talks):
    mirror.files["/host.tar.gz"] = talks
    assert read_corpus(TED).pairs == [("sim", "yes")]
    assert mirror.asked == ["/host.tar.gz"]


@pytest.mark.parametrize("answer", [404, PAGE, (b"\x1f\x8b", 999)], ids=["404", "page", "cut"])
def test_ted_comes_from_the_archived_copy_if_its_host_fails(mirror, talks, answer, capsys):
    mirror.files["/host.tar.gz"] = answer
    assert read_corpus(TED).pairs == [("sim", "yes")]
    assert mirror.asked == ["/host.tar.gz", "/copy.tar.gz"]
    assert capsys.readouterr() == ("", "")


def test_a_copy_of_ted_with_another_checksum_is_refused(mirror, talks, refusal, tmp_path):
    mirror.files["/host.tar.gz"] = (talks[:50], len(talks))
    mirror.files["/copy.tar.gz"] = talks[:4] + b"\1\2\3\4" + talks[8:]  # only its date differs
    line = refusal(read_corpus, TED)
    assert "cut off; for the archived copy, the file does not have TFDS's checksum" in line
    assert files_in(tmp_path) == []
    mirror.files["/copy.tar.gz"] = talks
    assert read_corpus(TED).pairs == [("sim", "yes")]


def test_a_users_own_archive_of_ted_is_not_replaced(mirror, talks, refusal, tmp_path):
    own = tmp_path / "downloads/manual/qi18naacl-dataset.tar.gz"
    own.parent.mkdir(parents=True)
    own.write_bytes(PAGE)
    assert "wrong checksum" in refusal(read_corpus, TED)
    assert own.read_bytes() == PAGE and not mirror.asked
