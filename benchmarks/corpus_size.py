"""Peak memory and the time to the first step, on generated corpora of two sizes."""

import csv
import random
import tempfile
from pathlib import Path

from benchmarks.harness import multi30k, peak_megabytes
from benchmarks.time_to_bleu import in_new_process

SIZES = (200_000, 2_000_000)


def generate(path, size):
    """Each pair is the first half of one Multi30k pair and the second half of another."""
    generator = random.Random(0)
    words = [[text.split() for text in pair] for pair in multi30k("train")]
    starts = [[" ".join(side[: len(side) // 2]) for side in pair] for pair in words]
    ends = [[" ".join(side[len(side) // 2 :]) for side in pair] for pair in words]
    with path.open("w", encoding="utf-8") as file:
        file.write("en\tde\n")
        for _ in range(size):
            start, end = generator.choice(starts), generator.choice(ends)
            file.write(f"{start[0]} {end[0]}\t{start[1]} {end[1]}\n")


def one_step(data, run):
    from tf_transformer.training import train

    train(data, run, steps=1, verbose=False)
    (row,) = csv.DictReader((run / "history.csv").read_text().splitlines())
    return f"first step done after {row['seconds']} s, peak {peak_megabytes():,.0f} MB"


def main():
    for size in SIZES:
        with tempfile.TemporaryDirectory() as folder:
            generate(data := Path(folder, "pairs.tsv"), size)
            print(f"{size:,} pairs: {in_new_process(one_step, data, Path(folder, 'run'))}")


if __name__ == "__main__":
    main()
