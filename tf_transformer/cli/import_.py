"""Turn a published GPT-2, BERT, DistilBERT, RoBERTa, ALBERT, ELECTRA or T5 into a SavedModel."""

import argparse
from pathlib import Path

from tf_transformer.cli import shared
from tf_transformer.files import require_unused


def add_arguments(parser: argparse.ArgumentParser) -> None:
    explanation = "a name on the Hugging Face hub, or a folder that save_pretrained wrote"
    parser.add_argument("checkpoint", metavar="NAME_OR_FOLDER", help=explanation)
    parser.add_argument("--out", required=True, type=Path, metavar="DIR", help="a new folder")
    parser.add_argument("--source", metavar="L", help="make T5 a translator from this language")
    parser.add_argument("--target", metavar="L", help="into this one")


def run(arguments: argparse.Namespace) -> None:
    require_unused(arguments.out)
    shared.load_tensorflow()
    from tf_transformer.pretrained import import_model

    languages = {"source": arguments.source, "target": arguments.target}
    print(import_model(arguments.checkpoint, arguments.out, **languages))
