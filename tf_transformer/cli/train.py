"""Train a translator and export it. The same command again resumes."""

import argparse

from tf_transformer.cli import shared
from tf_transformer.training.memory import pool_memory
from tf_transformer.training.recipes import PRESETS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", metavar="DATA", help=shared.DATA_HELP)
    parser.add_argument("--out", required=True, metavar="DIR", help="the run folder")
    shared.add_languages(parser)
    parser.add_argument("--valid", metavar="DATA", help="validation data (default: held out)")
    parser.add_argument(
        "--preset",
        choices=PRESETS,
        default="cpu",
        help="cpu (the default; 10 minutes), or the paper's base or big",
    )
    shared.add_budget(parser)
    parser.add_argument("--seed", type=int, default=0, metavar="S", help="default: 0")


def run(arguments: argparse.Namespace) -> None:
    pool_memory()
    shared.load_tensorflow()
    from tf_transformer.training import train

    print(train(**{name: value for name, value in vars(arguments).items() if name != "run"}))
