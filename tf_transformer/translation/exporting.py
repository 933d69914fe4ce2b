"""Exports a translator in the format that was asked for."""

import gc
import shutil
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from tf_transformer.errors import InputError
from tf_transformer.export.bundle import Bundle
from tf_transformer.export.ctranslate2 import write_ctranslate2
from tf_transformer.export.formats import litert_obstacle, require_format
from tf_transformer.export.litert import MOST_WEIGHTS, convert, is_convertible, write_litert
from tf_transformer.export.saved_model import write_saved_model
from tf_transformer.files import new_folder
from tf_transformer.translation.decoding import litert_signatures
from tf_transformer.translation.engine import Engine
from tf_transformer.translation.saved_model import signatures

_MOST_WEIGHTS_UNASKED = 100_000_000  # converting takes many times their memory


def export(engine: Engine, folder: Path, format: str, quantization: str) -> None:
    """Writes the whole of `folder`, or nothing."""
    require_format(engine.manifest, format, quantization)
    if format == "ctranslate2":
        write_ctranslate2(engine.bundle, folder, quantization)
    elif format == "litert":
        if not is_convertible(engine.bundle):
            raise InputError(
                f"LiteRT export takes float32 models of up to {MOST_WEIGHTS:,} weights"
            )
        write_litert(engine.bundle, litert_signatures, folder, quantization)
    elif engine.folder is not None and engine.is_only_a_graph:
        if folder.expanduser().resolve().is_relative_to(engine.folder.resolve()):
            raise InputError(f"{folder} lies inside the SavedModel: choose another folder")
        with new_folder(folder) as scratch:
            shutil.copytree(engine.folder, scratch, dirs_exist_ok=True)
    else:
        write_translator(engine.bundle, folder)


def write_translator(bundle: Bundle, folder: Path, begin: Callable[[str], object] = str) -> None:
    """Writes a translator's SavedModel, with its LiteRT form if it can have one.

    `begin` is told of each step.
    """
    litert: Iterable[bytes] = ()
    if not litert_obstacle(bundle.manifest) and is_convertible(bundle, _MOST_WEIGHTS_UNASKED):
        with suppress(InputError):  # the SavedModel translates without it
            begin("converting it for LiteRT")
            litert = convert(bundle, litert_signatures)
            gc.collect()  # the converter's graphs have reference cycles
    begin("writing the SavedModel")
    write_saved_model(bundle, signatures(bundle), folder, litert)
