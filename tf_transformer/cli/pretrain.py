"""Train a new model on raw text and export it. The same command again resumes."""

import argparse

from tf_transformer.cli import shared
from tf_transformer.process import pool_memory
from tf_transformer.training.pretraining.families import FAMILIES, Sizes


def add_arguments(parser: argparse.ArgumentParser) -> None:
    explanation = "a text file, also in a .gz or .zip; a folder of .txt files; or tfds:NAME[:SPLIT]"
    parser.add_argument("text", nargs="+", metavar="TEXT", help=explanation)
    parser.add_argument(
        "--objective",
        metavar="NAME",
        help="lm, mlm, plm, dae, span, rtd, nsp, sop or dim, with settings and sums as in "
        "mlm:whole_words=true+sop (default: the preset's, or lm)",
    )
    parser.add_argument("--preset", choices=FAMILIES, help="the model (default: the objective's)")
    explanation = "learned, sinusoidal, rotary, relative, t5 or xl (default: the preset's)"
    parser.add_argument("--position", metavar="NAME", help=explanation)
    explanation = "validation text (default: the last tenth, up to 200,000 characters)"
    parser.add_argument("--valid", action="append", metavar="TEXT", help=explanation)
    shared.add_run(parser)
    parser.add_argument("--learning-rate", type=float, metavar="R", help="at its peak")
    parser.add_argument("--dropout-rate", type=float, metavar="R", help="default: by the budget")
    shared.add_hardware(parser)
    shared.add_encoding(parser)
    parser.add_argument("--feature", metavar="NAME", help="the text's, in a TFDS data set")
    sizes, usual = parser.add_argument_group("sizes"), Sizes()
    for flag, meaning in (
        ("num-layers", f"default: {usual.num_layers}"),
        ("d-model", f"the width (default: {usual.d_model})"),
        ("num-heads", f"default: {usual.num_heads}"),
        ("context", f"tokens in a row (default: {usual.context}, or the preset's)"),
        ("batch-size", "rows in a step (default: enough for 2,048 tokens)"),
        ("vocab-size", "subwords (default: by the text's size)"),
    ):
        sizes.add_argument(f"--{flag}", type=int, metavar="N", help=meaning)
    sizes.add_argument("--characters", action="store_true", help="a token for each character")


def run(arguments: argparse.Namespace) -> None:
    pool_memory()
    shared.load_tensorflow()
    from tf_transformer.training import pretrain

    print(pretrain(**shared.keywords(arguments)))
