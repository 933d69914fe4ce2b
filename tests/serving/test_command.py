import json
import resource
import socket
import subprocess
import sys
from contextlib import ExitStack
from unittest import mock

import pytest

from tests.serving.client import PREDICT, Client, read
from tf_transformer.cli.main import main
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
