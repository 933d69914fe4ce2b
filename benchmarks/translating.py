"""The shipped translators: throughput, latency, whole commands, int8, and long outputs."""

import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks import engines
from benchmarks.harness import DATA, MULTI30K, THREADS, race
from tf_transformer.export.folders import find_saved_model
from tf_transformer.translation.metrics import Metrics

UNCACHED_SENTENCES = 200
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


def test_text(language):
    return (MULTI30K / f"test.{language}").read_text("utf-8").splitlines()


def flores_text(language):
    header, *rows = (DATA / "flores200/dev.tsv").read_text("utf-8").splitlines()
    return [row.split("\t")[header.split("\t").index(language)] for row in rows]


def throughput(model, exports, beam_size, text=test_text):
    """On Multi30k's short captions, or on other `text` with fewer contenders."""
    sources, references = text("en"), text("fr")
    ct2 = partial(engines.ctranslate2, exports["ctranslate2", "float32"], beam_size)
    settings = [(THREADS, 1, 32), (THREADS, 1, 128)]
    contenders = {
        "ours": partial(engines.saved_model, model, beam_size),
        "ours, `Translator`": partial(engines.translator, model, beam_size),
        "ours, LiteRT": partial(engines.translator, model, beam_size, raw=True),
        "ours, LiteRT int8": partial(
            engines.translator, exports["litert", "int8"], beam_size, True
        ),
        **{setting: partial(ct2, *setting) for setting in settings},
        "CTranslate2 int8": partial(
            engines.ctranslate2, exports["ctranslate2", "int8"], beam_size, THREADS
        ),
    }
    if text is not test_text:
        del contenders["ours, LiteRT"], contenders["ours, LiteRT int8"]
    jobs = {name: partial(all_at_once, engine, sources) for name, engine in contenders.items()}
    if beam_size == 1 and text is test_text:
        few = sources[:: len(sources) // UNCACHED_SENTENCES]
        own = partial(engines.from_model, model, 1)
        for kind in ("Transformer", "composed"):
            jobs[f"ours, own {kind}"] = partial(all_at_once, partial(own, kind), sources)
        jobs["no KV cache"] = partial(all_at_once, partial(own, "uncached"), few)
    results = race(jobs, 3)
    tried = [results.pop(setting) for setting in settings]
    results["CTranslate2 float32"] = min(tried, key=lambda result: result["seconds"])
    rows, expected = {}, results["ours"]["outputs"][0]
    for name, result in results.items():
        outputs = result["outputs"][0]
        rows[name] = {"rate": round(len(outputs) / result["seconds"], 1)}
        rows[name]["peak_mb"] = result["peak_mb"]
        if len(outputs) == len(references):
            rows[name]["bleu"] = round(Metrics(references)(outputs)["bleu"], 2)
            rows[name]["same"] = sum(map(str.__eq__, outputs, expected))
    return rows


def latency(model, converted):
    engines_of = {
        "ours, `Translator`": partial(engines.translator, model, 1),
        "ours, with `raw=True`": partial(engines.translator, model, 1, raw=True),
        "ours, the SavedModel": partial(engines.saved_model, model, 1),
        **{count: partial(engines.ctranslate2, converted, 1, 1, count) for count in {1, THREADS}},
    }
    texts = test_text("en")[:LATENCY_SENTENCES]
    results = race({name: partial(one_by_one, each, texts) for name, each in engines_of.items()}, 3)
    tried = [results.pop(count) for count in {1, THREADS}]
    results["CTranslate2 float32"] = min(tried, key=lambda result: result["seconds"])
    return {
        name: {f"p{n}_ms": round(np.percentile(result["outputs"], n), 1) for n in (50, 99)}
        for name, result in results.items()
    }


def seconds_and_megabytes(arguments, stdin):
    """Of a new Python process, from its start to its end."""
    # A process inherits its parent's peak memory, so a small parent starts it.
    starter = (
        "import os, sys, time; began = time.perf_counter();"
        "child = os.posix_spawn(sys.executable, [sys.executable, *sys.argv[1:]], os.environ);"
        "_, status, use = os.wait4(child, 0); assert not status;"
        "print(time.perf_counter() - began, use.ru_maxrss / 1024)"
    )
    with open(stdin, "rb") as lines:  # noqa: PTH123
        command = [sys.executable, "-c", starter, *map(str, arguments)]
        output = subprocess.check_output(command, stdin=lines, stderr=subprocess.DEVNULL)
    return [*map(float, output.splitlines()[-1].split())]


def commands(name, converted, *text, stdin=os.devnull):
    """`translate` beside a script that calls CTranslate2, both with beam 4."""
    pair = {
        "ours": ["-m", "tf_transformer", "translate", name, *text],
        "theirs": ["-m", "benchmarks.engines", converted, 1 if text else THREADS, *text],
    }
    rounds = [[seconds_and_megabytes(each, stdin) for each in pair.values()] for _ in range(5)]
    return dict(zip(pair, np.median(rounds, 0).round(2).tolist(), strict=True))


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
    from tf_transformer import Translator

    model = find_saved_model("en-fr")
    kinds = [("ctranslate2", "float32"), ("ctranslate2", "int8"), ("litert", "int8")]
    with tempfile.TemporaryDirectory() as scratch:
        exports = {kind: Path(scratch, "-".join(kind)) for kind in kinds}
        for kind, folder in exports.items():
            Translator.load(model).export(folder, *kind)
        Translator.load("zh-en").export(Path(scratch, "zh-en"), "ctranslate2")
        converted = exports["ctranslate2", "float32"]
        costs = race({"ours": partial(forced_lengths, model)}, 3)["ours"]["outputs"]
        return {
            "commands": {
                "`translate zh-en 我想跑步`": commands("zh-en", Path(scratch, "zh-en"), "我想跑步"),
                "`translate en-fr`, 1,000 lines": commands(
                    "en-fr", converted, stdin=MULTI30K / "test.en"
                ),
            },
            "greedy": throughput(model, exports, 1),
            "beam": throughput(model, exports, 4),
            "news, greedy": throughput(model, exports, 1, flores_text),
            "news, beam": throughput(model, exports, 4, flores_text),
            "latency": latency(model, converted),
            "token_us": dict(
                zip(OUTPUT_LENGTHS, np.median(costs, 0).round().tolist(), strict=True)
            ),
        }
