import shutil
import threading
from contextlib import contextmanager

import pytest

from tests.fresh_process import ROOT
from tests.serving.client import Client
from tf_transformer.serving.app import create_app
from tf_transformer.serving.served_model import ServedModel
from tf_transformer.serving.server import create_server, listen
from tf_transformer.serving.sources import find_sources


@contextmanager
def serving(*arguments):
    """A client of a real server on loopback, which runs in a thread."""
    models = {name: ServedModel(name, source) for name, source in find_sources(arguments).items()}
    server = create_server(create_app(models))
    with listen("127.0.0.1", 0) as listener:
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            yield Client(listener.getsockname()[1], models)
        finally:
            server.should_exit = True
            thread.join()


@pytest.fixture(scope="session")
def client(trained_run):
    """Serves `numbers`, and `old`, the sample of format version 1."""
    with serving(f"numbers={trained_run}", f"old={ROOT / 'tests/samples/v1/run'}") as client:
        yield client


@pytest.fixture
def changing(trained_run, tmp_path):
    """A server of its own, and the base path that it watches."""
    base = shutil.copytree(trained_run / "saved_model", tmp_path / "numbers")
    with serving(str(base)) as client:
        yield client, base
