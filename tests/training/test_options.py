import csv

import pytest
from tensorboard.backend.event_processing.plugin_event_accumulator import EventAccumulator
from tensorboard.util.tensor_util import make_ndarray

from tests.tiny import number_pairs
from tests.training.program import main
from tf_transformer import InputError
from tf_transformer.training.recipes import PRESETS, with_hardware
from tf_transformer.training.run_folder.folder import RunFolder


@pytest.mark.end_to_end
def test_adapting_starts_from_a_translators_weights_and_languages(trained_run, tmp_path, capsys):
    data, run = tmp_path / "mine.csv", RunFolder(tmp_path / "run")
    data.write_text(
        "\n".join(["en,zh", *(f"{en},{zh}" for zh, en in number_pairs(300, 7))]), "utf-8"
    )
    options = {"steps": 2, "precision": "bfloat16", "changes": {"d_model": 8}, "verbose": True}
    main(data, run.path, start_from=trained_run, **options)
    assert "before adapting: valid BLEU" in capsys.readouterr().err
    assert run.checkpoints.best_history()[-1]["valid_bleu"] > 90  # two steps from nothing give 0
    assert run.tokenizer_file.read_bytes() == RunFolder(trained_run).tokenizer_file.read_bytes()
    with pytest.raises(InputError, match="differs in starting model and precision"):
        main(data, run.path, source="zh", steps=2)


def test_tensorboard_reads_the_runs_curves(trained_run):
    events = EventAccumulator(str(trained_run / "logs")).Reload()
    scalars = events.PluginTagToContent("scalars").keys()
    assert {"train/loss", "train/learning_rate", "valid/loss"} <= scalars
    logged = {e.step: float(make_ndarray(e.tensor_proto)) for e in events.Tensors("valid/bleu")}
    history = csv.DictReader((trained_run / "history.csv").read_text().splitlines())
    assert logged == pytest.approx({int(row["step"]): float(row["valid_bleu"]) for row in history})


@pytest.mark.parametrize("accumulate", [None, 1, 25])
def test_accumulating_keeps_the_tokens_in_a_step(accumulate):
    recipe = with_hardware(PRESETS["base"][0], "float32", accumulate)
    assert recipe.batch_tokens * recipe.batches_per_step == 25_000
    assert recipe.batches_per_step == (accumulate or 8)
