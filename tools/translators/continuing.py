"""Trains the translators of an earlier release further, which on a CPU beats starting anew.

One Chinese model first learns both directions. It needs no tag, since the script of a source shows
it. A copy of it is then finished for each direction.
"""

import random
import subprocess
from pathlib import Path
from typing import Any

from tf_transformer.training import train
from tools.translators.recipe import other_language, weighted_pairs
from tools.translators.texts import Pair, read_pairs, turned_round

RELEASE = "6b23414"  # the cards of that commit say how its translators were made
SETTINGS = {"batch_tokens": 5000, "dropout_rate": 0.0, "rehearsal": 0, "augment": True}
FRENCH_STEPS, BOTH_STEPS, LAST_STEPS = 19_000, 14_000, 2000
FRENCH_BATCH_TOKENS = 3800  # with more, its small vocabulary would not get the sampled softmax


def fetch_release(work: Path) -> None:
    """Copies the translators to start from out of this repository's history."""
    (work / "release").mkdir(exist_ok=True)
    archive = subprocess.check_output(["git", "archive", f"{RELEASE}:saved_models"])
    subprocess.run(["tar", "-x", "-C", work / "release"], input=archive, check=True)


def train_french(work: Path) -> None:
    options = {"start_from": work / "release/en-fr", "learning_rate": 0.004, "steps": FRENCH_STEPS}
    options["batch_tokens"] = FRENCH_BATCH_TOKENS
    _train(_pairs(work, "en-fr", seed=0), work, "run-en-fr", "en-fr", **options)


def train_both_directions(work: Path) -> None:
    pairs = _pairs(work, "zh-en", seed=0) + _pairs(work, "en-zh", seed=0)
    options = {"start_from": work / "release/zh-en", "learning_rate": 0.004, "steps": BOTH_STEPS}
    _train(pairs, work, "both", "zh-en", **options)


def train_one_direction(work: Path, name: str) -> None:
    options = {"start_from": work / "both", "learning_rate": 0.0015, "steps": LAST_STEPS, "seed": 1}
    _train(_pairs(work, name, seed=1), work, f"run-{name}", name, **options)


def _pairs(work: Path, name: str, seed: int) -> list[Pair]:
    pairs = weighted_pairs(work, other_language(name), random.Random(seed))
    return pairs if name.startswith("en") else turned_round(pairs)


def _train(pairs: list[Pair], work: Path, run: str, name: str, **options: Any) -> None:
    source, target = name.split("-")
    header, *rows = read_pairs(work / "dev.tsv")
    valid = [(row[header.index(source)], row[header.index(target)]) for row in rows[::2]]
    options |= {"source": source, "target": target, "valid": valid, "general": valid[:20]}
    train(pairs, work / run, **SETTINGS | options)
