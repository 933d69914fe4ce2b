"""`train` with the tiny preset, as a process that a test can kill or join to a cluster."""

import os
import signal
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from unittest import mock

import tensorflow as tf

from tests.fresh_process import Child
from tests.tiny import litert_form, no_export, tiny_preset
from tf_transformer.training import callbacks, finetune, pretrain, train


def launch(data, out, environment=None, forked=True, **options):
    """Starts `main` in another process."""
    return Child(partial(main, data, out, **options), environment, forked)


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
    pretrain(text, out, strategy=strategy, **options)
    rows, tuned = (Path(out).with_name(name) for name in ("rows.jsonl", "tuned"))
    with no_export():
        finetune(out, rows, tuned, task="classify", steps=2, strategy=strategy)


def main(data, out, changes=None, devices=1, die=None, export=False, every=0, **options):
    """Trains with a checkpoint `every` so many seconds. The tiny preset gets the `changes`."""
    if devices > 1:
        logical = [tf.config.LogicalDeviceConfiguration()] * devices
        tf.config.set_logical_device_configuration(
            tf.config.list_physical_devices("CPU")[0], logical
        )
        options["strategy"] = tf.distribute.MirroredStrategy([f"CPU:{n}" for n in range(devices)])
    if options.pop("pretraining", False):
        return pretrain_and_tune(data, out, **options)
    with tiny_preset(**{"jit_compile": False} | (changes or {})), ExitStack() as patches:
        patches.enter_context(mock.patch.object(callbacks, "_SECONDS_BETWEEN_CHECKPOINTS", every))
        patches.enter_context(litert_form(False) if export else no_export())
        if die:
            patches.enter_context(dying(*die))
        return train(data, out, **{"preset": "tiny", "verbose": False} | options)
