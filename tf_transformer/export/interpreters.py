"""Reads a LiteRT file, and runs it from any number of threads. This needs no TensorFlow."""

import io
import zlib
from collections.abc import Callable, Iterable
from pathlib import Path
from threading import Semaphore
from typing import Any
from zipfile import BadZipFile

import numpy as np
from ai_edge_litert.interpreter import Interpreter

from tf_transformer.errors import InputError
from tf_transformer.export.manifest import EXTRAS, LITERT_FILE, THIN_LITERT_FILE, write_checksums
from tf_transformer.process import count_cores, without_native_logs


def in_int8(table: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A table's rows as multiples of their scales, and those scales."""
    scales = np.maximum(table.max(1), -table.min(1)).clip(1e-20) / np.float32(127)
    multiples = table / scales[:, None]
    return np.rint(multiples, out=multiples).astype("int8"), scales


# A thin LiteRT form borrows its weights from the SavedModel beside it, which halves a shipped
# translator's folder. The file holds the `.tflite` with its matrices cut out, and for each gap the
# place in the SavedModel's `variables` where the same numbers lie, and the form that they take.

_VARIABLES = "variables/variables.data-00000-of-00001"
# LiteRT keeps a Dense kernel as (units, inputs), and a shortlist has the table in int8.
_FORMS: list[Callable[[Any], np.ndarray]] = [np.asarray, np.transpose, lambda x: in_int8(x)[0]]


def make_thin(folder: Path, weights: Iterable[np.ndarray]) -> None:
    """Replaces a SavedModel's LiteRT form with a thin one. `weights` are its model's."""
    whole, stored = folder / EXTRAS / LITERT_FILE, (folder / _VARIABLES).read_bytes()
    content, gaps, ends = whole.read_bytes(), {}, {}
    for matrix in (weight for weight in weights if weight.ndim == 2):
        for form, change in enumerate(_FORMS):
            if (start := content.find(data := change(matrix).tobytes())) >= 0:
                gaps[start] = (start, stored.index(matrix.tobytes()), *matrix.shape, form)
                ends[start] = start + len(data)
    rest, table = bytearray(content), sorted(gaps.values())
    for start, *_ in reversed(table):
        del rest[start : ends[start]]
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
    variables, end = path.parent.parent / _VARIABLES, 0
    parts: list[Any] = []
    damaged = InputError(f"{path} is damaged, or the weights in {variables.parent} are")
    try:
        with np.load(path) as thin:
            rest, gaps, crc = io.BytesIO(thin["rest"]), thin["gaps"].tolist(), thin["crc"]
        stored = np.memmap(variables, mode="r")
        for start, offset, rows, columns, form in gaps:
            matrix = np.ndarray((rows, columns), "<f4", stored, offset)
            matrix = np.ascontiguousarray(_FORMS[form](matrix))
            parts += [rest.read(start - end), matrix.data]
            end = start + matrix.nbytes
    except (OSError, TypeError, ValueError, LookupError, EOFError, BadZipFile, zlib.error):
        raise damaged from None
    if zlib.crc32(whole := b"".join([*parts, rest.read()])) != crc:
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
