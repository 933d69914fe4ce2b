"""Continue a prompt with a model such as GPT-2, or answer it with one such as T5."""

import argparse

from tf_transformer.cli import shared
from tf_transformer.errors import printable
from tf_transformer.export.folders import find_saved_model
from tf_transformer.export.manifest import DEFAULT_NEW_TOKENS, Manifest


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help=shared.TASK_MODEL_HELP)
    parser.add_argument("prompts", metavar="PROMPT")
    for flag, kind, default, letter, explanation in (
        ("--max-new-tokens", int, DEFAULT_NEW_TOKENS, "N", "default: %(default)s"),
        ("--temperature", float, 0.0, "T", "draw each token; without it, take the likeliest"),
        ("--top-k", int, 0, "K", "draw from the K likeliest only"),
        ("--top-p", float, 1.0, "P", "draw from the fewest that add up to P"),
        ("--seed", int, 0, "S", "default: 0"),
    ):
        parser.add_argument(flag, type=kind, default=default, metavar=letter, help=explanation)
    parser.add_argument(
        "--beam", dest="beam_size", type=int, default=1, metavar="N", help="beam size"
    )


def run(arguments: argparse.Namespace) -> None:
    # The wrong kind of model is refused before TensorFlow is waited for.
    Manifest.read(find_saved_model(arguments.model), translates=False)
    shared.load_tensorflow()
    from tf_transformer import Predictor

    options = shared.keywords(arguments)
    text = Predictor.load(options.pop("model")).generate(**options)
    print(*map(printable, text.split("\n")), sep="\n")  # a model can spell escape codes
