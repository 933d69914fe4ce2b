"""Keys, CORS, health, the access log, and what the server does under load."""

import json
import logging
import socket
import threading
from contextlib import ExitStack
from unittest import mock

import pytest
import requests

from tests.serving.client import PREDICT, read, wait_until
from tests.serving.conftest import holding, serving
from tf_transformer import InputError
from tf_transformer.serving.core import read_keys

MANY = "\n".join(f"六{chr(0x4E00 + n)}。" for n in range(999))  # repeats would be translated once
LARGE = json.dumps({"instances": [MANY[:2000]]})


def connect(client, sent=b""):
    connection = socket.create_connection(("127.0.0.1", client.port), 60)
    connection.sendall(sent)
    return connection


def until_closed(connection):
    with connection:
        try:
            return b"".join(iter(lambda: connection.recv(1 << 16), b""))
        except ConnectionResetError:
            return b""


def send_until_dropped(connection, data):
    with connection, pytest.raises((ConnectionResetError, BrokenPipeError)):
        for _ in range(1000):
            connection.sendall(data)


def test_every_route_with_more_than_a_page_or_a_list_of_languages_needs_a_key(client):
    open_paths = ["/", "/page/main.js", "/health", "/health/live", "/health/ready", "/languages"]
    gets = ["/v1/models", "/v1/models/numbers", "/v1/models/none", "/metrics", "/page/models"]
    posts = [
        PREDICT,
        "/page/translate",
        "/page/explain",
        "/translate",
        "/detect",
        "/translate_file",
    ]
    with serving(like=client, keys=["k1", "k2"]) as keyed:

        def statuses(authorization):
            headers = {"Authorization": authorization}
            return {keyed.ask(path, headers=headers)[0] for path in gets} | {
                keyed.ask(path, {}, headers=headers)[0] for path in posts
            }

        assert {keyed.ask(path)[0] for path in open_paths} == {200}
        for wrong in ("", "Bearer ", "Bearer k", "Bearer k11", "Basic k1", "Bearer é"):
            assert statuses(wrong) == {401, 403}
        assert statuses("bearer k2") == {200, 400, 404}


def test_a_key_file_may_be_saved_any_way(tmp_path):
    path = tmp_path / "keys"
    for encoding in ("utf-8", "utf-8-sig", "utf-16"):
        path.write_bytes("# ours\r\n k1 \r\n\r\nk2".encode(encoding))
        assert read_keys(path) == ["k1", "k2"]
    for text, cause in (("# none\n", "has no key"), ("k1\nmy key", "line 2")):
        path.write_text(text)
        with pytest.raises(InputError, match=cause):
            read_keys(path)


def test_only_the_given_origins_may_read_answers(client):
    def allowed(server, origin, method="OPTIONS"):
        asking = {"Origin": origin, "Access-Control-Request-Method": "POST"}
        asking["Access-Control-Request-Headers"] = "authorization, content-type"
        answer = requests.request(method, f"{server.url}/translate", headers=asking, timeout=120)
        return answer.headers.get("Access-Control-Allow-Origin") == origin

    with serving(like=client, origins=["https://a.example"]) as shared:
        assert allowed(shared, "https://a.example")
        assert allowed(shared, "https://a.example", "POST")  # an error, which the page may read
        assert not allowed(shared, "https://b.example")
    assert not allowed(client, "https://a.example")


def test_it_is_live_before_it_is_ready_and_early_requests_wait(client):
    may_load = threading.Event()
    with serving(like=client, may_load=may_load) as starting, starting.connect() as early:
        early.request("POST", PREDICT, json.dumps({"instances": ["一二。"]}))
        paths = ("/health/live", "/health/ready", "/health", "/", "/metrics")
        statuses = [starting.ask(path)[0] for path in paths]
        may_load.set()
        assert statuses == [200, 503, 503, 200, 200]
        assert read(early)[1]["predictions"][0]["translation"] == "two one."
        assert starting.ask("/health/ready") == (200, {"status": "ok"})


