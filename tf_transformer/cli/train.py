"""Train a translator and export it. The same command again resumes."""

import argparse

from tf_transformer.cli import shared
from tf_transformer.process import pool_memory
from tf_transformer.training.recipes import PRESETS

_SIZES = (
    ("--num-layers", int, "blocks in the encoder, and by default as many in the decoder"),
    ("--num-decoder-layers", int, "blocks in the decoder"),
    ("--d-model", int, "the model's width"),
    ("--num-heads", int, "attention heads"),
    ("--dff", int, "the feed-forward size"),
    ("--dropout-rate", float, "from 0 to under 1"),
    ("--vocab-size", int, "the most subwords to learn"),
    ("--batch-tokens", int, "target tokens in a step"),
    ("--learning-rate", float, "at its peak"),
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    shared.add_data(parser)
    parser.add_argument(
        "--valid", action="append", metavar="DATA", help="validation data (default: held out)"
    )
    parser.add_argument(
        "--weight",
        dest="weights",
        action="append",
        type=_weight,
        metavar="DATA=W",
        help="count one DATA more or less, as memory.tmx=3 or crawl.tsv=0.2 (default: 1)",
    )
    add_options(parser)


def _weight(text: str) -> tuple[str, float]:
    name, _, number = text.rpartition("=")
    try:
        return name, float(number)
    except ValueError:
        raise argparse.ArgumentTypeError(f"write DATA=NUMBER, not {text!r}") from None


def add_options(parser: argparse.ArgumentParser) -> None:
    """Adds all but the data."""
    parser.add_argument(
        "--preset",
        choices=PRESETS,
        default="cpu",
        help="cpu (the default; 10 minutes), or the paper's base or big",
    )
    shared.add_run(parser)
    parser.add_argument(
        "--from", dest="start_from", metavar="MODEL", help=f"adapt {shared.MODEL_HELP}"
    )
    parser.add_argument(
        "--general",
        action="append",
        metavar="DATA",
        help="pairs for an adapted model to rehearse (default: its own, or generated ones)",
    )
    explanation = "their share of the training (default: 0.5; with 0 the model forgets)"
    parser.add_argument("--rehearsal", type=float, metavar="SHARE", help=explanation)
    explanation = "adapt with LoRA; 0 trains every weight (default: 16 for a published model)"
    parser.add_argument("--lora-rank", type=int, metavar="N", help=explanation)
    parser.add_argument(
        "--augment",
        action=argparse.BooleanOptionalAction,
        help="teach casing, dropped punctuation, copying and terms (default: for a new translator)",
    )
    shared.add_hardware(parser, "auto")
    sizes = parser.add_argument_group("sizes", "What is not given is chosen for you.")
    for flag, kind, explanation in _SIZES:
        sizes.add_argument(flag, type=kind, metavar="N" if kind is int else "R", help=explanation)
    model = parser.add_argument_group(
        "the model",
        "A name may carry settings, as in --attention local:window=8.",
        argument_default=argparse.SUPPRESS,
    )
    model.add_argument("--score", metavar="NAME", help="dot (the default), general or additive")
    model.add_argument(
        "--position",
        metavar="NAME",
        help="sinusoidal (the default), learned, relative, rotary, t5, xl or none",
    )
    model.add_argument(
        "--attention",
        metavar="NAME",
        help="full (the default), local, bigbird, lsh or favor; "
        "with --cell, bahdanau (the default), luong, luong-local or none",
    )
    model.add_argument(
        "--norm-first", action=argparse.BooleanOptionalAction, help="default: the preset's"
    )
    model.add_argument("--cell", choices=["gru", "lstm"], help="train a recurrent model instead")


def run(arguments: argparse.Namespace) -> None:
    pool_memory()
    shared.load_tensorflow()
    from tf_transformer.training import train

    arguments.weights = dict(arguments.weights or ())
    print(train(**shared.keywords(arguments)))
