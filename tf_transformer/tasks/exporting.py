"""Exports a model in the format that was asked for."""

import shutil
from pathlib import Path

from tf_transformer.errors import InputError
from tf_transformer.export.ctranslate2 import write_ctranslate2
from tf_transformer.export.formats import require_format
from tf_transformer.export.litert import MOST_WEIGHTS, is_convertible, write_litert
from tf_transformer.files import new_folder
from tf_transformer.tasks.live import write_bundle
from tf_transformer.tasks.runner import Runner, SavedRunner
from tf_transformer.tasks.translate.litert_graph import litert_signatures


def export(runner: Runner, folder: Path, format: str, quantization: str) -> None:
    """Writes the whole of `folder`, or nothing."""
    require_format(runner.manifest, format, quantization)
    if format == "ctranslate2":
        write_ctranslate2(runner.bundle, folder, quantization)
    elif format == "litert":
        if not is_convertible(runner.bundle):
            raise InputError(
                f"LiteRT export takes float32 models of up to {MOST_WEIGHTS:,} weights"
            )
        write_litert(runner.bundle, litert_signatures(runner.bundle), folder, quantization)
    elif isinstance(runner, SavedRunner) and runner.manifest.architecture is None:
        if folder.expanduser().resolve().is_relative_to(runner.folder.resolve()):
            raise InputError(f"{folder} lies inside the SavedModel: choose another folder")
        with new_folder(folder) as scratch:  # only the graph is stored, so it is copied
            shutil.copytree(runner.folder, scratch, dirs_exist_ok=True)
    else:
        write_bundle(runner.bundle, folder)
