"""Turn a published model, such as OPUS-MT, NLLB, BART, T5, BERT or GPT-2, into a SavedModel."""

import argparse
import sys
from contextlib import suppress
from pathlib import Path

from tf_transformer.cli import shared
from tf_transformer.errors import InputError, printable
from tf_transformer.files import require_unused


def add_arguments(parser: argparse.ArgumentParser) -> None:
    explanation = "a name on the Hugging Face hub, or a folder that save_pretrained wrote"
    parser.add_argument("checkpoint", metavar="NAME_OR_FOLDER", help=explanation)
    parser.add_argument("--out", required=True, type=Path, metavar="DIR", help="a new folder")
    parser.add_argument("--revision", metavar="REV", help="a branch, tag, commit or refs/pr/N")
    shared.add_languages(parser)


def run(arguments: argparse.Namespace) -> None:
    print(_import(arguments))


def _import(arguments: argparse.Namespace, notice: str = "") -> Path:
    from tf_transformer.pretrained.checkpoint import Checkpoint

    require_unused(arguments.out)
    Checkpoint(
        arguments.checkpoint, arguments.revision
    )  # a wrong name need not wait for TensorFlow
    if notice:
        print(printable(notice), file=sys.stderr)
    shared.load_tensorflow()
    from tf_transformer.pretrained import import_model

    choices = {name: getattr(arguments, name) for name in ("source", "target", "revision")}
    return import_model(arguments.checkpoint, arguments.out, **choices)


def _fill_cache() -> None:
    """Run by `export/folders.py`, which takes what is on stdout as the reason for a failure."""
    add_arguments(parser := argparse.ArgumentParser())
    arguments = parser.parse_args()
    try:
        with suppress(KeyboardInterrupt):  # which the caller gets too
            _import(arguments, f"importing {arguments.checkpoint} once, into {arguments.out}")
    except (InputError, OSError) as error:
        print(error)


if __name__ == "__main__":
    _fill_cache()
