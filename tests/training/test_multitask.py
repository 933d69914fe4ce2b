"""One model that translates a generated task in both directions."""

import json
from unittest import mock

import pytest

from tests.tiny import tiny_preset
from tf_transformer import InputError, Translator
from tf_transformer.cli.main import main
from tf_transformer.export.bundle import Bundle, create_model
from tf_transformer.export.manifest import Manifest
from tf_transformer.text import Tokenizer
from tf_transformer.training import SmoothedCrossentropy
from tf_transformer.training.recipes import PRESETS
from tf_transformer.training.translation.job import TranslationValidation


@pytest.mark.end_to_end
def test_the_prefix_chooses_the_task(numbers, tmp_path, capsys):
    run = str(tmp_path / "run")
    tasks = ["--task", "to en", numbers, "zh", "en", "--task", "to zh", numbers, "en", "zh"]
    with tiny_preset(), mock.patch.dict(PRESETS, base=PRESETS["tiny"]):
        flags = ["--out", run, "--preset", "base", "--steps", "700"]
        assert main(["multitask", *map(str, tasks), *flags]) == 0
    capsys.readouterr()
    assert main(["translate", run, "--prefix", "to en", "一二三。六五。"]) == 0
    assert capsys.readouterr().out == "three two one. five six.\n"
    (test := tmp_path / "test.tsv").write_text("four three two one.\t一二三四。\n", "utf-8")
    assert main(["evaluate", run, str(test), "--prefix", "to zh", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["chrf"] == pytest.approx(100)

    translator = Translator.load(run)
    assert translator.translate(["to zh five six.", "to en六五。"]) == ["六五。", "five six."]
    for text in ("five six.", "to enter"):
        with pytest.raises(InputError, match="one of 'to en', 'to zh'"):
            translator.translate(text)


def test_a_task_of_labels_counts_as_much_as_one_of_sentences():
    sentence = "the cat sat on the mat and looked at the door"
    pairs = [(f"copy {sentence}", sentence), ("judge fine", "yes"), ("judge poor", "no")]
    tokenizer = Tokenizer.learn([text for pair in pairs for text in pair], 300)
    sizes = {"num_layers": 1, "d_model": 8, "num_heads": 1, "dff": 8}
    sizes |= dict.fromkeys(("input_vocab_size", "target_vocab_size"), tokenizer.vocab_size)
    manifest = Manifest("translate", "Transformer", sizes, prefixes=["copy", "judge"])
    bundle = Bundle(create_model(manifest), tokenizer, manifest)
    validation = TranslationValidation(bundle, pairs, SmoothedCrossentropy())
    outputs = [[sentence, "yes", "no"], [sentence, "no", "yes"]]
    with mock.patch.object(validation, "translate", side_effect=outputs):
        right, wrong = validation.run(), validation.run()
    assert (right["valid_mean_chrf"], wrong["valid_mean_chrf"]) == (100, 50)
    assert not validation.is_best(wrong, [right])
