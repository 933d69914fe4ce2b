"""Runs contenders in turn, each in its own process, so that peak memory is its own."""

import multiprocessing
import os
import resource
import statistics
import sys
import time
from pathlib import Path

THREADS = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
DATA = Path(os.environ.get("TF_TRANSFORMER_DATA", Path(__file__).parents[2] / "shared" / "data"))
MULTI30K = DATA / "multi30k"


def multi30k(split):
    from tf_transformer.data.parallel.corpus import read_corpus

    return read_corpus(str(MULTI30K / split), "en", "de").pairs


def peak_megabytes():
    status = Path("/proc/self/status")
    if status.exists():  # Linux's ru_maxrss would include the parent's peak
        return int(status.read_text().split("VmHWM:")[1].split()[0]) / 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024**2


def _serve(pipe, prepare):
    work = prepare()
    pipe.send(work())  # compiles and warms up
    while pipe.recv():
        began = time.perf_counter()
        output = work()
        pipe.send((time.perf_counter() - began, output))
    pipe.send(peak_megabytes())


def race(contenders, rounds=5):
    """Times `{name: prepare}`, where `prepare()` returns the work. Gives each one's median."""
    context, pipes, processes = multiprocessing.get_context("spawn"), {}, []
    for name, prepare in contenders.items():
        print(f"preparing {name}", file=sys.stderr)
        pipes[name], theirs = context.Pipe()
        processes.append(context.Process(target=_serve, args=(theirs, prepare), daemon=True))
        processes[-1].start()
        theirs.close()
        pipes[name].recv()
    timings = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, pipe in pipes.items():
            time.sleep(0.2)  # lets the last contender's threads stop spinning
            pipe.send(True)
            timings[name].append(pipe.recv())
    results = {}
    for name, pipe in pipes.items():
        pipe.send(False)
        print(name, *(f"{seconds:.2f} s" for seconds, _ in timings[name]), file=sys.stderr)
        results[name] = {
            "seconds": statistics.median(seconds for seconds, _ in timings[name]),
            "outputs": [output for _, output in timings[name]],
            "peak_mb": round(pipe.recv()),
        }
    for process in processes:
        process.join()
    return results
