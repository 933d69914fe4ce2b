"""Score a translator with sacreBLEU and chrF, or another model with its task's measures."""

import argparse
import json
import sys
from typing import Any

from tf_transformer.cli import shared
from tf_transformer.data.parallel.corpus import read_corpus, summary
from tf_transformer.errors import InputError, printable
from tf_transformer.export.folders import find_translator, has_litert_form
from tf_transformer.export.manifest import Manifest
from tf_transformer.process import share_cores


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help=shared.MODEL_HELP)
    shared.add_data(parser)
    shared.add_beam(parser)
    shared.add_prefix(parser)
    parser.add_argument(
        "--tokenize",
        choices=["13a", "zh", "ja-mecab", "ko-mecab", "intl", "char", "none"],
        help="sacreBLEU's tokeniser (default: by the target language)",
    )
    parser.add_argument("--raw", action="store_true", help="give the model the text as it is")
    explanation = "default: the model's own. Tasks ignore the flags for translators"
    parser.add_argument("--task", choices=shared.TASKS, help=explanation)
    shared.add_tag_names(parser)
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def run(arguments: argparse.Namespace) -> None:
    folder = find_translator(arguments.model, arguments.source, arguments.target)
    manifest = Manifest.read(folder)
    if not manifest.translates:
        return _run_task(arguments)
    if arguments.task:
        raise InputError(f"{arguments.model} is a translator: leave out --task")
    shared.require_prefix(arguments.prefix, manifest.prefixes)
    source, target = arguments.source or manifest.source, arguments.target or manifest.target
    if source != target and (source, target) == (manifest.target, manifest.source):
        raise InputError(f"the model translates {target} → {source}: swap --source and --target")
    if not has_litert_form(folder) or any(name.startswith("tfds:") for name in arguments.data):
        share_cores()
        shared.load_tensorflow()
    from tf_transformer import Translator

    hints = shared.hints(arguments)
    corpus = read_corpus(arguments.data, source, target, default_split="test", hints=hints)
    if corpus.skipped or corpus.notes:
        print(*map(printable, summary("scoring", corpus)), sep="\n", file=sys.stderr)
    pairs = [(shared.prefixed(text, arguments.prefix), right) for text, right in corpus.pairs]
    scores = Translator.load(folder).evaluate(
        pairs, arguments.beam, tokenize=arguments.tokenize, raw=arguments.raw
    )
    print(json.dumps(scores) if arguments.json else as_lines(scores))


def _run_task(arguments: argparse.Namespace) -> None:
    shared.require_prefix(arguments.prefix, [])
    if len(arguments.data) > 1:
        raise InputError("a task is scored on one file: join them, or score each")
    shared.load_tensorflow()
    from tf_transformer import Predictor

    options = {
        name: getattr(arguments, name, None)
        for name in (
            "task",
            "columns",
            "encoding",
            "delimiter",
            "header",
            "tag_names",
            "unlabelled",
        )
    }
    scores = Predictor.load(arguments.model).evaluate(arguments.data[0], **options)
    for reason, count in scores["skipped"].items():
        print(f"skipped {count:,} ({reason})", file=sys.stderr)
    lines = [f"{name} {score:.2f}" for name, score in scores.items() if isinstance(score, float)]
    print(json.dumps(scores) if arguments.json else "\n".join(lines))


def as_lines(scores: dict[str, Any]) -> str:
    """The scores for a person to read."""
    return (
        f"BLEU {scores['bleu']:6.2f}  {scores['signature']}\n"
        f"chrF {scores['chrf']:6.2f}  {scores['chrf_signature']}"
    )
