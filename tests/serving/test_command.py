import json
import resource
import shutil
import socket
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from unittest import mock

import pytest
import requests
from tensorflow_serving.apis.get_model_metadata_pb2 import GetModelMetadataRequest
from tensorflow_serving.apis.get_model_status_pb2 import GetModelStatusRequest
from tensorflow_serving.apis.model_service_pb2_grpc import ModelServiceStub
from tensorflow_serving.apis.prediction_service_pb2_grpc import PredictionServiceStub

from tests.fresh_process import ROOT
from tests.serving.client import PREDICT, Client, read, wait_until
from tests.serving.test_grpc import channel_to, request
from tf_transformer.cli.main import main
from tf_transformer.export.folders import find_saved_model
from tf_transformer.serving.server import is_loopback


def serve(*arguments):
    command = [sys.executable, "-m", "tf_transformer", "serve", *map(str, arguments)]
    command = ["sh", "-c", 'ulimit -n 1024 && exec "$@"', "sh", *command]  # the usual limit
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


@pytest.mark.end_to_end
def test_it_outlasts_idle_connections_finishes_on_sigterm_and_logs_little(trained_run):
    with serve(f"numbers={trained_run}", "--port", 0) as process, ExitStack() as stack:
        stack.callback(process.kill)
        host, port = process.stdout.readline().rsplit(":", 1)
        assert host == "http://127.0.0.1"
        client = Client(int(port))
        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 4096), hard))
        for sent in [b"", b"GET /secret", b"secret\r\n\r\n"] * 600:
            stack.enter_context(socket.create_connection(("127.0.0.1", client.port))).sendall(sent)
        assert client.ask(PREDICT, {"instances": ["secret", 1]})[0] == 400
        connections = [stack.enter_context(client.connect()) for _ in range(6)]
        for connection in connections:
            connection.request("POST", PREDICT, json.dumps({"instances": ["一二 secret"] * 64}))
        assert client.ask("/health")[0] == 200  # so the requests before it have been accepted
        process.terminate()
        assert [len(read(each)[1]["predictions"]) for each in connections] == [64] * 6
        _, log = process.communicate(timeout=120)
    assert process.returncode == 0
    assert [line[20:].split(",")[0] for line in log.splitlines()] == [
        "loading numbers",
        "the limit of 1024 open files allows 824 connections on each port",
        "numbers: version 1 is in service",
    ]


# The command, which says at its end whether it has imported TensorFlow or Keras.
TELLING = """
import sys
from tf_transformer.cli.main import main
main(sys.argv[1:])
print(sorted({"tensorflow", "keras"} & {name.partition(".")[0] for name in sys.modules}))
"""


@contextmanager
def served_apart(model, imports):
    """A client of the command, which must have made just these imports when it stops."""
    flags = ["--port", "0", "--grpc-port", "0"]
    command = [sys.executable, "-c", TELLING, "serve", model, *flags]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, cwd=ROOT, text=True, **pipes) as process:
        try:
            port, grpc_port = (int(process.stdout.readline().rsplit(":", 1)[1]) for _ in range(2))
            yield Client(port, grpc_port=grpc_port)
        finally:
            process.terminate()
        out, log = process.communicate(timeout=120)
    assert out == f"{imports}\n"
    assert all("loading" in line or "is in service" in line for line in log.splitlines()), log


