"""Without a GPU, a new student would take weeks. The shipped translators are then trained further.

One Chinese model first learns both directions. It needs no tag, since the script of a source shows
it. A copy of it is then finished for each direction.
"""

import random
from pathlib import Path
from typing import Any

from tf_transformer.training import train
from tools.translators.recipe import other_language, weighted_pairs
from tools.translators.texts import Pair, read_pairs, turned_round

SETTINGS = {"batch_tokens": 5000, "dropout_rate": 0.0, "rehearsal": 0, "augment": True}
FRENCH_STEPS, BOTH_STEPS, LAST_STEPS = 15_000, 14_000, 2000


def train_french(work: Path) -> None:
    options = {"start_from": "en-fr", "learning_rate": 0.004, "steps": FRENCH_STEPS}
    _train(_pairs(work, "en-fr", seed=0), work, "run-en-fr", "en-fr", **options)


def train_both_directions(work: Path) -> None:
    pairs = _pairs(work, "zh-en", seed=0) + _pairs(work, "en-zh", seed=0)
    options = {"start_from": "zh-en", "learning_rate": 0.004, "steps": BOTH_STEPS}
    _train(pairs, work, "both", "zh-en", **options)


def train_one_direction(work: Path, name: str) -> None:
    options = {"start_from": work / "both", "learning_rate": 0.0015, "steps": LAST_STEPS, "seed": 1}
    _train(_pairs(work, name, seed=1), work, f"run-{name}", name, **options)


def _pairs(work: Path, name: str, seed: int) -> list[Pair]:
    chance = random.Random(seed)
    pairs = weighted_pairs(work, other_language(name), chance)
    pairs += weighted_pairs(work, f"for-{name}", chance)
    return pairs if name.startswith("en") else turned_round(pairs)


def _train(pairs: list[Pair], work: Path, run: str, name: str, **options: Any) -> None:
    source, target = name.split("-")
    header, *rows = read_pairs(work / "dev.tsv")
    valid = [(row[header.index(source)], row[header.index(target)]) for row in rows[::2]]
    options |= {"source": source, "target": target, "valid": valid, "general": valid[:20]}
    train(pairs, work / run, **SETTINGS, **options)
