"""Kills small training runs at random moments, resumes them, and compares with an unbroken run."""

import multiprocessing
import random
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np
import tensorflow as tf

from tests.tiny import number_pairs
from tests.training.program import main as train_tiny

KILLS = 20
# With a checkpoint after every step, so that many kills land inside one.
OPTIONS = {"steps": 120, "seed": 1, "export": True, "every": 0, "changes": {"token_dropout": 0.1}}


def phase(run):
    signs = {
        "after the export": "saved_model/1",
        "inside the export": "saved_model/*.partial",
        "inside a checkpoint": "checkpoints/*.partial",
        "between checkpoints": "checkpoints/*",
        "before the first checkpoint": "settings.json",
    }
    return next((name for name, sign in signs.items() if any(run.glob(sign))), "while preparing")


def outcome(run):
    with np.load(run / "checkpoints/last.npz") as last:
        state = {name: last[name].tobytes() for name in last if name != "progress"}
    (export,) = run.glob("saved_model/*")
    # Not the file's bytes: they include names that Keras numbers anew in each process.
    stored = tf.train.load_checkpoint(str(export / "variables/variables"))
    names = [name for name in stored.get_variable_to_shape_map() if name.startswith("weights/")]
    return state, {name: stored.get_tensor(name).tobytes() for name in names}


def main():
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["tf_transformer.training.translation.train"])

    def was_killed(data, run, seconds=None):
        process = context.Process(target=train_tiny, args=(data, run), kwargs=OPTIONS)
        process.start()
        process.join(seconds)
        process.kill()
        process.join()
        if process.exitcode not in (0, -9):
            raise SystemExit(f"resuming failed, {phase(run)}")
        return process.exitcode == -9

    with tempfile.TemporaryDirectory() as folder:
        data, unbroken = Path(folder, "numbers.tsv"), Path(folder, "unbroken")
        data.write_text("\n".join(map("\t".join, number_pairs(1500, 0))), "utf-8")
        was_killed(data, unbroken, 0)  # starts the fork server, so that it is not timed
        began = time.monotonic()
        was_killed(data, unbroken)
        duration, phases, survived = time.monotonic() - began, Counter(), 0
        while (before := phases.total()) < KILLS:
            run = Path(tempfile.mkdtemp(dir=folder))
            while was_killed(
                data, run, random.uniform(0, duration) if phases.total() < KILLS else None
            ):
                phases[phase(run)] += 1
            survived += (phases.total() - before) * (outcome(run) == outcome(unbroken))
    print(f"{survived} of {KILLS} kills ended bit for bit as the unbroken run: {dict(phases)}")


if __name__ == "__main__":
    main()
