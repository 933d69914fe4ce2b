"""Dispatches to a subcommand, and turns a user's mistake into one line."""

import argparse
import io
import os
import sys
import warnings
from collections.abc import Sequence
from typing import Any, NoReturn

from tf_transformer import __version__
from tf_transformer.cli import (
    demo,
    evaluate,
    export,
    finetune,
    generate,
    import_,
    inspect,
    multitask,
    predict,
    pretrain,
    score,
    serve,
    train,
    translate,
)
from tf_transformer.errors import InputError, printable

_COMMANDS = (
    demo,
    train,
    translate,
    evaluate,
    score,
    export,
    serve,
    inspect,
    import_,
    finetune,
    generate,
    predict,
    pretrain,
    multitask,
)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message} (see `{self.prog} --help`)")


def _parse(argv: Sequence[str]) -> argparse.Namespace:
    parser = _Parser(prog="tf-transformer", description="Train and use Transformers.")
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")
    parsers = {}
    for command in _COMMANDS:
        name = command.__name__.rpartition(".")[2].rstrip("_")
        parsers[name] = subparsers.add_parser(
            name, help=command.__doc__, description=command.__doc__, allow_abbrev=False
        )
        command.add_arguments(parsers[name])
        parsers[name].set_defaults(run=command.run)
    if argv and argv[0] in parsers:  # lets a flag stand between two texts
        return parsers[argv[0]].parse_intermixed_args(argv[1:])
    return parser.parse_args(argv)


def _tell(kind: str, message: Any) -> None:
    print(f"{kind}: {printable(' '.join(str(message).splitlines()))}", file=sys.stderr)


def main(argv: Sequence[str] | None = None) -> int:
    """Runs the command line, and returns its exit status."""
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
