"""What users saved in each format version still opens. A sample is never made again."""

import json
import shutil
from pathlib import Path

import keras
import numpy as np
import pytest

from tests.tiny import tiny_preset
from tf_transformer import Transformer, Translator
from tf_transformer.training import train

SAMPLES = sorted(Path(__file__).with_name("samples").glob("v*"))
TEXTS, TRANSLATIONS = ["一二三。", "六五。"], ["three two one.", "five six."]
every_version = pytest.mark.parametrize("sample", SAMPLES, ids=lambda path: path.name)


def test_a_keras_file_with_every_layer_gives_its_outputs():
    sample = SAMPLES[0]  # only the run folder's format has changed since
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


# Other tests resume runs of the newest format.
@pytest.mark.parametrize("sample", SAMPLES[:-1], ids=lambda path: path.name)
def test_a_run_trains_further_and_exports_a_new_version(sample, tmp_path):
    run = shutil.copytree(sample / "run", tmp_path / "run")
    with tiny_preset():
        exported = train(sample / "numbers.tsv", run, preset="tiny", steps=402, verbose=False)
    assert exported == run / "saved_model/2"
    assert Translator.load(run).translate(TEXTS) == TRANSLATIONS
