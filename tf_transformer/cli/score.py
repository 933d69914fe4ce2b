"""Print each pair's mean log-probability under a translator, as for filtering a corpus."""

import argparse
import re
import sys
from itertools import islice

from tf_transformer.cli import shared
from tf_transformer.data.parallel.corpus import read_corpus, summary
from tf_transformer.data.parallel.stored_pairs import StoredPairs
from tf_transformer.errors import InputError, printable
from tf_transformer.export.folders import find_saved_model
from tf_transformer.export.manifest import Manifest

_PAIRS_AT_ONCE = 4096


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help=shared.MODEL_HELP)
    shared.add_data(parser)
    shared.add_prefix(parser)


def run(arguments: argparse.Namespace) -> None:
    folder = find_saved_model(arguments.model, arguments.source, arguments.target)
    manifest = Manifest.read(folder, translates=True)
    shared.require_prefix(arguments.prefix, manifest.prefixes)
    source, target = arguments.source or manifest.source, arguments.target or manifest.target
    if source != target and (source, target) == (manifest.target, manifest.source):
        raise InputError(f"the model translates {target} → {source}: swap --source and --target")
    shared.load_tensorflow()
    from tf_transformer import Translator

    hints = shared.hints(arguments)
    corpus = read_corpus(arguments.data, source, target, hints=hints, into=StoredPairs)
    if corpus.skipped or corpus.notes:
        print(*map(printable, summary("scoring", corpus)), sep="\n", file=sys.stderr)
    translator, pairs = Translator.load(folder), iter(corpus.pairs)
    while batch := list(islice(pairs, _PAIRS_AT_ONCE)):
        sources = [shared.prefixed(_one_cell(source), arguments.prefix) for source, _ in batch]
        scores = translator.score(sources, [target for _, target in batch])
        for score, pair in zip(scores, batch, strict=True):
            print(f"{score:.4f}", *map(_one_cell, pair), sep="\t")


def _one_cell(text: str) -> str:
    return re.sub(r"[\t\r\n]", " ", text)
