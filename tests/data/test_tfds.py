import hashlib
import http.server
import shutil
import socket
import threading
from pathlib import Path

import pytest
import tensorflow_datasets as tfds
from tensorflow_datasets.core.download.checksums import UrlInfo
from tensorflow_datasets.core.utils import gcs_utils

from tf_transformer.data.parallel.corpus import read_corpus, read_training_data
from tf_transformer.data.practice.grammar import generate_splits
from tf_transformer.data.tfds import builders

TEXT = tfds.features.Text()


class Tiny(tfds.core.GeneratorBasedBuilder, skip_registration=True):
    """A real data set whose features and rows are class attributes."""

    VERSION = tfds.core.Version("1.0.0")
    supervised_keys = None

    def _info(self):
        return tfds.core.DatasetInfo(
            builder=self, features=self.features, supervised_keys=self.supervised_keys
        )

    def _split_generators(self, dl_manager):
        return {name: self._generate_examples(rows) for name, rows in self.rows().items()}

    def _generate_examples(self, rows):
        yield from enumerate(rows)


class TinyTranslation(Tiny):
    features = tfds.features.Translation(["en", "pt"])
    supervised_keys = ("pt", "en")

    def rows(self):
        train = [{"pt": f"número {n}\n", "en": f"number {n}\n"} for n in range(20)]
        return {"train": train, "validation": [{"pt": "olá", "en": "hello"}]}


class TinyTalks(Tiny):
    features = tfds.features.FeaturesDict(
        {
            "talk_name": TEXT,
            "translations": tfds.features.TranslationVariableLanguages(["de", "en", "zh-cn"]),
        }
    )

    def rows(self):
        rows = [
            {"de": "ja", "en": "yes", "zh-cn": "是"},
            {"en": "no", "zh-cn": "不"},
            {"de": "gut", "en": "good"},
            {"en": "well", "zh-cn": ""},
        ]
        return {"train": [{"talk_name": "talk", "translations": row} for row in rows]}


class TinyTatoeba(Tiny):
    keys = ("source_language", "source_sentence", "target_language", "target_sentence")
    features = tfds.features.FeaturesDict(dict.fromkeys(keys, TEXT))

    def rows(self):
        rows = [
            ("zh", "是\n", "en", "yes\n"),
            ("zh", "不\n", "en", "no\n"),
            ("zh", b"\xff", "en", "x"),
        ]
        return {"train": [dict(zip(self.keys, row, strict=True)) for row in rows]}


class TinyLabels(Tiny):
    features = tfds.features.FeaturesDict(
        {"text": TEXT, "label": tfds.features.ClassLabel(num_classes=2)}
    )


class TinyRemote(TinyTranslation):
    url = None

    def _split_generators(self, dl_manager):
        lines = Path(dl_manager.download(self.url)).read_text("utf-8").splitlines()
        rows = [dict(zip(("pt", "en"), line.split("\t"), strict=True)) for line in lines]
        return {"train": self._generate_examples(rows)}


class OneFile(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200 if self.path == "/pairs.tsv" else 404)
        self.end_headers()
        self.wfile.write(b"sim\tyes\n")

    def log_message(self, *arguments):
        pass


@pytest.fixture(autouse=True)
def data_dir(tmp_path, monkeypatch):
    """A fresh TFDS folder. Cloud look-ups are switched on, but fail the test before they start."""
    monkeypatch.setattr(gcs_utils, "GCS_ROOT_DIR", str(tmp_path / "cloud"))

    def no_cloud(path):
        pytest.fail(f"looked for {path}")

    monkeypatch.setenv("TFDS_DATA_DIR", str(tmp_path))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(gcs_utils, "_is_gcs_disabled", False)
    monkeypatch.setattr(gcs_utils, "exists", no_cloud)
    return tmp_path


