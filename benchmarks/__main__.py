"""Measures this package and its peers, and writes the tables and the plots in docs/."""

import argparse
import json
import os
from pathlib import Path

from tf_transformer.process import pool_memory

SPEED = ("training", "translating", "serving", "ours-to-30", "tutorial-to-30")
VARIANTS = ("attention", "variants", "recurrent")
PARTS = SPEED + VARIANTS
RESULTS = Path(__file__).with_name("results.json")


def main():
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("--only", nargs="*", choices=PARTS, default=PARTS, help="default: all")
    parser.add_argument("--workspace", type=Path, default=Path("runs/benchmarks"))
    arguments = parser.parse_args()
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    pool_memory()  # for every TensorFlow process, the peers' too
    from benchmarks import (
        attention,
        report,
        report_variants,
        serving,
        time_to_bleu,
        training,
        translating,
        variants,
    )

    measures = (
        training.measure,
        translating.measure,
        serving.measure,
        time_to_bleu.measure_ours,
        time_to_bleu.measure_tutorial,
        attention.measure,
        variants.measure_variants,
        variants.measure_recurrent,
    )
    for part, measure in zip(PARTS, measures, strict=True):
        if part in arguments.only:
            measured = {part: measure(arguments.workspace)}
            RESULTS.write_text(
                json.dumps(json.loads(RESULTS.read_text()) | measured, indent=1) + "\n"
            )
    results = json.loads(RESULTS.read_text())
    for parts, page in ((SPEED, report), (VARIANTS, report_variants)):
        if set(parts) <= set(results):
            page.write(results)


if __name__ == "__main__":
    main()
