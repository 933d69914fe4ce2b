"""Train one text-to-text model on several tasks or languages. The same command again resumes."""

import argparse

from tf_transformer.cli import shared
from tf_transformer.cli.train import add_options
from tf_transformer.process import pool_memory


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--task",
        action="append",
        nargs="+",
        required=True,
        metavar="PART",
        help="PREFIX DATA SOURCE TARGET [VALID]: the words that ask for the task, its data, the "
        "two languages or columns (headings, or numbers from 1), and validation data. "
        "Give it once for each task",
    )
    explanation = "1 draws tasks by their sizes, and higher values more evenly (default: 2)"
    parser.add_argument("--temperature", type=float, default=2.0, metavar="T", help=explanation)
    shared.add_table_hints(parser)
    add_options(parser)


def run(arguments: argparse.Namespace) -> None:
    from tf_transformer.data import Mixture

    options = shared.keywords(arguments)
    mixture = Mixture(options.pop("task"), options.pop("temperature"))
    pool_memory()
    shared.load_tensorflow()
    from tf_transformer.training import train

    print(train(mixture, **options))