def test_a_litert_form_answers_on_every_route_without_tensorflow():
    text, model, spec = "The cat is asleep.", "/v1/models/en-fr", {"name": "en-fr"}
    signatures = {
        "serving_default": {"text": [text]},
        "greedy": {"text": [text], "length_penalty": 1.0},
        "beam": {"text": [text], "beam_size": 2, "length_penalty": 1.0},
        "explain": {"text": text},
    }
    languages = {"source": "auto", "target": "fr"}
    asked = [
        *((f"{model}:predict", {"signature_name": k, "inputs": v}) for k, v in signatures.items()),
        *((path, None) for path in (model, f"{model}/metadata", "/v1/models", "/metrics")),
        *((path, None) for path in ("/languages", "/frontend/settings", "/", "/page/models")),
        ("/translate", {"q": text, "alternatives": 2} | languages),
        ("/translate", {"q": f"<p>{text}</p>", "format": "html"} | languages),
        ("/detect", {"q": text}),
        *(
            (path, {"model": "en-fr", "text": text})
            for path in ("/page/translate", "/page/explain")
        ),
    ]
    with served_apart("en-fr", imports=[]) as client, channel_to(client) as channel:
        for path, body in asked:
            status, answer = client.ask(path, body)
            assert status == 200 and answer, (path, answer)
        with requests.Session() as web:
            web.trust_env = False
            files = {"file": ("note.md", f"- {text}")}
            answer = web.post(f"{client.url}/translate_file", languages, files=files).json()
            document = web.get(answer["translatedFileUrl"]).text
        assert document.startswith("- ") and text not in document
        stub = PredictionServiceStub(channel)
        for signature, inputs in signatures.items():
            assert stub.Predict(request(signature, spec=spec, **inputs)).outputs
        wanted = GetModelMetadataRequest(model_spec=spec, metadata_field=["signature_def"])
        assert stub.GetModelMetadata(wanted).metadata["signature_def"].value
        status = ModelServiceStub(channel).GetModelStatus(GetModelStatusRequest(model_spec=spec))
        assert status.model_version_status


@pytest.mark.end_to_end
def test_tensorflow_is_imported_quietly_for_a_later_version_that_needs_it(tmp_path):
    shutil.copytree(find_saved_model("en-fr"), tmp_path / "1")
    with served_apart(f"numbers={tmp_path}", imports=["keras", "tensorflow"]) as client:
        shutil.copytree(find_saved_model(ROOT / "tests/samples/v1/run"), tmp_path / "2")
        wait_until(lambda: client.ask("/v1/models/numbers/versions/2")[0] == 200)
        with channel_to(client) as channel:
            answer = PredictionServiceStub(channel).Predict(request(text=["一二。"]))
        assert answer.outputs["translation"].string_val == [client.translate("一二。")[0].encode()]


def test_a_port_in_use_gets_one_line():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with serve("zh-en", "--port", port) as process:
            output = process.communicate()
    assert process.returncode == 2
    assert output == ("", f"error: port {port} is already in use: choose another with --port\n")


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--max-texts 0", "whole number"),
        ("--cors example.org", "not an origin"),
        ("--api-key-file nowhere", "nowhere: No such file"),
        ("--port 0 --grpc-port 70000", "0 to 65535"),
    ],
)
def test_a_bad_flag_gets_one_line(capsys, flags, cause):
    assert main(["serve", "zh-en", *flags.split()]) == 2
    assert cause in capsys.readouterr().err


@pytest.mark.parametrize("has_key", [False, True])
def test_it_warns_beyond_loopback_without_a_key_and_stops_if_loading_fails(
    tmp_path, capsys, has_key
):
    (tmp_path / "saved_model.pb").touch()
    (tmp_path / "keys").write_text("k1")
    flags = ["--api-key-file", str(tmp_path / "keys")] * has_key
    with (
        mock.patch("tf_transformer.serving.server.is_loopback", return_value=False),
        mock.patch("signal.signal"),
        mock.patch("sys.setswitchinterval"),
    ):
        assert main(["serve", str(tmp_path), "--port", "0", *flags]) == 2
    out, log = capsys.readouterr()
    assert (out, "warning: anyone who can reach" in log) == ("", not has_key)
    assert log.endswith("not one that tf-transformer exported\n")


def test_only_loopback_counts_as_loopback():
    hosts = ["127.0.0.1", "::1", "0.0.0.0", "::", "192.168.1.2"]
    listeners = [mock.Mock(getsockname=lambda host=host: (host, 1)) for host in hosts]
    assert list(map(is_loopback, listeners)) == [True, True, False, False, False]
