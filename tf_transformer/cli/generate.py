"""Continue a prompt with a model such as GPT-2, or summarise a text with one such as BART."""

import argparse

from tf_transformer.cli import shared
from tf_transformer.errors import printable
from tf_transformer.export.folders import find_saved_model
from tf_transformer.export.manifest import DEFAULT_NEW_TOKENS, Manifest


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help=shared.TASK_MODEL_HELP)
    parser.add_argument("prompts", metavar="PROMPT")
    for flag, kind, default, letter, explanation in (
        ("--max-new-tokens", int, None, "N", f"default: the model's own, or {DEFAULT_NEW_TOKENS}"),
        ("--temperature", float, None, "T", "draw each token; without it, take the likeliest"),
        ("--top-k", int, None, "K", "draw from the K likeliest only"),
        ("--top-p", float, None, "P", "draw from the fewest that add up to P"),
        ("--seed", int, 0, "S", "default: 0"),
    ):
        parser.add_argument(flag, type=kind, default=default, metavar=letter, help=explanation)
    parser.add_argument(
        "--beam", dest="beam_size", type=int, metavar="N", help="default: the model's own, or 1"
    )


def run(arguments: argparse.Namespace) -> None:
    # The wrong kind of model is refused before TensorFlow is waited for.
    Manifest.read(find_saved_model(arguments.model), translates=False)
    shared.load_tensorflow()
    from tf_transformer import Predictor

    options = shared.keywords(arguments)
    text = Predictor.load(options.pop("model")).generate(**options)
    print(*map(printable, text.split("\n")), sep="\n")  # a model can spell escape codes
