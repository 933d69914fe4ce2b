"""The `serve` command on loopback, with clients that each send one sentence at a time."""

import asyncio
import itertools
import json
import re
import statistics
import subprocess
import sys
import time

import numpy as np
import psutil

from benchmarks.harness import multi30k
from tf_transformer import Translator

ROUNDS, REQUESTS_IN_A_ROUND = 5, 1500
SMALL = "A man is riding a bike down the street."


async def post(connection, request):
    """Bare HTTP/1.1, because a client library would take the server's cores."""
    (reader, writer), body = connection, json.dumps(request).encode()
    head = f"POST /v1/models/m:predict HTTP/1.1\r\nHost: m\r\nContent-Length: {len(body)}\r\n\r\n"
    writer.write(head.encode() + body)
    length = re.search(rb"content-length: (\d+)", await reader.readuntil(b"\r\n\r\n"))[1]
    return json.loads(await reader.readexactly(int(length)))


async def client(port, jobs, seconds, wrong):
    connection = await asyncio.open_connection("127.0.0.1", port)
    for source, expected in jobs:
        began = time.perf_counter()
        answer = await post(connection, {"instances": [source]})
        seconds.append(time.perf_counter() - began)
        if [row["translation"] for row in answer.get("predictions", [])] != [expected]:
            wrong.append(source)
    connection[1].close()


async def load(port, clients, requests, cases):
    jobs, seconds, wrong = itertools.islice(itertools.cycle(cases), requests), [], []
    began = time.perf_counter()
    await asyncio.gather(*(client(port, jobs, seconds, wrong) for _ in range(clients)))
    figures = {
        "rate": round(requests / (time.perf_counter() - began), 1),
        "p50_ms": round(1000 * np.percentile(seconds, 50)),
        "p99_ms": round(1000 * np.percentile(seconds, 99)),
    }
    return figures, len(wrong) + requests - len(seconds)


async def beside_a_large_request(port, sources):
    """A small request's time alone, and while 256 texts of 850 characters are translated."""
    text = " ".join(sources * 4)
    texts = [text[start : start + 850] for start in range(0, 256 * 850, 850)]
    inputs = {"text": texts, "beam_size": 1, "length_penalty": 1}
    alone, beside = [], []
    await client(port, [(SMALL, None)] * 50, alone, [])
    connection, began = await asyncio.open_connection("127.0.0.1", port), time.perf_counter()
    large = asyncio.create_task(post(connection, {"signature_name": "beam", "inputs": inputs}))
    while not large.done():
        await client(port, [(SMALL, None)], beside, [])
        await asyncio.sleep(0.02)
    assert len(large.result()["outputs"]["translation"]) == len(texts)
    return {
        "large_seconds": round(time.perf_counter() - began, 1),
        "alone_ms": round(1000 * np.median(alone)),
        **{f"p{n}_ms": round(1000 * np.percentile(beside, n)) for n in (50, 99)},
    }


def measure(workspace, model="en-fr"):
    command = [sys.executable, "-m", "tf_transformer", "serve", f"m={model}", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            port = int(server.stdout.readline().rsplit(":", 1)[1])
            while psutil.Process(server.pid).cpu_percent(2) > 10:  # it warms its other signatures
                pass
            return under_load(port, psutil.Process(server.pid), model)
        finally:
            server.terminate()


def under_load(port, server, model):
    translator, sources = Translator.load(model), [source for source, _ in multi30k("test")]
    translator.translate(sources[:64])

    def one_round(clients, requests):
        figures, wrong = asyncio.run(load(port, clients, requests, cases))
        return figures | {"megabytes": round(server.memory_info().rss / 2**20)}, wrong

    offline, rounds = [], []
    for _ in range(ROUNDS):  # in turn, because a shared machine's speed drifts
        began = time.perf_counter()
        expected = translator.translate(sources)
        offline.append(round(len(sources) / (time.perf_counter() - began), 1))
        cases = list(zip(sources, expected, strict=True))
        rounds.append(one_round(64, REQUESTS_IN_A_ROUND))
    print("offline", *offline, "served", *(each["rate"] for each, _ in rounds), file=sys.stderr)
    loads = {clients: one_round(clients, count)[0] for clients, count in ((1, 100), (8, 400))}
    loads[64] = sorted((each for each, _ in rounds), key=lambda each: each["rate"])[ROUNDS // 2]
    soak = {
        "requests": ROUNDS * REQUESTS_IN_A_ROUND,
        "wrong": sum(wrong for _, wrong in rounds),
        "megabytes": [each["megabytes"] for each, _ in rounds],
    }
    small = asyncio.run(beside_a_large_request(port, sources))
    return {"offline": statistics.median(offline), "clients": loads, "soak": soak, "small": small}
