"""Runs Python in another process."""

import gc
import multiprocessing
import os
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def run_python(*arguments, **environment):
    """A new interpreter, run from the repository's root, which must have succeeded."""
    done = subprocess.run(
        [sys.executable, *map(str, arguments)],
        cwd=ROOT,
        env=os.environ | environment,
        capture_output=True,
        text=True,
        timeout=1200,
    )
    assert done.returncode == 0, done.stdout[-6000:] + done.stderr[-3000:]
    return done


class Child:
    """A function that runs in a process of its own, which may be killed or join a cluster.

    It is forked from a server that has imported TensorFlow but run no op, which saves that wait.
    Forks share one hash seed: with `forked=False`, a new interpreter starts instead.
    """

    def __init__(self, function, environment=None, forked=True):
        context = multiprocessing.get_context("forkserver" if forked else "spawn")
        context.set_forkserver_preload(["tensorflow", "keras_nlp"])
        self._log = tempfile.NamedTemporaryFile()  # noqa: SIM115
        arguments = function, os.environ | (environment or {}), self._log.name
        self._process = context.Process(target=_in_child, args=arguments, daemon=True)
        self._process.start()

    def finish(self):
        """The end of its stderr, and its exit status."""
        self._process.join(1200)
        self._process.kill()
        self._process.join()
        with self._log:
            return self._log.read().decode(errors="replace")[-3000:], self._process.exitcode


def _in_child(function, environment, log):
    gc.disable()  # the process is short-lived, and traces sooner
    os.environ.clear()
    os.environ.update(environment)
    os.dup2(os.open(log, os.O_WRONLY), 2)
    function()
