"""Train, export, score and draw a small translator, on a generated corpus."""

import argparse
import shlex
from pathlib import Path

from tf_transformer.cli import evaluate, shared, translate
from tf_transformer.data.parallel.corpus import read_corpus
from tf_transformer.export.manifest import DEFAULT_BEAM_SIZE
from tf_transformer.process import pool_memory

_DATA = "tfds:practice_zh_en"
_SENTENCE = "我想跑步"
_STEPS = 300


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--out", type=Path, default=Path("runs/demo"), metavar="DIR", help="default: %(default)s"
    )
    shared.add_budget(parser)


def run(arguments: argparse.Namespace) -> None:
    print(
        "This demo learns Chinese → English from a practice corpus that a small grammar generates."
        "\nIt shows every step, but its scores say nothing about real text.",
        flush=True,
    )
    pool_memory()
    shared.load_tensorflow()
    from tf_transformer import Translator
    from tf_transformer.training import train

    budget = {unit: getattr(arguments, unit) for unit in ("minutes", "epochs", "steps")}
    if all(amount is None for amount in budget.values()):
        budget["steps"] = _STEPS
    saved_model = train(_DATA, arguments.out, **budget)
    translator = Translator.load(saved_model)
    unseen = read_corpus(f"{_DATA}:test").pairs
    print(f"\nReloaded {saved_model}. On {len(unseen)} unseen sentences:")
    print(evaluate.as_lines(translator.evaluate(unseen)))

    picture = arguments.out / "attention.png"
    translation = translate.draw_attention(translator, _SENTENCE, picture, DEFAULT_BEAM_SIZE)
    print(
        f"\n{_SENTENCE} → {translation}\n"
        f"Heat map: {picture}\nCurves: {arguments.out / 'curves.png'}\n\n"
        f"Try it:\n  tf-transformer translate {shlex.quote(str(arguments.out))} {unseen[0][0]}\n"
        "Train on a real corpus (a 131 MB download):\n"
        "  tf-transformer train tfds:opus_pairs/tatoeba.zh-en --minutes 30 --out runs/zh-en"
    )
