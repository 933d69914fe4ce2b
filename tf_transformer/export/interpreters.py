"""Reads a LiteRT file, and runs it from any number of threads. This needs no TensorFlow."""

import io
import zlib
from collections.abc import Iterable
from pathlib import Path
from threading import Semaphore
from typing import Any
from zipfile import BadZipFile

import numpy as np
from ai_edge_litert.interpreter import Interpreter

from tf_transformer.errors import InputError
from tf_transformer.export.manifest import EXTRAS, LITERT_FILE, THIN_LITERT_FILE, write_checksums
from tf_transformer.process import count_cores, without_native_logs

# A thin LiteRT form borrows its weights from the SavedModel beside it, which halves a shipped
# translator's folder. The file holds the `.tflite` with its matrices cut out, and for each gap the
# place in the SavedModel's `variables` where the same numbers lie.

_VARIABLES = "variables/variables.data-00000-of-00001"


def make_thin(folder: Path, weights: Iterable[np.ndarray]) -> None:
    """Replaces a SavedModel's LiteRT form with a thin one. `weights` are its model's."""
    whole, stored = folder / EXTRAS / LITERT_FILE, (folder / _VARIABLES).read_bytes()
    content, gaps = whole.read_bytes(), {}
    for matrix in (weight for weight in weights if weight.ndim == 2):
        for is_transposed in (False, True):  # LiteRT keeps a Dense kernel as (units, inputs)
            start = content.find((matrix.T if is_transposed else matrix).tobytes())
            if start >= 0:
                gaps[start] = (start, stored.index(matrix.tobytes()), *matrix.shape, is_transposed)
    rest, table = bytearray(content), sorted(gaps.values())
    for start, _, rows, columns, _ in reversed(table):
        del rest[start : start + 4 * rows * columns]
    np.savez_compressed(
        folder / EXTRAS / THIN_LITERT_FILE,
        rest=np.frombuffer(rest, "uint8"),
        gaps=np.array(table, "int64"),
        crc=zlib.crc32(content),
    )
    whole.unlink()
    write_checksums(folder)


def read_thin(path: Path) -> bytes:
    """The contents of the `.tflite` file that a thin one was made from."""
    variables, content = path.parent.parent / _VARIABLES, io.BytesIO()
    damaged = InputError(f"{path} is damaged, or the weights in {variables.parent} are")
    try:
        with np.load(path) as thin:
            rest, gaps, crc = io.BytesIO(thin["rest"]), thin["gaps"].tolist(), thin["crc"]
        for start, offset, rows, columns, is_transposed in gaps:
            content.write(rest.read(start - content.tell()))
            matrix = np.fromfile(variables, "<f4", rows * columns, offset=offset)
            matrix = matrix.reshape(rows, columns)
            content.write(np.ascontiguousarray(matrix.T if is_transposed else matrix).data)
    except (OSError, ValueError, KeyError, EOFError, BadZipFile, zlib.error):
        raise damaged from None
    content.write(rest.read())
    if zlib.crc32(whole := content.getvalue()) != crc:
        raise damaged
    return whole


# A small model's ops end before a second thread has woken, so its cores take a batch each.
_BYTES_PER_THREAD, _MOST_INTERPRETERS = 64 << 20, 8


class Interpreters:
    """Interpreters of one file, each made when all others are busy, up to `count` and one more.

    `count` of them fill the cores.
    """

    def __init__(self, path: Path) -> None:
        self._content = read_thin(path) if path.name == THIN_LITERT_FILE else path.read_bytes()
        self._path, cores = path, count_cores()
        self._threads = max(1, min(cores, len(self._content) // _BYTES_PER_THREAD))
        self.count = min(cores // self._threads, _MOST_INTERPRETERS)
        self._idle = [self._open()]
        # Each has its own copies of the weights. The one extra is for a caller with little to do.
        self._turns = Semaphore(self.count + 1)

    def run(self, signature: str, **inputs: np.ndarray) -> dict[str, np.ndarray]:
        with self._turns:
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
