"""Translate texts, a document, or standard input line for line."""

import argparse
import os
import shlex
import warnings
from collections.abc import Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any

from tf_transformer.cli import shared
from tf_transformer.cli.standard_input import standard_input
from tf_transformer.data.formats.reading import Hints
from tf_transformer.errors import InputError
from tf_transformer.export.folders import find_translator, has_litert_form
from tf_transformer.export.manifest import MAX_BEAM_SIZE, Manifest
from tf_transformer.process import share_cores
from tf_transformer.translation.glossary import read_glossary

# Each flag, and those that mean nothing beside it.
_CONFLICTS = {
    "file": ("attention", "n_best", "target_prefix", "raw"),
    "attention": ("n_best", "glossary", "target_prefix", "no_repeat_ngram_size"),
    "raw": ("glossary",),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL", help=shared.MODEL_HELP)
    add("texts", nargs="*", default=[], metavar="TEXT", help="default: stdin")
    formats = "plain text, Markdown, HTML, SRT, WebVTT, PO or XLIFF"
    add("--file", type=Path, metavar="IN", help=f"a document to translate: {formats}")
    add("--out", type=Path, metavar="OUT", help="where the translated document goes")
    add("--glossary", type=Path, metavar="FILE", help="terms and their translations, as a table")
    add("--n-best", type=int, metavar="N", help="print N translations: line, score and text")
    add("--target-prefix", metavar="TEXT", help="what each translation must begin with")
    add("--no-repeat-ngram-size", type=int, metavar="N", help="never generate N tokens twice")
    add("--raw", action="store_true", default=None, help="give the model the text as it is")
    add("--attention", type=Path, metavar="FILE.png", help="draw one text's heat map")
    shared.add_languages(parser)
    shared.add_beam(parser)
    shared.add_prefix(parser)
    shared.add_encoding(parser)


def run(arguments: argparse.Namespace) -> None:
    folder = find_translator(arguments.model, arguments.source, arguments.target, must_match=True)
    manifest = Manifest.read(folder, translates=True)
    _check_flags(arguments)
    encoding = Hints.parse(arguments.encoding).encoding
    shared.require_prefix(arguments.prefix, manifest.prefixes)
    _point_out_files(arguments.texts, arguments.model)
    options: dict[str, Any] = {
        "beam_size": arguments.beam,
        "no_repeat_ngram_size": arguments.no_repeat_ngram_size or 0,
    }
    if arguments.glossary:
        options["glossary"] = read_glossary(arguments.glossary, manifest.source, manifest.target)
    if arguments.target_prefix or arguments.no_repeat_ngram_size or not has_litert_form(folder):
        share_cores()
        shared.load_tensorflow()
    from tf_transformer import Translator

    translator = Translator.load(folder)
    if arguments.file:
        options |= {"prefix": arguments.prefix, "encoding": arguments.encoding, "progress": True}
        return translator.translate_file(arguments.file, arguments.out, **options)
    given = [arguments.texts] if arguments.texts else standard_input(translator.source, encoding)
    batches = ([shared.prefixed(text, arguments.prefix) for text in batch] for batch in given)
    options |= {"target_prefix": arguments.target_prefix or "", "raw": bool(arguments.raw)}
    if arguments.attention:
        first_texts = list(islice(chain.from_iterable(batches), 2))
        if len(first_texts) != 1 or not first_texts[0].strip():
            raise InputError("--attention draws one text: give exactly one, in quotes")
        print(draw_attention(translator, first_texts[0], arguments.attention, arguments.beam))
    elif arguments.n_best:
        number = 0
        for batch in batches:
            for found in translator.alternatives(batch, arguments.n_best, **options):
                number += 1
                rows = (f"{number}\t{score:.4f}\t{text}" for text, score in found)
                print(*rows, sep="\n", flush=True)
    else:
        for batch in batches:
            print(*translator.translate(batch, **options), sep="\n", flush=True)


def _check_flags(arguments: argparse.Namespace) -> None:
    given = {name for name, value in vars(arguments).items() if value is not None}
    for name, others in _CONFLICTS.items():
        for other in others:
            if {name, other} <= given:
                raise InputError(f"--{name} does not go with --{other.replace('_', '-')}")
    if ("file" in given) != ("out" in given) or ("file" in given and arguments.texts):
        raise InputError("to translate a document, give --file IN and --out OUT, and no TEXT")
    if "n_best" in given and not 1 <= arguments.n_best <= MAX_BEAM_SIZE:
        raise InputError(f"--n-best must be 1 to {MAX_BEAM_SIZE}, not {arguments.n_best}")
    picture = arguments.attention
    if picture is not None and picture.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise InputError(f"--attention needs a .png, .svg or .pdf file, not {picture}")


def _point_out_files(texts: Sequence[str], model: str) -> None:
    # Unlike Path's, this test takes any text, however long.
    for text in filter(os.path.isfile, texts):
        command = shlex.join(["tf-transformer", "translate", model, "--file", text, "--out", "OUT"])
        warnings.warn(
            f"{text} is taken as text: to translate the file, run `{command}`", stacklevel=1
        )


def draw_attention(translator: Any, text: str, picture: Path, beam_size: int | None) -> str:
    """Saves the heat map of one text, and returns its translation."""
    from tf_transformer.plots import attention_heat_map

    translation, source, target, weights = translator.attention(text, beam_size)
    picture.parent.mkdir(parents=True, exist_ok=True)
    attention_heat_map(weights, source, target).savefig(picture)
    return translation
