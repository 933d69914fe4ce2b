"""Runs a LiteRT file from any number of threads. This needs no TensorFlow."""

from pathlib import Path
from queue import LifoQueue
from typing import Any

import numpy as np
from ai_edge_litert.interpreter import Interpreter

from tf_transformer.errors import InputError
from tf_transformer.export.threads import count_cores
from tf_transformer.quiet import without_native_logs

# A small model's ops end before a second thread has woken, so its cores take a batch each.
_BYTES_PER_THREAD, _MOST_INTERPRETERS = 64 << 20, 8


class Interpreters:
    """Up to `count` interpreters of one file. Each is made when all the others are busy."""

    def __init__(self, path: Path) -> None:
        self._path, cores = path, count_cores()
        self._threads = max(1, min(cores, path.stat().st_size // _BYTES_PER_THREAD))
        self.count = min(cores // self._threads, _MOST_INTERPRETERS)
        self._idle: LifoQueue[dict[str, Any] | None] = LifoQueue()
        for signatures in [None] * (self.count - 1) + [self._open()]:
            self._idle.put(signatures)

    def run(self, signature: str, **inputs: np.ndarray) -> dict[str, np.ndarray]:
        signatures = self._idle.get()
        try:
            signatures = signatures or self._open()
            return signatures[signature](**inputs)
        finally:
            self._idle.put(signatures)

    def _open(self) -> dict[str, Any]:
        try:
            with without_native_logs():
                interpreter = Interpreter(str(self._path), num_threads=self._threads)
                interpreter.allocate_tensors()
        except (ValueError, RuntimeError):
            raise InputError(f"{self._path} is damaged: export the model again") from None
        return {
            name: interpreter.get_signature_runner(name)
            for name in interpreter.get_signature_list()
        }