@pytest.fixture
def server():
    with http.server.HTTPServer(("127.0.0.1", 0), OneFile) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_translation_features_are_prepared_quietly_in_the_data_dir(data_dir, capsys):
    corpus = read_corpus("tfds:tiny_translation")
    assert (corpus.source, corpus.target) == ("pt", "en")
    assert set(corpus.pairs) == {(f"número {n}", f"number {n}") for n in range(20)}
    assert (data_dir / "tiny_translation" / "1.0.0").is_dir()
    assert capsys.readouterr() == ("", "")


def test_direction_versions_and_slices():
    assert read_corpus("tfds:tiny_translation:validation", "EN").pairs == [("hello", "olá")]
    pairs = read_corpus("tfds:tiny_translation:1.0.0").pairs
    assert read_corpus("tfds:tiny_translation:1.*.*:train[:10%]").pairs == pairs[:2]
    assert len(read_corpus("tfds:tiny_translation:train+validation").pairs) == 21


def test_rows_with_varying_languages(refusal):
    corpus = read_corpus("tfds:tiny_talks", "zh", "en")
    assert set(corpus.pairs) == {("是", "yes"), ("不", "no")}
    assert corpus.skipped == {"lacks one of the languages": 1, "one side is empty": 1}
    assert "has the languages de, en, zh-cn" in refusal(read_corpus, "tfds:tiny_talks")


def test_rows_that_name_their_languages(refusal):
    corpus = read_corpus("tfds:tiny_tatoeba")
    assert (corpus.source, corpus.target, corpus.skipped) == ("zh", "en", {"not UTF-8": 1})
    assert set(read_corpus("tfds:tiny_tatoeba", "en", "zh").pairs) == {("yes", "是"), ("no", "不")}
    assert "from zh, en" in refusal(read_corpus, "tfds:tiny_tatoeba", "fr", "en")


@pytest.mark.parametrize(
    ("data", "valid", "sizes"),
    [
        ("tfds:tiny_translation", None, [20, 1]),
        ("tfds:tiny_translation:train", None, [19, 1]),
        ("tfds:tiny_translation:train[:10]", "tfds:tiny_translation", [10, 1]),
        ("tfds:tiny_translation", "tfds:tiny_translation:train[:3]", [20, 3]),
        ("tfds:tiny_tatoeba", None, [1, 1]),
    ],
)
def test_where_validation_comes_from(data, valid, sizes):
    corpora = read_training_data(data, valid, None, None, 0)
    assert [len(corpus.pairs) for corpus in corpora] == sizes


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        ("tfds:tiny_translation:test", "no split 'test'"),
        ("tfds:tiny_translation:train[oops]", "one of train, validation"),
        ("tfds:tiny_translation:train[:0]", "is empty"),
        ("tfds:tiny_translation:9.0.0", "check its config and version"),
        ("tfds:tiny_translation/none", "it has no configs"),
        ("tfds:ted_hrlr_translate/pt_en", "configs include pt_to_en"),
        ("tfds:tiny_translatoin", "did you mean tiny_translation?"),
        ("tfds:tiny_labels", "holds no translations"),
    ],
)
def test_mistakes_are_named(refusal, data, expected):
    assert expected in refusal(read_corpus, data)


def test_an_unknown_language_is_refused_before_any_download(refusal, data_dir):
    assert "from en, pt" in refusal(read_corpus, "tfds:tiny_remote", "fr", "en")
    assert not list(data_dir.iterdir())


def test_missing_and_damaged_shards(refusal, data_dir):
    read_corpus("tfds:tiny_translation")
    (shard,) = data_dir.rglob("*-train.tfrecord*")
    shard.write_bytes(shard.read_bytes()[:-9])
    assert "damaged" in refusal(read_corpus, "tfds:tiny_translation")
    shard.unlink()
    assert "a split that is there (validation)" in refusal(read_corpus, "tfds:tiny_translation")


def test_a_failed_download_is_one_line_and_can_be_tried_again(server, monkeypatch, refusal, capsys):
    monkeypatch.setattr(TinyRemote, "url", f"{server}/gone.tsv")
    message = refusal(read_corpus, "tfds:tiny_remote")
    assert "could not download" in message and "404" in message
    assert capsys.readouterr() == ("", "")
    monkeypatch.setattr(TinyRemote, "url", f"{server}/pairs.tsv")
    assert read_corpus("tfds:tiny_remote").pairs == [("sim", "yes")]


