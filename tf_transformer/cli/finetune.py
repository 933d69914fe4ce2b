"""Train a pretrained model on a task and export it. The same command again resumes."""

import argparse

from tf_transformer.cli import shared
from tf_transformer.process import pool_memory


def add_arguments(parser: argparse.ArgumentParser) -> None:
    explanation = "what import, pretrain or finetune wrote, or what import takes"
    parser.add_argument("model", metavar="MODEL", help=explanation)
    explanation = "a table, a CoNLL file, SQuAD's JSON, or plain text, as the task needs"
    parser.add_argument("data", metavar="DATA", help=explanation)
    parser.add_argument("--task", required=True, choices=shared.TASKS)
    parser.add_argument("--valid", metavar="DATA", help="validation data (default: held out)")
    shared.add_run(parser)
    explanation = "default: the task's, or 5e-4 for a model from pretrain"
    parser.add_argument("--learning-rate", type=float, metavar="R", help=explanation)
    parser.add_argument("--batch-size", type=int, metavar="N", help="default: the task's")
    shared.add_table_hints(parser, "the task's columns: their headings, or numbers from 1")
    shared.add_tag_names(parser)


def run(arguments: argparse.Namespace) -> None:
    pool_memory()
    shared.load_tensorflow()
    from tf_transformer.training import finetune

    print(finetune(**shared.keywords(arguments)))
