"""Show what a corpus holds: the pairs read, those skipped and why, lengths, and overlap."""

import argparse
import sys

from tf_transformer.cli import shared
from tf_transformer.errors import printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    shared.add_data(parser)
    parser.add_argument("--valid", action="append", metavar="DATA", help="to check for overlap")
    parser.add_argument(
        "--tsv", action="store_true", help="print the pairs instead: source, tab, target"
    )


def run(arguments: argparse.Namespace) -> None:
    from tf_transformer.data.parallel.corpus import (
        details,
        overlap,
        read_corpus,
        summary,
        with_validation_split,
    )
    from tf_transformer.data.parallel.stored_pairs import StoredPairs

    hints = shared.hints(arguments)
    if any(data.startswith("tfds:") for data in arguments.data + (arguments.valid or [])):
        shared.load_tensorflow()
    # Nothing is printed until all is read, so a refusal never follows half a corpus.
    corpus = read_corpus(
        arguments.data, arguments.source, arguments.target, hints=hints, into=StoredPairs
    )
    if arguments.tsv:
        for pair in corpus.pairs:
            print(*(text.replace("\t", " ") for text in pair), sep="\t")
        for line in summary("read", corpus):
            print(printable(line), file=sys.stderr)
        return
    lines = list(details("read", corpus))
    if valid := arguments.valid or with_validation_split(arguments.data):
        validation = read_corpus(
            valid,
            corpus.source,
            corpus.target,
            default_split="validation",
            hints=hints,
            into=StoredPairs,
        )
        lines += details("validation", validation)
        lines.append(overlap(corpus.pairs, validation.pairs)[1])
    print(*map(printable, lines), sep="\n")
