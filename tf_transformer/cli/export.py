"""Write a run's best checkpoint as a SavedModel, or for CTranslate2."""

import argparse
from pathlib import Path

from tf_transformer.cli import shared
from tf_transformer.errors import InputError
from tf_transformer.export.folders import find_saved_model
from tf_transformer.export.manifest import Manifest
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
    manifest = Manifest.read(saved_model) if saved_model else run_folder.read_settings().manifest
    if not manifest.translates and arguments.format != "savedmodel":
        raise InputError("CTranslate2 export is for translators only")
    shared.load_tensorflow()
    from tf_transformer.export.ctranslate2 import write_ctranslate2
    from tf_transformer.export.saved_model import read_bundle
    from tf_transformer.tasks.live import write_bundle
    from tf_transformer.training.run_folder.best import load_best

    bundle = read_bundle(saved_model) if saved_model else load_best(run_folder)
    if arguments.format == "savedmodel":
        write_bundle(bundle, arguments.out)
    else:
        write_ctranslate2(bundle, arguments.out, arguments.quantization)
    print(arguments.out)
