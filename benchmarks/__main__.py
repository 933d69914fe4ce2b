"""Measures this package and its peers, and writes the tables and the plot of docs/speed.md."""

import argparse
import json
import os
from pathlib import Path

from tf_transformer.training.memory import pool_memory

PARTS = ("training", "translating", "serving", "ours-to-30", "tutorial-to-30")
RESULTS = Path(__file__).with_name("results.json")


def main():
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("--only", nargs="*", choices=PARTS, default=PARTS, help="default: all")
    parser.add_argument("--workspace", type=Path, default=Path("runs/benchmarks"))
    arguments = parser.parse_args()
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    pool_memory()  # for every TensorFlow process, the peers' too
    from benchmarks import report, serving, time_to_bleu, training, translating

    measures = (
        training.measure,
        translating.measure,
        serving.measure,
        time_to_bleu.measure_ours,
        time_to_bleu.measure_tutorial,
    )
    results = json.loads(RESULTS.read_text()) if RESULTS.exists() else {}
    for part, measure in zip(PARTS, measures, strict=True):
        if part in arguments.only:
            results[part] = measure(arguments.workspace)
            RESULTS.write_text(json.dumps(results, indent=1) + "\n")
    if set(PARTS) <= set(results):
        report.write(json.loads(RESULTS.read_text()))


if __name__ == "__main__":
    main()
