"""Talks to a server on loopback."""

import http.client
import json
import time
from contextlib import closing

PREDICT = "/v1/models/numbers:predict"


class Client:
    def __init__(self, port, core=None, grpc_port=None):
        self.port, self.core, self.grpc_port = port, core, grpc_port
        self.url = f"http://127.0.0.1:{port}"

    def connect(self):
        return closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=120))

    def ask(self, path, body=None, method=None, headers=None):
        """The status, and the body, parsed if it is JSON."""
        with self.connect() as connection:
            content = json.dumps(body) if isinstance(body, dict) else body
            method = method or ("GET" if body is None else "POST")
            connection.request(method, path, content, headers or {})
            return read(connection)

    def translate(self, *texts):
        status, answer = self.ask(PREDICT, {"instances": texts})
        assert status == 200, answer
        return [prediction["translation"] for prediction in answer["predictions"]]

    def metric(self, name):
        lines = self.ask("/metrics")[1].splitlines()
        return sum(float(line.split()[-1]) for line in lines if line.startswith(name))


def read(connection):
    response = connection.getresponse()
    text = response.read().decode()
    is_json = response.getheader("Content-Type") == "application/json"
    return response.status, json.loads(text) if is_json else text


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
