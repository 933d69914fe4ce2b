"""Serve models over TensorFlow Serving's and LibreTranslate's APIs, with a page to try them on."""

import argparse
import gc
import logging
import re
import signal
import sys
import warnings
from contextlib import ExitStack
from dataclasses import fields, replace
from pathlib import Path

from tf_transformer.cli import shared
from tf_transformer.export.folders import has_litert_form
from tf_transformer.process import share_cores, share_heap
from tf_transformer.serving.limits import Limits
from tf_transformer.serving.sources import find_sources


def add_arguments(parser: argparse.ArgumentParser) -> None:
    explanation = f"{shared.MODEL_HELP}; NAME=MODEL gives it another name"
    parser.add_argument("models", nargs="+", metavar="MODEL", help=explanation)
    parser.add_argument("--host", default="127.0.0.1", help="default: %(default)s")
    parser.add_argument("--port", type=int, default=8501, help="default: 8501; 0 takes a free one")
    parser.add_argument(
        "--grpc-port", type=int, metavar="PORT", help="also serve gRPC, such as on 8500"
    )
    parser.add_argument(
        "--api-key-file",
        type=Path,
        metavar="FILE",
        help="require one of the keys in this file, one a line",
    )
    parser.add_argument(
        "--cors",
        type=_origin,
        action="append",
        default=[],
        metavar="ORIGIN",
        help="let the pages of this origin, or of '*', call the server; may be repeated",
    )
    parser.add_argument("--access-log", action="store_true", help="log each request, but no text")
    limits = parser.add_argument_group("limits")
    for limit in fields(Limits):
        flag, explanation = "--" + limit.name.replace("_", "-"), limit.metadata["help"]
        explanation += "; default: %(default)s"
        limits.add_argument(flag, type=_count, default=limit.default, metavar="N", help=explanation)


def run(arguments: argparse.Namespace) -> None:
    from tf_transformer.serving.connections import affordable_connections
    from tf_transformer.serving.core import Core, Keys, read_keys
    from tf_transformer.serving.server import Server, address_of, is_loopback, listen

    sources = find_sources(arguments.models)
    keys = read_keys(arguments.api_key_file) if arguments.api_key_file else []
    limits = Limits(**{limit.name: getattr(arguments, limit.name) for limit in fields(Limits)})
    versions = (source.versions() for source in sources.values())
    needs_tensorflow = not all(has_litert_form(folders[max(folders)]) for folders in versions)
    if not needs_tensorflow:
        share_heap()
    with ExitStack() as stack:
        listener, grpc_listener = stack.enter_context(listen(arguments.host, arguments.port)), None
        addresses = [f"http://{address_of(listener)}"]
        if arguments.grpc_port is not None:
            grpc_listener = listen(arguments.host, arguments.grpc_port, "--grpc-port")
            addresses.append(f"grpc://{address_of(stack.enter_context(grpc_listener))}")
        if not keys and not is_loopback(listener):
            warnings.warn(
                f"anyone who can reach {addresses[0]} may use it: give --api-key-file", stacklevel=1
            )
        _log_to_stderr(arguments.access_log).info("loading %s", ", ".join(sources))
        connections = affordable_connections(limits.max_connections, ports=len(addresses))
        core = Core(sources, replace(limits, max_connections=connections), Keys(keys))

        def load() -> None:
            share_cores()
            if needs_tensorflow:
                shared.load_tensorflow()
            gc.freeze()  # or each full collection would stall the server on TensorFlow's objects
            core.load()

        server = Server(
            core,
            arguments.cors,
            grpc_listener,
            load,
            lambda: print(*addresses, sep="\n", flush=True),
        )
        # uvicorn hands the signal on when it has finished, which would end us as if killed.
        signal.signal(signal.SIGTERM, lambda *_: setattr(server, "should_exit", True))
        # A request takes the GIL dozens of times, and a large one's pipeline keeps it this long.
        sys.setswitchinterval(0.0005)
        server.run([listener])


def _count(given: str) -> int:
    if not re.fullmatch("[1-9][0-9]{0,8}", given):
        raise argparse.ArgumentTypeError(f"{given!r} is not a whole number from 1 to 999999999")
    return int(given)


def _origin(given: str) -> str:
    if not re.fullmatch(r"\*|[\w+.-]+://[^/\s,]+/?", given):
        raise argparse.ArgumentTypeError(f"{given!r} is not an origin, such as https://example.org")
    return given.rstrip("/").lower()


def _log_to_stderr(with_access_log: bool) -> logging.Logger:
    log, handler = logging.getLogger("tf_transformer"), logging.StreamHandler()
    handler.setFormatter(logging.Formatter("%(asctime)s %(message)s", "%Y-%m-%d %H:%M:%S"))
    log.handlers, log.propagate = [handler], False
    log.setLevel(logging.INFO)
    log.getChild("access").setLevel(logging.DEBUG if with_access_log else logging.INFO)
    logging.getLogger("python_multipart").setLevel(logging.CRITICAL)  # it quotes a damaged form
    warnings.filterwarnings("ignore", module=r"tf_transformer\.documents")  # and these an upload
    return log
