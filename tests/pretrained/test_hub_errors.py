"""Only a 404 means that a checkpoint lacks a file. The hub here is a mock on loopback."""

import http.server
import json
import threading
import time

import pytest
from huggingface_hub import constants

from tf_transformer.errors import InputError
from tf_transformer.pretrained.checkpoint import Checkpoint

FILES = {"config.json": {"model_type": "bert"}, "tokenizer_config.json": {"do_lower_case": False}}


class Hub(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        name = self.path.rpartition("/")[2]
        failures = self.server.failures.get((self.command, name))
        status = failures.pop() if failures else 200 if name in FILES else 404
        body = json.dumps(FILES.get(name)).encode()
        self.send_response(status)
        self.send_header("X-Repo-Commit", "a" * 40)
        self.send_header("ETag", f"{len(name):040}")
        self.send_header("Content-Length", str(len(body)))
        if name not in FILES:
            self.send_header("X-Error-Code", "EntryNotFound" * (status == 404))
        self.end_headers()
        self.wfile.write(body * (self.command == "GET"))

    do_HEAD = do_GET

    def log_message(self, *arguments):
        pass


@pytest.fixture
def failures(tmp_path, monkeypatch):
    """The statuses with which the hub answers a method and a file, before it gives the file."""
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.failures, address = {}, f"http://127.0.0.1:{server.server_port}"
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, address)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "ENDPOINT", address)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        monkeypatch.setattr(time, "sleep", lambda seconds: None)  # between the client's retries
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server.failures
        server.shutdown()


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("method", ["HEAD", "GET"])
@pytest.mark.parametrize("status", [403, 429, 500, 503])
def test_a_hub_that_keeps_failing_is_reported(failures, name, method, status):
    failures[method, name] = [status] * 100
    with pytest.raises(InputError, match=f"answered {status} for {name}"):
        Checkpoint("some/model").json("tokenizer_config.json")


def test_a_passing_failure_is_retried(failures):
    failures["HEAD", "tokenizer_config.json"] = [429, 503]
    assert Checkpoint("some/model").json("tokenizer_config.json") == {"do_lower_case": False}


def test_offline_a_file_is_absent_only_if_the_hub_once_said_so(failures, monkeypatch):
    assert Checkpoint("some/model").file("vocab.txt") is None
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert Checkpoint("some/model").file("vocab.txt") is None
    with pytest.raises(InputError, match="cannot reach the hub for tokenizer_config"):
        Checkpoint("some/model").json("tokenizer_config.json")
