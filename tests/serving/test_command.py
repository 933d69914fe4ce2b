import json
import socket
import subprocess
import sys
from contextlib import ExitStack

import pytest

from tests.serving.client import PREDICT, Client, read


def serve(*arguments):
    command = [sys.executable, "-m", "tf_transformer", "serve", *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


@pytest.mark.end_to_end
def test_sigterm_finishes_accepted_requests_and_no_text_is_logged(trained_run):
    with serve(f"numbers={trained_run}", "--port", 0) as process, ExitStack() as stack:
        stack.callback(process.kill)
        host, port = process.stdout.readline().rsplit(":", 1)
        assert host == "http://127.0.0.1"
        client = Client(int(port))
        assert client.ask(PREDICT, {"instances": ["secret", 1]})[0] == 400
        connections = [stack.enter_context(client.connect()) for _ in range(6)]
        for connection in connections:
            connection.request("POST", PREDICT, json.dumps({"instances": ["一二 secret"] * 256}))
        assert client.ask("/health")[0] == 200  # so the requests before it have been accepted
        process.terminate()
        assert [len(read(each)[1]["predictions"]) for each in connections] == [256] * 6
        _, log = process.communicate(timeout=120)
    assert process.returncode == 0
    assert [line[20:].split(",")[0] for line in log.splitlines()] == [
        "loading numbers",
        "numbers: version 1 is in service",
    ]


def test_a_port_in_use_gets_one_line():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with serve("zh-en", "--port", port) as process:
            output = process.communicate()
    assert process.returncode == 2
    assert output == ("", f"error: port {port} is already in use: choose another with --port\n")
