"""Other environments than the newest full one: Colab's, the oldest, and one without TensorFlow."""

import json
import re
import runpy
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest

from tests import readme
from tests.fresh_process import ROOT
from tests.test_install import NewUser
from tf_transformer import Translator
from tf_transformer.export.folders import shipped_translators

pytestmark = pytest.mark.end_to_end
SETUP = ROOT / "setup.cfg"


def uv(*arguments):
    return subprocess.check_output([sys.executable, "-m", "uv", *map(str, arguments)], text=True)


def user_with(venv, folder, *requirements):
    """Has the checkout as its package, and only the libraries that are named."""
    uv("venv", "-q", "--python", sys.executable, venv)
    uv("pip", "install", "-q", "--python", venv, *requirements)
    (packages,) = venv.glob("lib/*/site-packages")
    (packages / "checkout.pth").write_text(f"{ROOT}\n")
    return NewUser(venv, folder)


def test_colab_keeps_every_version_but_three(shared_data, tmp_path):
    lines = (shared_data / "colab/pip-freeze.txt").read_text().splitlines()
    kept = [
        line
        for line in lines
        if re.fullmatch(r"(?!pyarrow=|babel=|tensorflow-metadata=)[\w.-]+==[\w.]+", line)
    ]
    (pins := tmp_path / "colab.txt").write_text("\n".join(kept))
    resolved = uv("pip", "compile", SETUP, "-c", pins, "--python-version", "3.13").split()
    names = ["tensorflow", "tensorflow-text", "keras", "keras-hub", "numpy", "protobuf"]
    assert {line.partition("==")[0] for line in {*kept} & {*resolved}} >= {*names}


SHIPPED = """
import json, sys
import tensorflow as tf, tensorflow_text
from keras_nlp.tokenizers import BytePairTokenizer
from tf_transformer import Translator, internals
from tf_transformer.export.folders import shipped_translators

byte_pairs = BytePairTokenizer({"a": 0, "b": 1, "ab": 2}, ["a b"])
assert internals.merge_byte_pairs(byte_pairs, tf.ragged.constant([["a", "b"]]))[0, 0] == b"ab"
texts = json.loads(sys.argv[1])
found = {name: Translator.load(name).translate(text) for name, text in texts.items()}
graph = tf.saved_model.load(str(shipped_translators()["zh-en"]))
print(json.dumps([found, graph(texts["zh-en"]).numpy().decode(), tf.__version__]))
"""


def test_the_oldest_versions_fit_export_and_translate(tmp_path):
    oldest = "--resolution", "lowest-direct", "-r", SETUP, "transformers>=4.57.6,<5"
    user = user_with(tmp_path / "venv", tmp_path, *oldest)
    texts = dict.fromkeys(shipped_translators(), "It costs 12 dollars.") | {"zh-en": "我想跑步"}
    found, of_graph, tensorflow = json.loads(
        user.run("python", "-c", SHIPPED, json.dumps(texts))[0]
    )
    assert f"tensorflow>={tensorflow.removesuffix('.0')}," in SETUP.read_text()
    assert found == {name: Translator.load(name).translate(text) for name, text in texts.items()}
    assert of_graph == found["zh-en"]

    readme.write_files(tmp_path)
    user.run("python", "-m", "tf_transformer", "train", "pairs.tsv", "--out", "run", "--steps", "2")
    assert Translator.load(tmp_path / "run").source == "zh"
    (_, program), _ = readme.examples("docs/from_keras_io.md")
    printed, _ = user.run("python", "-c", program.replace("epochs=4", "epochs=1"))
    assert (
        Translator.load(tmp_path / "from-keras-io").translate("我想跑步")
        == printed.splitlines()[-1]
    )


SEARCH = """
import importlib.util
from tf_transformer.search import beam_search

assert importlib.util.find_spec("tensorflow") is None
state = model.start(keras.ops.array([[*tokenizer.encode(["dois"])[0], 3]]))
found = beam_search(model.step, state, start_id=2, end_id=3, max_length=5)
print(*tokenizer.decode(keras.ops.convert_to_numpy(found.ids)[:, 0]))
"""


@pytest.mark.parametrize("back_end", ["jax", "torch"])
def test_a_model_fitted_without_tensorflow_becomes_a_translator(
    back_end, tmp_path, monkeypatch, capsys
):
    fitting, exporting = (
        text for kind, text in readme.examples("docs/environments.md") if kind == "python"
    )
    own = f"{back_end}=={version(back_end).partition('+')[0]}"
    user = user_with(tmp_path / "venv", tmp_path, "keras", own, "sentencepiece", "protobuf")
    user.environment["KERAS_BACKEND"] = back_end
    assert user.run("python", "-c", fitting + SEARCH)[0] == "two\n"

    monkeypatch.chdir(tmp_path)
    Path("program.py").write_text(exporting, "utf-8")
    runpy.run_path("program.py")
    assert capsys.readouterr().out == "two\n"
    assert Translator.load("pt-en").model.count_params() > 0
