"""What users saved in each format version still opens. A sample is never made again."""

import csv
import json
import shutil
from pathlib import Path
from unittest import mock

import keras
import numpy as np
import pytest

from tests.tiny import tiny_preset
from tf_transformer import Predictor, Transformer, Translator
from tf_transformer.attention import Local
from tf_transformer.text.foreign import ForeignTokenizer
from tf_transformer.training import pretrain, train
from tf_transformer.training.run_folder.best import load_best
from tf_transformer.training.run_folder.folder import RunFolder

SAMPLES = sorted(Path(__file__).with_name("samples").glob("v*"))
TEXTS, TRANSLATIONS = ["一二三。", "六五。"], ["three two one.", "five six."]
RUNS = [sample for sample in SAMPLES if (sample / "run").exists()]
every_version = pytest.mark.parametrize("sample", RUNS, ids=lambda path: path.name)


@pytest.mark.parametrize(
    "sample", [s for s in SAMPLES if (s / "layers.keras").exists()], ids=lambda s: s.name
)
def test_a_keras_file_with_the_new_layers_of_its_time_gives_its_outputs(sample):
    saved = json.loads((sample / "layers.json").read_text())
    model = keras.models.load_model(sample / "layers.keras")
    outputs = model(tuple(map(np.array, saved["inputs"])))
    np.testing.assert_allclose(outputs, saved["outputs"], atol=1e-4)


@every_version
def test_a_saved_model_translates_and_gives_its_weights_to_keras(sample):
    translator = Translator.load(sample / "run/saved_model/1")
    assert translator.translate(TEXTS) == TRANSLATIONS
    assert isinstance(translator.model, Transformer)
    source, target = translator.tokenizer.encode([TEXTS[0], TRANSLATIONS[0]])
    logits = translator.model((np.array([[*source, 3]]), np.array([[2, *target]])))
    assert np.argmax(logits[0], axis=-1).tolist() == [*target, 3]


@pytest.mark.parametrize("sample", SAMPLES[4:], ids=lambda path: path.name)
def test_a_litert_export_translates(sample):
    assert Translator.load(sample / "litert").translate(TEXTS) == TRANSLATIONS


# Other tests resume runs of the newest format.
@pytest.mark.parametrize("sample", RUNS[:5], ids=lambda path: path.name)
def test_a_run_trains_further_and_exports_a_new_version(sample, tmp_path):
    run = shutil.copytree(sample / "run", tmp_path / "run")
    options = {"attention": Local(16), "score": "general"} if sample.name == "v3" else {}
    with tiny_preset(jit_compile=False):
        exported = train(
            sample / "numbers.tsv", run, preset="tiny", steps=402, verbose=False, **options
        )
    assert exported == run / "saved_model/2"
    assert Translator.load(run).translate(TEXTS) == TRANSLATIONS


def test_a_fine_tuned_model_predicts_and_gives_its_weights_to_keras():
    folder, text = SAMPLES[2] / "task_run", "the film bob lives in oslo"
    predictor = Predictor.load(folder)
    assert predictor.predict(text)["label"] == "oslo"
    for each in (predictor, load_best(RunFolder(folder))):
        logits = each.model(each.tokenizer.frame(each.tokenizer.tokenize([text])))
        assert predictor.labels[np.argmax(logits)] == "oslo"


def test_a_pretraining_run_fills_a_mask_and_trains_further(tmp_path):
    run = shutil.copytree(SAMPLES[3] / "pretraining_run", tmp_path / "run")
    assert Predictor.load(run).predict("bob lives in [MASK].")["words"][0] == "rome"
    options = {"num_layers": 2, "d_model": 32, "num_heads": 2, "context": 24, "batch_size": 16}
    options |= {"learning_rate": 0.01, "dropout_rate": 0.05, "verbose": False}
    with mock.patch("tf_transformer.training.trainer.write_bundle"):
        pretrain(SAMPLES[3] / "homes.txt", run, preset="albert", steps=1202, **options)
    with (run / "history.csv").open() as file:
        *_, before, after = csv.DictReader(file)
    assert (before["step"], after["step"]) == ("1200", "1202")
    assert float(after["valid_loss"]) == pytest.approx(float(before["valid_loss"]), abs=0.1)


def test_a_stored_tokeniser_of_a_users_own_still_cuts_and_joins():
    """It was a `TextVectorization` with the vocabulary `[start]`, `[end]`, `one` and `two`."""
    tokenizer = ForeignTokenizer.read(SAMPLES[5] / "foreign_tokenizer")
    (ids,) = tokenizer.encode(["Two one six"])
    assert tokenizer.model_ids[ids].tolist() == [5, 4, 1]
    assert tokenizer.decode([ids]) == ["two one [UNK]"]
