"""The `serve` command on loopback, with clients that each send one sentence at a time."""

import asyncio
import itertools
import json
import re
import statistics
import subprocess
import sys
import time
from functools import partial

import numpy as np
import psutil

from benchmarks import engines
from benchmarks.harness import multi30k, race
from benchmarks.time_to_bleu import in_new_process, train_multi30k
from benchmarks.translating import all_at_once
from tf_transformer.export.manifest import Manifest

REQUESTS_BY_CLIENTS = {1: 100, 8: 300, 64: 2000}
SOAK_REQUESTS = 20_000


async def client(port, jobs, seconds, wrong):
    """Bare HTTP/1.1, because a client library would take the server's cores."""
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    for source, expected in jobs:
        body, began = json.dumps({"instances": [source]}).encode(), time.perf_counter()
        head = (
            f"POST /v1/models/m:predict HTTP/1.1\r\nHost: m\r\nContent-Length: {len(body)}\r\n\r\n"
        )
        writer.write(head.encode() + body)
        length = re.search(rb"content-length: (\d+)", await reader.readuntil(b"\r\n\r\n"))[1]
        answer = json.loads(await reader.readexactly(int(length)))
        seconds.append(time.perf_counter() - began)
        if [row["translation"] for row in answer.get("predictions", [])] != [expected]:
            wrong.append(source)
    writer.close()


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


def measure(workspace):
    model = in_new_process(train_multi30k, workspace / "translator", 5)  # a finished run is reused
    sources = [source for source, _ in multi30k("test")]
    command = [sys.executable, "-m", "tf_transformer", "serve", f"m={model}", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            port = int(server.stdout.readline().rsplit(":", 1)[1])
            while psutil.Process(server.pid).cpu_percent(2) > 10:  # it warms its other signatures
                pass
            engine = partial(engines.saved_model, model, 4, Manifest.read(model).length_penalty)
            offline = race({"offline": partial(all_at_once, engine, sources)}, 3)["offline"]
            cases = list(zip(sources, offline["outputs"][0], strict=True))
            results = under_load(port, psutil.Process(server.pid), cases)
        finally:
            server.terminate()
    return {"offline": round(len(sources) / offline["seconds"], 1), **results}


def under_load(port, server, cases):
    def megabytes():
        return round(server.memory_info().rss / 2**20)

    loads = {}
    for clients, requests in REQUESTS_BY_CLIENTS.items():
        figures, _ = asyncio.run(load(port, clients, requests, cases))
        loads[clients] = figures | {"megabytes": megabytes()}
    fifths = [
        (*asyncio.run(load(port, 64, SOAK_REQUESTS // 5, cases)), megabytes()) for _ in range(5)
    ]
    soak = {
        "requests": SOAK_REQUESTS,
        "rate": statistics.median(figures["rate"] for figures, _, _ in fifths),
        "wrong": sum(wrong for _, wrong, _ in fifths),
        "megabytes": [size for _, _, size in fifths],
    }
    return {"clients": loads, "soak": soak}
