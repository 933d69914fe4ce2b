import shutil
import threading
from contextlib import contextmanager
from dataclasses import replace
from unittest import mock

import pytest

from tests.fresh_process import ROOT
from tests.serving.client import Client
from tf_transformer import Translator
from tf_transformer.serving.core import Core, Keys
from tf_transformer.serving.limits import Limits
from tf_transformer.serving.server import Server, listen
from tf_transformer.serving.sources import find_sources


@contextmanager
def serving(*arguments, like=None, keys=(), origins=(), may_load=None, **limits):
    """A client of a real server on loopback, which runs in a thread.

    With `like`, it shares the loaded models of that client's server. With the event `may_load`,
    it waits for that to load them, and its client comes before it is ready.
    """
    core, ready = Core(find_sources(arguments), Limits(**limits), Keys(keys)), threading.Event()

    def load():
        if may_load:
            may_load.wait(120)
        if like:
            core.models = like.core.models
        else:
            core.load()

    def run():
        try:
            server.run([listener])
        finally:
            ready.set()

    with listen("127.0.0.1", 0) as listener, listen("127.0.0.1", 0) as grpc_listener:
        client = Client(listener.getsockname()[1], core, grpc_listener.getsockname()[1])
        server = Server(core, origins, grpc_listener, load, ready.set)
        thread = threading.Thread(target=run)
        thread.start()
        try:
            assert may_load or (ready.wait(600) and core.models)
            yield client
        finally:
            server.should_exit = True
            thread.join()


@pytest.fixture(scope="session")
def client(trained_run):
    """Serves `numbers`, and `old`, the sample of format version 1. Both are from zh to en."""
    with serving(f"numbers={trained_run}", f"old={ROOT / 'tests/samples/v1/run'}") as client:
        yield client


@pytest.fixture(scope="session")
def translator(trained_run):
    return Translator.load(trained_run)


@contextmanager
def old_translates(client, source, target):
    """Passes `old` off as a translator between other languages."""
    servable = client.core.models["old"].servable
    direction = servable.directions[0]._replace(source=source, target=target)
    manifest = replace(servable.manifest, source=source, target=target)
    with (
        mock.patch.object(servable, "directions", [direction]),
        mock.patch.multiple(servable.translator, manifest=manifest, _pipelines={}),
    ):
        yield


@contextmanager
def holding(client):
    """Keeps each batch with a 六 in it running. Gives the list of those that are held."""
    servable, release, held = client.core.models["numbers"].servable, threading.Event(), []
    search = servable.search

    def hold(requests, options):
        if any("六" in text for text, _ in requests):
            held.append(requests)
            release.wait(120)
        return search(requests, options)

    with mock.patch.object(servable, "search", hold):
        try:
            yield held
        finally:
            release.set()


@pytest.fixture
def changing(trained_run, tmp_path):
    """A server of its own, and the base path that it watches."""
    base = shutil.copytree(trained_run / "saved_model", tmp_path / "numbers")
    with serving(str(base)) as client:
        yield client, base
