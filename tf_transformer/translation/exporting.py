"""Exports a translator in the format that was asked for."""

import gc
import shutil
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from tf_transformer.errors import InputError
from tf_transformer.export.bundle import Bundle
from tf_transformer.export.ctranslate2 import write_ctranslate2
from tf_transformer.export.folders import has_litert_form
from tf_transformer.export.formats import litert_obstacle, require_format
from tf_transformer.export.litert import MOST_WEIGHTS, convert, is_convertible, write_litert
from tf_transformer.export.manifest import extras_in, verify_checksums, write_checksums
from tf_transformer.export.saved_model import WARM_UP_FILE, write_saved_model
from tf_transformer.files import new_folder
from tf_transformer.translation.adapter import Adapter
from tf_transformer.translation.decoding import litert_signatures
from tf_transformer.translation.engine import Engine
from tf_transformer.translation.lexicon import lexicon_of
from tf_transformer.translation.saved_model import signatures

_MOST_WEIGHTS_UNASKED = 100_000_000  # converting takes many times their memory


def export(engine: Engine, folder: Path, format: str, quantization: str) -> None:
    """Writes the whole of `folder`, or nothing."""
    require_format(engine.manifest, format, quantization)
    if engine.folder is not None and engine.is_only_a_graph:
        if folder.expanduser().resolve().is_relative_to(engine.folder.resolve()):
            raise InputError(f"{folder} lies inside the SavedModel: choose another folder")
        _copy(engine.folder, folder, format, quantization)
    elif format == "ctranslate2":
        write_ctranslate2(engine.bundle, folder, quantization)
    elif format == "transformers":
        from tf_transformer.export.transformers import write_transformers

        lexicon = lexicon_of(engine.subwords[0], engine.manifest.source)
        write_transformers(engine.bundle, folder, lexicon.lookaround_rules(), lexicon.replacements)
    elif format == "litert":
        if not _fits_litert(engine.bundle):
            raise InputError(
                "LiteRT export is not for a model of your own design, unless it masks padding and "
                "decodes with a KV cache and full attention: export a SavedModel"
            )
        if not is_convertible(engine.bundle):
            raise InputError(
                f"LiteRT export takes float32 models of up to {MOST_WEIGHTS:,} weights"
            )
        write_litert(engine.bundle, litert_signatures, folder, quantization)
    else:
        write_translator(engine.bundle, folder)


def _fits_litert(bundle: Bundle) -> bool:
    if bundle.manifest.architecture is None:
        return isinstance(bundle.model, Adapter) and bundle.model.fits_litert
    return not litert_obstacle(bundle.manifest)


def _copy(saved: Path, folder: Path, format: str, quantization: str) -> None:
    """The export of a user's own design does not say how to build it, so it is not converted."""
    if format == "savedmodel" and extras_in(saved) == saved:
        raise InputError(f"{saved} is a LiteRT export: give the SavedModel that it was made from")
    if format == "litert" and (quantization != "float32" or not has_litert_form(saved)):
        raise InputError(
            f"this model of your own design was saved without a LiteRT form in {quantization}: "
            "export it from Translator.from_model"
        )
    verify_checksums(saved)
    with new_folder(folder) as scratch:
        shutil.copytree(
            extras_in(saved) if format == "litert" else saved, scratch, dirs_exist_ok=True
        )
        (scratch / Path(WARM_UP_FILE).name).unlink(missing_ok=True)
        write_checksums(scratch)


def write_translator(bundle: Bundle, folder: Path, begin: Callable[[str], object] = str) -> None:
    """Writes a translator's SavedModel, with its LiteRT form if it can have one.

    `begin` is told of each step.
    """
    litert: Iterable[bytes] = ()
    if _fits_litert(bundle) and is_convertible(bundle, _MOST_WEIGHTS_UNASKED):
        with suppress(InputError):  # the SavedModel translates without it
            begin("converting it for LiteRT")
            litert = convert(bundle, litert_signatures)
            gc.collect()  # the converter's graphs have reference cycles
    begin("writing the SavedModel")
    write_saved_model(bundle, signatures(bundle), folder, litert)