def test_the_logs_hold_nothing_that_a_client_wrote(client, caplog):
    caplog.set_level(logging.DEBUG, "tf_transformer.access")
    servable = client.core.models["numbers"].servable
    with mock.patch.multiple(logging.getLogger("tf_transformer"), handlers=[], propagate=True):
        client.ask("/translate?q=secret&source=zh&target=en&api_key=secret", b"")
        client.ask("/v1/models/secret:predict", {}, headers={"X-Forwarded-For": "secret"})
        client.ask("/download_file/secret/secret.txt")
        with mock.patch.object(servable, "search", side_effect=KeyError("secret")):
            assert client.ask(PREDICT, {"instances": ["secret 一"]})[0] == 500
    assert "secret" not in caplog.text
    lines = [record.getMessage() for record in caplog.records if record.name.endswith("access")]
    assert [line.split()[:4] for line in lines] == [
        ["127.0.0.1", "translate", "numbers", "200"],
        ["-", "predict", "-", "404"],
        ["127.0.0.1", "download_file", "-", "404"],
        ["127.0.0.1", "predict", "numbers", "500"],
    ]


def test_large_requests_hold_up_no_small_one_and_leave_the_queue_with_their_client(client):
    waiting = "tf_transformer_waiting_sentences"
    with serving(like=client, max_waiting=1) as small, holding(small) as held:
        with small.connect() as first:
            first.request("POST", PREDICT, json.dumps({"instances": [MANY]}))
            wait_until(lambda: held)
            status, answer = small.ask(PREDICT, LARGE)
            assert (status, "queue is full" in answer["error"]) == (503, True)
            assert small.translate("一二。") == ["two one."]
            assert small.ask("/translate", {"q": "一二。", "model": "numbers"})[0] == 200
        wait_until(lambda: small.metric(waiting) == 0)
        with small.connect() as second:
            second.request("POST", "/translate", json.dumps({"q": MANY, "model": "numbers"}))
            wait_until(lambda: small.metric(waiting) > 0)
        wait_until(lambda: small.metric(waiting) == 0)


def test_the_total_size_counts_beams(client):
    def status(beam_size):
        inputs = {"text": ["一二三。"] * 8, "beam_size": beam_size, "length_penalty": 1}
        return strict.ask(PREDICT, {"signature_name": "beam", "inputs": inputs})[0]

    with serving(like=client, max_tokens=100) as strict:
        assert [status(1), status(8)] == [200, 413]


def test_connections_that_stall_are_closed_but_a_slow_answer_is_awaited(client):
    head = f"POST {PREDICT} HTTP/1.1\r\nHost: x\r\nContent-Length: 9\r\n\r\n".encode()
    health = b"GET /health HTTP/1.1\r\nHost: x\r\n\r\n"
    with serving(like=client, send_seconds=1, idle_seconds=1) as strict, strict.connect() as slow:
        with holding(strict):
            slow.request("POST", PREDICT, json.dumps({"instances": ["六五。"]}))
            sent = [b"", head[:30], head + b"{", health, health + head[:30]]
            answers = [until_closed(each)[9:12] for each in [connect(strict, s) for s in sent]]
            assert answers == [b"", b"", b"408", b"200", b"200"]
        assert read(slow)[0] == 200


def test_a_client_that_never_reads_is_dropped(client):
    with serving(like=client, idle_seconds=1) as strict:
        send_until_dropped(connect(strict), b"GET /page/main.js HTTP/1.1\r\nHost: x\r\n\r\n" * 1000)


def test_at_the_cap_a_stalled_connection_gives_way_and_a_busy_one_does_not(client):
    with serving(like=client, max_connections=2) as capped, ExitStack() as stack:
        silent = [stack.enter_context(connect(capped)) for _ in range(10)]
        assert capped.translate("一二。") == ["two one."]
        assert [until_closed(each) for each in silent[:9]] == [b""] * 9
        busy = [stack.enter_context(capped.connect()) for _ in range(2)]
        with holding(capped) as held:
            for count, connection in enumerate(busy, 1):
                connection.request("POST", PREDICT, json.dumps({"instances": ["六五。"]}))
                wait_until(lambda: len(held) == count)  # noqa: B023
            assert until_closed(connect(capped)).startswith(b"HTTP/1.1 503")
        assert [read(connection)[0] for connection in busy] == [200, 200]


def test_endless_headers_are_cut_off(client):
    send_until_dropped(connect(client, b"GET / HTTP/1.1\r\nX: "), b"x" * 50_000)
