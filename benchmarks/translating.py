"""Translating Multi30k test: throughput, latency, start-up, int8, and the cost of long outputs."""

import statistics
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks import engines
from benchmarks.harness import THREADS, multi30k, race
from benchmarks.time_to_bleu import in_new_process, train_multi30k
from tf_transformer.tasks.translate.metrics import Metrics

UNCACHED_SENTENCES = 40
LATENCY_SENTENCES = 100
OUTPUT_LENGTHS = (32, 64, 128, 224, 320)


def all_at_once(engine, texts):
    return partial(engine(), texts)


def one_by_one(engine, texts):
    translate = engine()

    def milliseconds(text):
        began = time.perf_counter()
        translate([text])
        return 1000 * (time.perf_counter() - began)

    return lambda: [milliseconds(text) for text in texts]


def throughput(model, converted, beam_size):
    sources, references = map(list, zip(*multi30k("test"), strict=True))
    ct2 = partial(engines.ctranslate2, converted["float32"], beam_size)
    settings = [(THREADS, 1, 32), (THREADS, 1, 128), (1, THREADS, 128)]
    contenders = {
        "ours": (partial(engines.saved_model, model, beam_size), sources),
        **{setting: (partial(ct2, *setting), sources) for setting in settings},
        "CTranslate2 int8": (
            partial(engines.ctranslate2, converted["int8"], beam_size, THREADS),
            sources,
        ),
    }
    if beam_size == 1:
        every = len(sources) // UNCACHED_SENTENCES
        contenders["uncached loop"] = (partial(engines.uncached_loop, model), sources[::every])
    results = race({name: partial(all_at_once, *job) for name, job in contenders.items()}, 3)
    tried = [results.pop(setting) for setting in settings]
    results["CTranslate2 float32"] = min(tried, key=lambda result: result["seconds"])
    rows = {}
    for name, result in results.items():
        outputs = result["outputs"][0]
        rows[name] = {"rate": round(len(outputs) / result["seconds"], 1)}
        rows[name]["peak_mb"] = result["peak_mb"]
        if len(outputs) == len(references):
            rows[name]["bleu"] = round(Metrics(references)(outputs)["bleu"], 2)
    return rows


def first_answer(engine, folder):
    command = [sys.executable, "-m", "benchmarks.engines", engine, folder, "A dog runs."]
    began = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        if not process.stdout.readline():
            raise RuntimeError(f"{engine} gave no answer")
        return time.perf_counter() - began


def latency(model, converted):
    texts = [source for source, _ in multi30k("test")[:LATENCY_SENTENCES]]
    ct2 = partial(engines.ctranslate2, converted, 1, 1)
    results = race(
        {"ours": partial(one_by_one, partial(engines.saved_model, model, 1), texts)}
        | {count: partial(one_by_one, partial(ct2, count), texts) for count in {1, THREADS}},
        rounds=3,
    )
    ours = results.pop("ours")
    theirs = min(results.values(), key=lambda result: result["seconds"])
    starts = [
        (first_answer("saved_model", model), first_answer("ctranslate2", converted))
        for _ in range(3)
    ]
    return {
        name: {
            "p50_ms": round(np.percentile(result["outputs"], 50), 1),
            "p99_ms": round(np.percentile(result["outputs"], 99), 1),
            "first_answer_s": round(statistics.median(start[index] for start in starts), 2),
        }
        for index, (name, result) in enumerate({"ours": ours, "CTranslate2": theirs}.items())
    }


def forced_lengths(folder, rows=16):
    import tensorflow as tf

    from tf_transformer.export.saved_model import read_bundle
    from tf_transformer.search import greedy_search
    from tf_transformer.search.graph_control import ExportControlFlow

    model = read_bundle(folder).model

    @tf.function(autograph=False)
    def decode(source, length):
        options = {"start_id": 2, "end_id": -1, "control": ExportControlFlow()}  # it never ends
        return greedy_search(model.step, model.start(source), max_length=length, **options).ids

    def microseconds_per_token(length):
        began = time.perf_counter()
        decode(tf.fill((rows, 16), 300), tf.constant(length)).numpy()
        return 1e6 * (time.perf_counter() - began) / (rows * length)

    return lambda: [microseconds_per_token(length) for length in OUTPUT_LENGTHS]


def measure(workspace):
    from tf_transformer.export.ctranslate2 import write_ctranslate2
    from tf_transformer.export.saved_model import read_bundle

    model = in_new_process(train_multi30k, workspace / "translator", 5)  # a finished run is reused
    with tempfile.TemporaryDirectory() as scratch:
        converted = {kind: Path(scratch, kind) for kind in ("float32", "int8")}
        for kind, folder in converted.items():
            write_ctranslate2(read_bundle(model), folder, kind)
        costs = race({"ours": partial(forced_lengths, model)}, 3)["ours"]["outputs"]
        return {
            "greedy": throughput(model, converted, 1),
            "beam": throughput(model, converted, 4),
            "latency": latency(model, converted["float32"]),
            "token_us": dict(
                zip(OUTPUT_LENGTHS, np.median(costs, 0).round().tolist(), strict=True)
            ),
        }
