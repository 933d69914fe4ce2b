"""Classify, tag, answer or summarise: a line of JSON for each text, or each line of stdin."""

import argparse
import json
from typing import Any

from tf_transformer.cli import shared
from tf_transformer.cli.standard_input import standard_input
from tf_transformer.data.formats.reading import Hints
from tf_transformer.errors import InputError
from tf_transformer.export.folders import find_saved_model
from tf_transformer.export.manifest import Manifest


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help=shared.TASK_MODEL_HELP)
    parser.add_argument("texts", nargs="*", default=[], metavar="TEXT", help="default: stdin")
    form = parser.add_mutually_exclusive_group()
    form.add_argument("--context", metavar="TEXT", help="the passage, or a pair's second text")
    form.add_argument(
        "--json", action="store_true", help='each input is as {"question": …, "context": …}'
    )
    shared.add_encoding(parser)


def run(arguments: argparse.Namespace) -> None:
    task = Manifest.read(find_saved_model(arguments.model), translates=False).task
    if task == "answer" and not arguments.json and arguments.context is None:
        raise InputError("a question needs its passage: give --context, or --json")
    encoding = Hints.parse(arguments.encoding).encoding
    shared.load_tensorflow()
    from tf_transformer import Predictor

    predictor = Predictor.load(arguments.model)
    for batch in [arguments.texts] if arguments.texts else standard_input(None, encoding):
        for result in predictor.predict([_input(text, arguments) for text in batch]):
            print(json.dumps(result, ensure_ascii=False), flush=True)


def _input(text: str, arguments: argparse.Namespace) -> Any:
    if not arguments.json:
        return text if arguments.context is None else (text, arguments.context)
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        raise InputError(f"{text[:40]!r} is not JSON: put one object on each line") from None
