"""Write a run's best checkpoint as a SavedModel, or for LiteRT, CTranslate2 or transformers."""

import argparse
from pathlib import Path

from tf_transformer.cli import shared
from tf_transformer.export.folders import find_saved_model
from tf_transformer.export.formats import FORMATS, QUANTIZATIONS, require_format
from tf_transformer.export.manifest import Manifest
from tf_transformer.files import require_unused
from tf_transformer.training.run_folder.folder import RunFolder


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="RUN", help=shared.MODEL_HELP)
    parser.add_argument("--out", required=True, type=Path, metavar="DIR", help="a new folder")
    parser.add_argument("--format", choices=FORMATS, default="savedmodel")
    parser.add_argument(
        "--quantization",
        choices=QUANTIZATIONS,
        default="float32",
        help="for litert and ctranslate2",
    )
    shared.add_languages(parser)


def run(arguments: argparse.Namespace) -> None:
    require_unused(arguments.out)
    run_folder = RunFolder(Path(arguments.model))
    languages = arguments.source, arguments.target
    saved_model = None if run_folder.exists else find_saved_model(arguments.model, *languages)
    manifest = Manifest.read(saved_model) if saved_model else run_folder.read_settings().manifest
    require_format(manifest, arguments.format, arguments.quantization)
    shared.load_tensorflow()
    from tf_transformer.export.saved_model import read_bundle
    from tf_transformer.tasks.table import write_bundle
    from tf_transformer.training.run_folder.best import load_best
    from tf_transformer.translation.engine import Engine
    from tf_transformer.translation.exporting import export

    if manifest.translates:
        engine = Engine(saved_model or load_best(run_folder))
        export(engine, arguments.out, arguments.format, arguments.quantization)
    else:
        write_bundle(
            read_bundle(saved_model) if saved_model else load_best(run_folder), arguments.out
        )
    print(arguments.out)
