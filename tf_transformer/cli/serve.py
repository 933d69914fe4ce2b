"""Serve SavedModels over TensorFlow Serving's REST API, with a page to try them on."""

import argparse
import logging
import signal

from tf_transformer.cli import shared
from tf_transformer.export.threads import share_cores
from tf_transformer.serving.sources import find_sources


def add_arguments(parser: argparse.ArgumentParser) -> None:
    explanation = f"{shared.MODEL_HELP}; NAME=MODEL gives it another name"
    parser.add_argument("models", nargs="+", metavar="MODEL", help=explanation)
    parser.add_argument("--host", default="127.0.0.1", help="default: %(default)s")
    parser.add_argument("--port", type=int, default=8501, help="default: 8501; 0 takes a free one")


def run(arguments: argparse.Namespace) -> None:
    from tf_transformer.serving.server import create_server, listen, url_of

    sources = find_sources(arguments.models)
    with listen(arguments.host, arguments.port) as listener:
        _log_to_stderr().info("loading %s", ", ".join(sources))
        share_cores()
        shared.load_tensorflow()
        from tf_transformer.serving.app import create_app
        from tf_transformer.serving.served_model import ServedModel

        models = {name: ServedModel(name, source) for name, source in sources.items()}
        server = create_server(create_app(models))
        # uvicorn hands the signal on when it has finished, which would end us as if killed.
        signal.signal(signal.SIGTERM, lambda *_: setattr(server, "should_exit", True))
        print(url_of(listener), flush=True)
        server.run([listener])


def _log_to_stderr() -> logging.Logger:
    log, handler = logging.getLogger("tf_transformer"), logging.StreamHandler()
    handler.setFormatter(logging.Formatter("%(asctime)s %(message)s", "%Y-%m-%d %H:%M:%S"))
    log.handlers, log.propagate = [handler], False
    log.setLevel(logging.INFO)
    return log
