"""Runs a LiteRT file from any number of threads. This needs no TensorFlow."""

from pathlib import Path
from typing import Any

import numpy as np
from ai_edge_litert.interpreter import Interpreter

from tf_transformer.errors import InputError
from tf_transformer.export.manifest import THIN_LITERT_FILE
from tf_transformer.export.thin_litert import read_thin
from tf_transformer.export.threads import count_cores
from tf_transformer.quiet import without_native_logs

# A small model's ops end before a second thread has woken, so its cores take a batch each.
_BYTES_PER_THREAD, _MOST_INTERPRETERS = 64 << 20, 8


class Interpreters:
    """Interpreters of one file, each made when all others are busy. `count` fill the cores."""

    def __init__(self, path: Path) -> None:
        self._content = read_thin(path) if path.name == THIN_LITERT_FILE else path.read_bytes()
        self._path, cores = path, count_cores()
        self._threads = max(1, min(cores, len(self._content) // _BYTES_PER_THREAD))
        self.count = min(cores // self._threads, _MOST_INTERPRETERS)
        self._idle = [self._open()]

    def run(self, signature: str, **inputs: np.ndarray) -> dict[str, np.ndarray]:
        try:
            signatures = self._idle.pop()
        except IndexError:
            signatures = self._open()
        outputs = signatures[signature](**inputs)
        self._idle.append(signatures)
        return outputs

    def _open(self) -> dict[str, Any]:
        try:
            with without_native_logs():
                interpreter = Interpreter(model_content=self._content, num_threads=self._threads)
                interpreter.allocate_tensors()
        except (ValueError, RuntimeError):
            raise InputError(f"{self._path} is damaged: export the model again") from None
        return {
            name: interpreter.get_signature_runner(name)
            for name in interpreter.get_signature_list()
        }
