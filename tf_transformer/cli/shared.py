"""The arguments and the start-up that several commands share."""

import argparse
from typing import Any

from tf_transformer.data.formats.reading import Hints
from tf_transformer.errors import InputError
from tf_transformer.export.manifest import DEFAULT_BEAM_SIZE, MAX_BEAM_SIZE
from tf_transformer.process import load_tensorflow as load_tensorflow
from tf_transformer.training.recipes import PRECISIONS

DATA_HELP = (
    "tfds:NAME[:SPLIT]; a TSV, CSV, xlsx, JSON Lines, Parquet, TMX, XLIFF or PO file, also in a "
    ".gz or .zip; or the prefix of PREFIX.<source> and PREFIX.<target>"
)
MODEL_HELP = (
    "a run folder, a SavedModel folder, a shipped translator such as zh-en, or a name on the "
    "Hugging Face hub such as Helsinki-NLP/opus-mt-zh-en"
)
TASK_MODEL_HELP = "a folder that import, pretrain or finetune wrote, or a name on the hub"
TASKS = ("classify", "tag", "answer", "summarize", "generate")


def add_data(parser: argparse.ArgumentParser) -> None:
    """Adds DATA, its languages, and the flags that settle an ambiguous file."""
    parser.add_argument("data", nargs="+", metavar="DATA", help=DATA_HELP)
    add_languages(parser)
    add_table_hints(parser, "the source's and the target's heading, or number from 1")


def add_languages(parser: argparse.ArgumentParser) -> None:
    """Adds `--source` and `--target`, which also choose among a multilingual model's."""
    parser.add_argument("--source", metavar="L", help="the language to translate from, such as en")
    parser.add_argument("--target", metavar="L", help="the language to translate into")


def add_table_hints(parser: argparse.ArgumentParser, columns: str | None = None) -> None:
    """Adds `--encoding`, `--delimiter` and `--header`, and `--columns` with this help."""
    add_encoding(parser)
    parser.add_argument("--delimiter", metavar="C", help="between cells: a character, or tab")
    parser.add_argument(
        "--header",
        action=argparse.BooleanOptionalAction,
        default=argparse.SUPPRESS,
        help="whether a table's first row names its columns",
    )
    if columns:
        parser.add_argument("--columns", metavar="A,B", help=columns)


def add_tag_names(parser: argparse.ArgumentParser) -> None:
    """Adds `--tag-names` and `--unlabelled`, which say what a task's numbers stand for."""
    for flag, metavar, explanation in (
        ("--tag-names", "A,B", "of integer tags, from 0, as O,B-PER,I-PER"),
        ("--unlabelled", "L", "the label of a row that has none, or none (default: -1)"),
    ):
        parser.add_argument(flag, metavar=metavar, default=argparse.SUPPRESS, help=explanation)


def add_encoding(parser: argparse.ArgumentParser) -> None:
    """Adds `--encoding`."""
    parser.add_argument("--encoding", metavar="E", help="of the text, such as big5 or cp1250")


def hints(arguments: argparse.Namespace) -> Hints:
    """What the flags of `add_data` say."""
    header = getattr(arguments, "header", None)
    return Hints.parse(arguments.encoding, arguments.delimiter, arguments.columns, header)


def add_beam(parser: argparse.ArgumentParser) -> None:
    """Adds `--beam`."""

    def size(text: str) -> int:
        if not text.isdecimal() or not 1 <= int(text) <= MAX_BEAM_SIZE:
            raise argparse.ArgumentTypeError(f"must be 1 to {MAX_BEAM_SIZE}, not {text}")
        return int(text)

    explanation = f"1 is greedy (default: {DEFAULT_BEAM_SIZE}, or a published model's own)"
    parser.add_argument("--beam", type=size, metavar="N", help=explanation)


def add_prefix(parser: argparse.ArgumentParser) -> None:
    """Adds `--prefix`."""
    parser.add_argument("--prefix", metavar="P", help="the task, for a model that multitask wrote")


def require_prefix(prefix: str | None, known: list[str]) -> None:
    """Refuses a `--prefix` that the model would take for text."""
    if prefix is not None and " ".join(prefix.split()) not in known:
        remedy = f"choose {', '.join(map(repr, known))}" if known else "leave out --prefix"
        raise InputError(f"this model has no task {prefix!r}: {remedy}")


def prefixed(text: str, prefix: str | None) -> str:
    """Each line of a text after what `--prefix` says."""
    words = (prefix or "").split()
    return "\n".join(" ".join([*words, line]) for line in text.split("\n"))


def add_run(parser: argparse.ArgumentParser) -> None:
    """Adds the run folder, the budget and the seed."""
    parser.add_argument("--out", required=True, metavar="DIR", help="the run folder")
    add_budget(parser)
    parser.add_argument("--seed", type=int, default=0, metavar="S", help="default: 0")


def add_hardware(parser: argparse.ArgumentParser, precision: str = "float32") -> None:
    """Adds `--precision` and `--accumulate`."""
    parser.add_argument(
        "--precision",
        choices=PRECISIONS,
        default=precision,
        help=f"default: {precision}. auto is float32, with bfloat16 matmuls on a CPU that has "
        "them; 16 bits throughout are for a GPU",
    )
    parser.add_argument(
        "--accumulate", type=int, metavar="N", help="split each step into N batches, to save memory"
    )


def keywords(arguments: argparse.Namespace) -> dict[str, Any]:
    """The flags, as the arguments of the function that does a command's work."""
    return {name: value for name, value in vars(arguments).items() if name != "run"}


def add_budget(parser: argparse.ArgumentParser) -> None:
    """Adds `--minutes`, `--epochs` and `--steps`."""
    budget = parser.add_mutually_exclusive_group()
    budget.add_argument("--minutes", type=float, metavar="M", help="train for this long")
    budget.add_argument("--epochs", type=float, metavar="N", help="or for this many passes")
    budget.add_argument("--steps", type=int, metavar="N", help="or for this many updates")
