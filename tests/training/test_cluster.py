"""Several replicas learn what one does from the same global batches."""

import json
import socket

import numpy as np
import pytest

from tests.training.program import launch, main
from tf_transformer.training.run_folder.folder import RunFolder

# Each replica would draw its own dropout. Adam's first steps magnify rounding, and Muon's less.
OPTIONS = {"steps": 6, "accumulate": 2, "changes": {"dropout_rate": 0, "token_dropout": 0.1}}


@pytest.fixture(scope="module")
def alone(numbers, made_once):
    return made_once("alone", lambda folder: main(numbers, folder, **OPTIONS))


def assert_same_run(folder, alone, tolerance):
    runs = [RunFolder(path).checkpoints for path in (folder, alone)]
    (arrays, progress), (expected_arrays, expected) = (run.read(run.last) for run in runs)
    assert progress.batches == expected.batches == 12
    for name in ("loss", "valid_loss"):
        assert progress.history[-1][name] == pytest.approx(
            expected.history[-1][name], abs=tolerance
        )
    name = "weights/decoder-block_0-feed_forward-hidden-kernel"
    np.testing.assert_allclose(arrays[name], expected_arrays[name], atol=tolerance)


@pytest.mark.parametrize(("precision", "tolerance"), [("float32", 2e-4), ("float16", 0.02)])
@pytest.mark.end_to_end
def test_two_devices_equal_one(numbers, alone, tmp_path, precision, tolerance):
    log, status = launch(numbers, tmp_path, devices=2, precision=precision, **OPTIONS).finish()
    assert status == 0, log
    assert_same_run(tmp_path, alone, tolerance)


def two_workers(data, folders, second_dies=None):
    with (
        socket.create_server(("127.0.0.1", 0)) as one,
        socket.create_server(("127.0.0.1", 0)) as two,
    ):
        cluster = {"worker": [f"127.0.0.1:{each.getsockname()[1]}" for each in (one, two)]}
    processes = []
    for index, (folder, die) in enumerate(zip(folders, (None, second_dies), strict=True)):
        config = json.dumps({"cluster": cluster, "task": {"type": "worker", "index": index}})
        environment = {
            "TF_CONFIG": config,
            "no_grpc_proxy": "127.0.0.1",
            "TMPDIR": str(folder.parent),
        }
        processes.append(launch(data, folder, environment, die=die, verbose=True, **OPTIONS))
    return [process.finish() for process in processes]


@pytest.mark.end_to_end
def test_two_workers_resume_after_one_is_killed_and_equal_one(numbers, alone, tmp_path):
    folders = tmp_path / "chief", tmp_path / "other"
    in_sixth_batch = ["tf_transformer.training.callbacks.Schedule.on_train_batch_begin", 6]
    (log, status), (_, killed) = two_workers(numbers, folders, in_sixth_batch)
    assert (status, killed) == (1, -9), log
    assert "a worker is gone" in log

    (log, status), (other_log, other_status) = two_workers(numbers, folders)
    assert (status, other_status) == (0, 0), log + other_log
    assert "resuming at step 2" in log
    assert not folders[1].exists()
    assert_same_run(folders[0], alone, 2e-4)
