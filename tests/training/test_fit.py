import csv
import os
import shutil
import signal
from unittest import mock

import numpy as np
import pytest

from tests.tiny import tiny_preset
from tf_transformer import InputError
from tf_transformer.training import callbacks, train, trainer
from tf_transformer.training.budget import Progress
from tf_transformer.training.run_folder.folder import RunFolder


def train_tiny(data, out, changes=None, **options):
    with tiny_preset(**changes or {}):
        return train(data, out, **{"preset": "tiny", "verbose": False} | options)


@pytest.fixture
def no_export():
    with mock.patch("tf_transformer.training.trainer.write_bundle"):
        yield


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_run_learns_and_leaves_its_files(trained_run):
    with (trained_run / "history.csv").open() as file:
        history = list(csv.DictReader(file))
    assert [int(row["step"]) for row in history] == [200, 400, 500]
    assert float(history[-1]["valid_bleu"]) > 95
    assert (trained_run / "curves.png").read_bytes().startswith(b"\x89PNG")
    assert (trained_run / "saved_model/1/saved_model.pb").is_file()


def test_the_same_command_on_a_finished_run_changes_nothing(trained_run, numbers):
    before = snapshot(trained_run)
    assert train_tiny(numbers, trained_run, steps=500) == trained_run / "saved_model/1"
    assert snapshot(trained_run) == before


@pytest.mark.usefixtures("no_export")
@pytest.mark.end_to_end
def test_an_interrupted_run_ends_as_an_unbroken_one(numbers, tmp_path):
    changes = {"jit_compile": False, "batches_per_step": 2}  # it stops in the middle of a step

    def interrupt(self, batch, logs):
        if batch == 10:
            os.kill(os.getpid(), signal.SIGTERM)

    whole, broken = RunFolder(tmp_path / "whole"), RunFolder(tmp_path / "broken")
    train_tiny(numbers, whole.path, changes, steps=20)
    with (
        mock.patch.object(callbacks.ProgressBar, "on_train_batch_end", interrupt),
        pytest.raises(KeyboardInterrupt, match="resumes"),
    ):
        train_tiny(numbers, broken.path, changes, steps=20)
    assert broken.checkpoints.read(broken.checkpoints.last)[1].batches == 11
    train_tiny(numbers, broken.path, changes, steps=20)

    expected, actual = (run.checkpoints.read(run.checkpoints.last)[0] for run in (whole, broken))
    assert expected.keys() == actual.keys()
    for name in expected:
        np.testing.assert_array_equal(actual[name], expected[name], name)


def test_a_failed_write_keeps_the_last_checkpoint(tmp_path):
    run = RunFolder(tmp_path)
    run.checkpoints.write(run.checkpoints.last, {"weight": np.ones(3)}, Progress(steps=1))
    before = snapshot(tmp_path)
    with mock.patch("os.fsync", side_effect=OSError("full")), pytest.raises(OSError, match="full"):
        run.checkpoints.write(run.checkpoints.last, {"weight": np.zeros(3)}, Progress(steps=2))
    assert snapshot(tmp_path) == before


def test_another_command_does_not_touch_a_run(trained_run, numbers, tmp_path):
    before = snapshot(trained_run)
    other = tmp_path / "other.tsv"
    other.write_text(numbers.read_text("utf-8") + "七。\tseven.\n", "utf-8")
    with pytest.raises(InputError, match="training data"):
        train_tiny(other, trained_run)
    with pytest.raises(InputError, match="seed"):
        train_tiny(numbers, trained_run, seed=1)
    assert snapshot(trained_run) == before


@pytest.mark.parametrize("name", ["checkpoints/last.npz", "settings.json", "tokenizer.model"])
@pytest.mark.parametrize("kept_bytes", [0, 100])
def test_a_damaged_file_is_named(trained_run, numbers, tmp_path, name, kept_bytes):
    run = shutil.copytree(trained_run, tmp_path / "run")
    (run / "checkpoints/previous.npz").unlink(missing_ok=True)
    os.truncate(run / name, kept_bytes)
    with pytest.raises(InputError, match=f"{name} is .*damaged"):
        train_tiny(numbers, run)


def test_a_folder_with_other_files_is_refused(numbers, tmp_path):
    (tmp_path / "thesis.txt").write_text("mine")
    with pytest.raises(InputError, match="other files"):
        train_tiny(numbers, tmp_path)


@pytest.mark.usefixtures("no_export")
@pytest.mark.end_to_end
def test_a_tiny_corpus_trains_for_a_moment_and_counts_what_it_leaves_out(tmp_path, capsys):
    rows = [f"word {n}\tWort {n}" for n in range(6)] + ["long " * 400 + "\tlang"]
    data = tmp_path / "few.tsv"
    data.write_text("\n".join(rows))
    papers = {"optimizer": "adam", "schedule": "inverse_sqrt", "batches_per_step": 2}
    options = {"valid": data, "minutes": 0.001, "verbose": True}
    train_tiny(data, tmp_path / "run", papers, **options)
    messages = capsys.readouterr().err
    assert "training: 6 pairs, source → target; skipped 1 (too many tokens)" in messages
    assert "word 0 →" in messages
    assert "left" in messages
    assert "| -" not in messages  # a negative time


def test_a_second_process_on_a_folder_is_refused(numbers, tmp_path):
    with RunFolder(tmp_path).locked(), pytest.raises(InputError, match="another process"):
        train_tiny(numbers, tmp_path)


@pytest.mark.usefixtures("no_export")
@pytest.mark.end_to_end
def test_a_worse_model_never_replaces_the_best_one(trained_run, numbers, tmp_path):
    run = RunFolder(shutil.copytree(trained_run, tmp_path / "run"))
    before = run.checkpoints.best.read_bytes()
    run.checkpoints.previous.unlink(missing_ok=True)
    run.checkpoints.last.unlink()  # so training starts again, from random weights
    with mock.patch.object(trainer, "compiled_model", wraps=trainer.compiled_model) as compiled:
        train_tiny(numbers, run.path, {"jit_compile": False, "dropout_rate": 0.2}, steps=1)
    assert run.checkpoints.best.read_bytes() == before
    assert compiled.call_args.args[0].dropout_rate == 0.2  # the new budget's, not the first's
