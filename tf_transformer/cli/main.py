"""Dispatches to a subcommand, and turns a user's mistake into one line."""

import argparse
import atexit
import gc
import io
import os
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module
from typing import Any, NoReturn

from tf_transformer import __version__
from tf_transformer.errors import InputError, printable
from tf_transformer.process import collect_seldom

_COMMANDS = (
    "demo",
    "train",
    "translate",
    "evaluate",
    "score",
    "export",
    "serve",
    "inspect",
    "import",
    "finetune",
    "generate",
    "predict",
    "pretrain",
    "multitask",
)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message} (see `{self.prog} --help`)")


def _parse(argv: Sequence[str]) -> argparse.Namespace:
    parser = _Parser(prog="tf-transformer", description="Train and use Transformers.")
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")
    chosen = argv[0] if argv and argv[0] in _COMMANDS else None
    for name in [chosen] if chosen else _COMMANDS:  # a command need not import the others
        command = import_module(f"tf_transformer.cli.{'import_' if name == 'import' else name}")
        own = subparsers.add_parser(
            name, help=command.__doc__, description=command.__doc__, allow_abbrev=False
        )
        command.add_arguments(own)
        own.set_defaults(run=command.run)
    if chosen:
        return own.parse_intermixed_args(argv[1:])  # lets a flag stand between two texts
    return parser.parse_args(argv)


def _tell(kind: str, message: Any) -> None:
    print(f"{kind}: {printable(' '.join(str(message).splitlines()))}", file=sys.stderr)


def _skip_last_collection() -> None:
    """Python would look through every object as it ends, for a tenth of a short command's time."""
    if not {"tensorflow", "torch"} & sys.modules.keys():  # what these load would report leaks
        gc.freeze()


def main(argv: Sequence[str] | None = None) -> int:
    """Runs the command line, and returns its exit status."""
    collect_seldom()
    atexit.register(_skip_last_collection)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # whatever the locale, Chinese must get through
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        arguments = _parse(sys.argv[1:] if argv is None else argv)
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: _tell("warning", message)
            arguments.run(arguments)
    except InputError as error:
        _tell("error", error)
        return 2
    except BrokenPipeError:  # the reader, such as `head`, has had enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except OSError as error:
        _tell("error", f"{error.filename}: {error.strerror}" if error.filename else error)
        return 2
    except KeyboardInterrupt as interrupt:
        _tell("stopped", str(interrupt) or "interrupted")
        return 130
    return 0
