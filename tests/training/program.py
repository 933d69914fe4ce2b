"""`train` with the tiny preset, as a process that a test can kill or join to a cluster."""

import gc
import json
import os
import signal
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from unittest import mock

from tests.fresh_process import ROOT


def launch(data, out, environment=None, **options):
    """Starts `main` in a new process."""
    return subprocess.Popen(
        [sys.executable, "-m", "tests.training.program", data, out, json.dumps(options)],
        cwd=ROOT,
        env=os.environ | (environment or {}),
        stderr=subprocess.PIPE,
        text=True,
    )


def finish(process):
    """The exit status and the end of stderr."""
    try:
        return process.communicate(timeout=400)[1][-3000:], process.returncode
    finally:
        process.kill()


def dying(target, call):
    """A patch with which `target`, a dotted name, is never called for the `call`th time."""
    patch = mock.patch(target, autospec=True)
    original, calls = patch.get_original()[0], iter(range(1, 10**9))

    def unless_due(*arguments, **keywords):
        if next(calls) == call:
            os.kill(os.getpid(), signal.SIGKILL)
        return original(*arguments, **keywords)

    return mock.patch(target, unless_due)


def pretrain_and_tune(text, out, strategy, **options):
    """The rows and the fine-tuning run lie beside `out`."""
    from tf_transformer.training import finetune, pretrain

    pretrain(text, out, strategy=strategy, **options)
    rows, tuned = (Path(out).with_name(name) for name in ("rows.jsonl", "tuned"))
    with mock.patch("tf_transformer.training.trainer.write_bundle"):
        finetune(out, rows, tuned, task="classify", steps=2, strategy=strategy)


def main(data, out, changes=None, devices=1, die=None, export=False, every=0, **options):
    import tensorflow as tf

    if devices > 1:
        logical = [tf.config.LogicalDeviceConfiguration()] * devices
        tf.config.set_logical_device_configuration(
            tf.config.list_physical_devices("CPU")[0], logical
        )
        options["strategy"] = tf.distribute.MirroredStrategy([f"CPU:{n}" for n in range(devices)])
    if options.pop("pretraining", False):
        return pretrain_and_tune(data, out, **options)
    from tests.tiny import tiny_preset
    from tf_transformer.training import callbacks, train

    with tiny_preset(**{"jit_compile": False} | (changes or {})), ExitStack() as patches:
        patches.enter_context(mock.patch.object(callbacks, "_SECONDS_BETWEEN_CHECKPOINTS", every))
        if not export:
            patches.enter_context(mock.patch("tf_transformer.training.trainer.write_bundle"))
        if die:
            patches.enter_context(dying(*die))
        return train(data, out, **{"preset": "tiny", "verbose": False} | options)


if __name__ == "__main__":
    gc.disable()  # the process is short-lived, and starts sooner
    main(*sys.argv[1:3], **json.loads(sys.argv[3]))