def test_an_unreachable_server_is_one_line(monkeypatch, refusal):
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        port = not_listening.getsockname()[1]
        monkeypatch.setattr(TinyRemote, "url", f"http://127.0.0.1:{port}/pairs.tsv")
        assert "check the network" in refusal(read_corpus, "tfds:tiny_remote")


def test_the_practice_corpus_needs_no_writable_data_dir(write, monkeypatch):
    # Nothing can be made below a file, not even by root.
    monkeypatch.setenv("TFDS_DATA_DIR", write("a-file", "") + "/tfds")
    training, validation = read_training_data("tfds:practice_zh_en", None, None, None, 0)
    test = read_corpus("tfds:practice_zh_en", default_split="test")
    assert (training.source, training.target) == ("zh", "en")
    for corpus, name in [(training, "train"), (validation, "validation"), (test, "test")]:
        assert sorted(corpus.pairs) == sorted(generate_splits()[name])


def test_the_real_ted_files(shared_data, monkeypatch, refusal):
    monkeypatch.setenv("TFDS_DATA_DIR", str(shared_data / "tfds"))
    name = "tfds:ted_hrlr_translate/pt_to_en"
    training, validation = read_training_data(f"{name}:test", name, None, None, 0)
    assert (training.source, len(training.pairs), len(validation.pairs)) == ("pt", 1803, 1193)
    assert "(validation, test)" in refusal(read_corpus, name)


@pytest.fixture
def cloud(data_dir, server, monkeypatch):
    """Makes `tiny_remote` one of TFDS's own, with a host that is down and a folder as its cloud."""
    monkeypatch.setattr(TinyRemote, "url", f"{server}/pairs.tsv")
    read_corpus("tfds:tiny_remote")
    (data_dir / "cloud/datasets").mkdir(parents=True)
    shutil.move(data_dir / "tiny_remote", data_dir / "cloud/datasets")
    shutil.rmtree(data_dir / "downloads")
    url, checksum = f"{server}/gone.tsv", hashlib.sha256(b"um\tone\n").hexdigest()
    monkeypatch.setattr(TinyRemote, "url", url)
    monkeypatch.setattr(TinyRemote, "url_infos", {url: UrlInfo(7, checksum, "pairs.tsv")})
    monkeypatch.setattr(builders, "_CATALOGUE", TinyRemote.__module__)
    monkeypatch.setattr(gcs_utils, "exists", lambda path: Path(path).exists())
    monkeypatch.setattr(gcs_utils, "_is_gcs_disabled", True)  # as TFDS has it
    return data_dir / "cloud/datasets/tiny_remote"


def test_the_prepared_copy_spares_the_download_host(cloud, capsys):
    assert read_corpus("tfds:tiny_remote").pairs == [("sim", "yes")]
    assert capsys.readouterr() == ("", "")


def test_a_prepared_copy_that_fails_leaves_the_download_host(cloud, server, monkeypatch):
    (cloud / "1.0.0/dataset_info.json").unlink()
    monkeypatch.setattr(TinyRemote, "url", f"{server}/pairs.tsv")
    assert read_corpus("tfds:tiny_remote").pairs == [("sim", "yes")]


def test_an_archive_put_where_the_message_says_is_used_and_no_cloud(
    cloud, data_dir, refusal, monkeypatch
):
    shutil.rmtree(cloud)
    manual = data_dir / "downloads/manual"
    message = refusal(read_corpus, "tfds:tiny_remote")
    assert f"fetch {TinyRemote.url}" in message and f"as pairs.tsv in {manual}" in message
    manual.mkdir(parents=True, exist_ok=True)
    (manual / "pairs.tsv").write_bytes(b"um\tone\n")
    monkeypatch.setattr(gcs_utils, "exists", lambda path: pytest.fail(f"looked for {path}"))
    assert read_corpus("tfds:tiny_remote").pairs == [("um", "one")]
