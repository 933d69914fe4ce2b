"""Translate texts, or standard input line for line."""

import argparse
from itertools import chain, islice
from pathlib import Path
from typing import Any

from tf_transformer.cli import shared
from tf_transformer.cli.standard_input import standard_input
from tf_transformer.data.formats.reading import Hints
from tf_transformer.errors import InputError
from tf_transformer.export.folders import find_saved_model
from tf_transformer.export.manifest import Manifest
from tf_transformer.export.threads import share_cores


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help=shared.MODEL_HELP)
    parser.add_argument("texts", nargs="*", default=[], metavar="TEXT", help="default: stdin")
    shared.add_beam(parser)
    shared.add_prefix(parser)
    shared.add_encoding(parser)
    parser.add_argument(
        "--attention", type=Path, metavar="FILE.png", help="draw one text's heat map"
    )


def run(arguments: argparse.Namespace) -> None:
    folder, picture = find_saved_model(arguments.model), arguments.attention
    if picture is not None and picture.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise InputError(f"--attention needs a .png, .svg or .pdf file, not {picture}")
    encoding = Hints.parse(arguments.encoding).encoding
    shared.require_prefix(arguments.prefix, Manifest.read(folder, translates=True).prefixes)
    share_cores()
    shared.load_tensorflow()
    from tf_transformer import Translator

    translator = Translator.load(folder)
    given = [arguments.texts] if arguments.texts else standard_input(translator.source, encoding)
    batches = ([shared.prefixed(text, arguments.prefix) for text in batch] for batch in given)
    if picture is not None:
        first_texts = list(islice(chain.from_iterable(batches), 2))
        if len(first_texts) != 1 or not first_texts[0].strip():
            raise InputError("--attention draws one text: give exactly one, in quotes")
        print(draw_attention(translator, first_texts[0], picture, arguments.beam))
        return
    for batch in batches:
        print(*translator.translate(batch, arguments.beam), sep="\n", flush=True)


def draw_attention(translator: Any, text: str, picture: Path, beam_size: int) -> str:
    """Saves the heat map of one text, and returns its translation."""
    from tf_transformer.plots import attention_heat_map

    translation, source, target, weights = translator.attention(text, beam_size)
    picture.parent.mkdir(parents=True, exist_ok=True)
    attention_heat_map(weights, source, target).savefig(picture)
    return translation
