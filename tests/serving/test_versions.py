import logging
import os
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.serving.client import wait_until
from tf_transformer import InputError
from tf_transformer.serving.served_model import ServedModel
from tf_transformer.serving.sources import Source, find_sources

WEIGHTS = "variables/variables.data-00000-of-00001"


@pytest.mark.end_to_end
def test_versions_come_and_go_without_a_failed_request(changing, caplog):
    client, base = changing
    caplog.set_level(logging.INFO, "tf_transformer")
    logging.getLogger("tf_transformer").addHandler(caplog.handler)  # `serve` stops propagation
    done = threading.Event()

    def ask_all_the_while():
        answers = set()
        while not done.wait(0.05):
            answers.update(client.translate("一二。"))
        return answers

    def version():
        return client.ask("/v1/models/numbers")[1]["model_version_status"][0]["version"]

    with ThreadPoolExecutor() as pool:
        asking = pool.submit(ask_all_the_while)
        try:
            (base / "3").mkdir()
            os.truncate(shutil.copytree(base / "1", base / "2") / WEIGHTS, 1000)
            wait_until(lambda: "version 2 did not load, so version 1 serves" in caplog.text)
            assert "3 has no saved_model.pb" in caplog.text
            assert version() == "1"

            shutil.copy(base / "1" / WEIGHTS, base / "2" / WEIGHTS)  # the copy is finished
            wait_until(lambda: version() == "2")
            assert client.ask("/v1/models/numbers/versions/1")[0] == 404

            (base / "stable").symlink_to("1")
            (base / "canary").symlink_to("2")
            labels = {"stable": 1, "canary": 2}
            wait_until(lambda: client.ask("/v1/models")[1]["models"][0]["labels"] == labels)
            for path, number in (
                ("labels/stable", "1"),
                ("versions/1", "1"),
                ("labels/canary", "2"),
            ):
                path = f"/v1/models/numbers/{path}"
                assert client.ask(f"{path}/metadata")[1]["model_spec"]["version"] == number
                assert client.ask(f"{path}:predict", {"instances": ["一二。"]})[0] == 200
            assert version() == "2"
            shutil.rmtree(base / "2")
            wait_until(lambda: version() == "1")
            shutil.rmtree(base)
            assert not client.core.models["numbers"].refresh()
        finally:
            done.set()
    assert asking.result() == {"two one."}
    assert client.metric("tf_transformer_failed_loads") == 2  # each was tried just once


@pytest.mark.parametrize("name", ["saved_model.pb", "assets.extra/tokenizer.model"])
def test_a_model_with_no_working_version_is_refused(trained_run, tmp_path, name):
    os.truncate(shutil.copytree(trained_run / "saved_model/1", tmp_path / "1") / name, 100)
    with pytest.raises(InputError, match="damaged"):
        ServedModel("broken", Source(tmp_path, watched=True))


def test_names_and_versions_come_from_the_folders(trained_run):
    base = trained_run / "saved_model"
    sources = find_sources([f"{trained_run}/", f"a={base}", f"b={base / '1'}", "zh-en"])
    assert list(sources) == ["run", "a", "b", "zh-en"]
    assert sources["run"] == sources["a"] == Source(base, watched=True)
    assert sources["b"] == Source(base / "1", watched=False)
    assert list(sources["zh-en"].versions()) == [1]


@pytest.mark.parametrize(
    ("models", "cause"),
    [
        (["zh-en", "zh-en=en-zh"], "two models"),
        (["a:b=zh-en"], "cannot be a model's name"),
        (["=zh-en"], "cannot be a model's name"),
        (["a="], "NAME=PATH"),
        (["a=nowhere"], "not a run folder"),
    ],
)
def test_a_bad_model_argument_is_refused(models, cause):
    with pytest.raises(InputError, match=cause):
        find_sources(models)
