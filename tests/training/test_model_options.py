"""`train` with other scores, positions, attentions and cells."""

import json

import pytest

from tests.training.program import main
from tf_transformer import InputError, Translator
from tf_transformer.attention import LSH
from tf_transformer.cli.main import main as command
from tf_transformer.training.recipes import CPU
from tf_transformer.training.run_folder.folder import RunFolder
from tf_transformer.training.translation.options import with_model_options


def test_settings_in_a_name_equal_an_object_and_are_plain_data():
    by_name = with_model_options(CPU, {"attention": "lsh:rounds=2,window=8", "position": "none"})
    assert by_name == with_model_options(
        CPU, {"attention": LSH(rounds=2, window=8), "position": None}
    )
    assert json.loads(json.dumps(by_name.model_options))["attention"]["config"]["window"] == 8


@pytest.mark.parametrize(
    ("flags", "reason"),
    [
        ("--attention favor --score additive", "FAVOR+ estimates"),
        ("--attention sparse", "attention must be 'full', 'bigbird', 'favor', 'local'"),
        ("--attention local:size=3", "local has window, not 'size'"),
        ("--attention local:window=wide", "window needs a number"),
        ("--attention local:window=0.5", "window must be a whole number"),
        ("--score dot:scale=2", "dot has no settings"),
        ("--position learned:max_length=64", "max_length of at least 1024"),
        ("--attention luong", "attention must be 'full'"),
        ("--cell gru --position rotary", "a recurrent model is trained with"),
        ("--from zh-en --position rotary", "keeps its position"),
    ],
)
def test_a_bad_choice_is_refused_before_the_corpus_is_read(flags, reason, tmp_path, capsys):
    assert command(["train", "absent.tsv", "--out", str(tmp_path / "run"), *flags.split()]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert reason in line
    assert not (tmp_path / "run").exists()


@pytest.mark.end_to_end
def test_a_recurrent_model_learns_and_translates_through_its_export(numbers, tmp_path):
    options = {"cell": "gru", "attention": "bahdanau", "steps": 150}
    translator = Translator.load(main(numbers, tmp_path, export=True, every=99, **options))
    for beam_size in (1, 3):
        found = translator.translate(["一二三。", "六五。"], beam_size)
        assert found == ["three two one.", "five six."]
    alignment = translator.attention("一二三。")
    assert alignment.weights.shape == (1, 1, len(alignment.target), len(alignment.source))


@pytest.mark.end_to_end
def test_a_run_keeps_its_model_options_and_resumes_only_with_them(numbers, tmp_path):
    main(numbers, tmp_path, steps=1, attention="lsh:rounds=1,window=2", position="t5")
    assert RunFolder(tmp_path).read_settings().manifest.model["position"] == "t5"
    main(numbers, tmp_path, steps=1, position="t5", attention=LSH(rounds=1, window=2))
    with pytest.raises(InputError, match="differs in model options"):
        main(numbers, tmp_path, steps=1, position="t5")
