import errno
import os
import shutil
from unittest import mock

import numpy as np
import pytest

from tests.tiny import stored_recipe
from tests.training.program import launch, main
from tf_transformer import InputError
from tf_transformer.training.budget import Progress
from tf_transformer.training.run_folder.checkpoints import Checkpoints
from tf_transformer.training.run_folder.folder import RunFolder
from tf_transformer.training.translation import job


@pytest.fixture
def checkpoints(tmp_path):
    """Two resumable checkpoints, of steps 1 and 2, and the best checkpoint."""
    checkpoints = Checkpoints(tmp_path)
    for step in (1, 2):
        progress = Progress(steps=step, history=[{"valid_bleu": 9}])
        checkpoints.write(checkpoints.last, {"average/w": np.full(99, step)}, progress)
    checkpoints.write(checkpoints.best, {"w": np.zeros(99)}, progress)
    return checkpoints


@pytest.mark.end_to_end
def test_a_default_run_killed_in_a_checkpoint_and_in_its_export_ends_as_unbroken(numbers, tmp_path):
    """The default preset as it is, with XLA, dropout and Muon, and on all the cores."""
    options, all_cores = {"preset": "cpu", "steps": 48}, {"TF_NUM_INTRAOP_THREADS": "0"}
    whole, broken = RunFolder(tmp_path / "whole"), RunFolder(tmp_path / "broken")
    log, status = launch(numbers, whole.path, all_cores, every=60, **options).finish()
    assert status == 0, log
    recipe = stored_recipe(whole.path)
    assert recipe["jit_compile"] and recipe["dropout_rate"] > 0 and recipe["token_dropout"] > 0

    def step_after_a_kill(**how):
        log, status = launch(numbers, broken.path, all_cores, **how, **options).finish()
        assert status == -9, log
        assert list(broken.path.rglob("*.partial"))
        return broken.checkpoints.read(broken.checkpoints.last)[1].steps

    # A checkpoint has several hundred arrays, and there is one after each step.
    assert 2 < step_after_a_kill(die=["numpy.lib.format.write_array", 8000]) < 40
    in_export = ["tensorflow.saved_model.save", 1]
    assert step_after_a_kill(die=in_export, export=True, every=60, forked=False) == 48
    with mock.patch.object(job, "write_examples") as tokenise:
        main(numbers, broken.path, **options)
    assert not tokenise.called
    assert not list(broken.path.rglob("*.partial"))
    for name in ("last", "best"):
        files = [getattr(run.checkpoints, name) for run in (whole, broken)]
        (expected, unbroken), (actual, resumed) = map(whole.checkpoints.read, files)
        np.testing.assert_equal(actual, expected)
        assert resumed.history[-1]["loss"] == unbroken.history[-1]["loss"]


def test_any_damage_to_the_last_checkpoint_falls_back_and_says_so(checkpoints):
    last, previous = checkpoints.last.read_bytes(), checkpoints.previous.read_bytes()
    for offset in range(0, len(last), 7):
        checkpoints.last.write_bytes(last[:offset] + bytes([last[offset] ^ 1]) + last[offset + 1 :])
        checkpoints.previous.write_bytes(previous)
        warnings = []
        arrays, progress = checkpoints.recover(warnings.append)
        # Some bytes of a zip, such as its dates, change nothing.
        assert arrays["average/w"].tolist() == [progress.steps] * 99
        assert ("going back to step 1" in str(warnings)) == (progress.steps == 1)


def test_a_kill_between_the_two_renames_resumes_from_the_previous(checkpoints):
    checkpoints.last.unlink()
    assert checkpoints.recover(pytest.fail)[1].steps == 1


def test_a_damaged_best_checkpoint_is_replaced_by_the_latest_average(checkpoints):
    os.truncate(checkpoints.best, 50)
    checkpoints.recover((warnings := []).append)
    assert "best.npz was missing or damaged" in warnings[0]
    assert checkpoints.read(checkpoints.best)[0]["w"].tolist() == [2] * 99


def test_weights_that_are_not_finite_are_never_saved(checkpoints):
    with pytest.raises(InputError, match="no longer finite"):
        checkpoints.write(checkpoints.last, {"w": np.array([np.nan])}, Progress(steps=3))
    assert checkpoints.recover(pytest.fail)[1].steps == 2


def test_a_diverging_run_keeps_its_last_good_checkpoint(numbers, tmp_path):
    with pytest.raises(InputError, match=r"the loss became nan at step 2: .* is kept"):
        main(numbers, tmp_path, {"learning_rate": 1e30}, steps=50)
    assert RunFolder(tmp_path).checkpoints.recover(pytest.fail)[1].steps == 1


def test_a_full_disk_is_named_and_the_same_command_then_works(trained_run, numbers, tmp_path):
    full = mock.patch("os.fsync", side_effect=OSError(errno.ENOSPC, "No space left on device"))
    with full, pytest.raises(InputError, match="disk is full"):
        main(numbers, tmp_path / "new", steps=1)
    assert not list((tmp_path / "new").iterdir())

    run = RunFolder(shutil.copytree(trained_run, tmp_path / "run"))
    run.examples_file.write_bytes(b"damaged")
    with full, pytest.raises(InputError, match="disk is full"):
        main(numbers, run.path, steps=500)
    assert main(numbers, run.path, steps=500) == run.exports / "1"
    assert run.examples_file.read_bytes() == RunFolder(trained_run).examples_file.read_bytes()
