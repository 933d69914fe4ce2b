"""One model that translates a generated task in both directions."""

import json
from unittest import mock

import pytest

from tests.tiny import tiny_preset
from tf_transformer import InputError, Translator
from tf_transformer.cli.main import main
from tf_transformer.training.recipes import PRESETS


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
