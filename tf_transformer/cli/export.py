"""Write a run's kept model as a SavedModel, or for CTranslate2."""

import argparse
from pathlib import Path

from tf_transformer.cli import shared
from tf_transformer.errors import InputError
from tf_transformer.export.manifest import TaskManifest, find_saved_model, read_manifest
from tf_transformer.files import require_unused
from tf_transformer.training.run_folder.folder import RunFolder


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="RUN", help=shared.MODEL_HELP)
    parser.add_argument("--out", required=True, type=Path, metavar="DIR", help="a new folder")
    parser.add_argument("--format", choices=["savedmodel", "ctranslate2"], default="savedmodel")
    parser.add_argument(
        "--quantization", choices=["float32", "int8"], default="float32", help="for ctranslate2"
    )


def run(arguments: argparse.Namespace) -> None:
    if arguments.format == "savedmodel" and arguments.quantization != "float32":
        raise InputError("--quantization int8 needs --format ctranslate2")
    require_unused(arguments.out)
    run_folder = RunFolder(Path(arguments.model))
    saved_model = None if run_folder.exists else find_saved_model(arguments.model)
    manifest = read_manifest(saved_model) if saved_model else run_folder.read_settings().manifest
    is_task = isinstance(manifest, TaskManifest)
    if is_task and arguments.format != "savedmodel":
        raise InputError("CTranslate2 export is for translators only")
    shared.load_tensorflow()
    (_export_task if is_task else _export_translator)(run_folder, saved_model, arguments)
    print(arguments.out)


def _export_task(run: RunFolder, saved_model: Path | None, arguments: argparse.Namespace) -> None:
    from tf_transformer.tasks.saving import read_bundle, write_bundle
    from tf_transformer.training.run_folder.best import load_kept

    write_bundle(load_kept(run) if saved_model is None else read_bundle(saved_model), arguments.out)


def _export_translator(
    run: RunFolder, saved_model: Path | None, arguments: argparse.Namespace
) -> None:
    from tf_transformer.export.ctranslate2 import write_ctranslate2
    from tf_transformer.export.saved_model import read_saved_model, write_saved_model
    from tf_transformer.training.run_folder.best import load_best

    parts = load_best(run) if saved_model is None else read_saved_model(saved_model)
    if arguments.format == "savedmodel":
        write_saved_model(*parts, arguments.out)
    else:
        write_ctranslate2(*parts, arguments.out, arguments.quantization)
