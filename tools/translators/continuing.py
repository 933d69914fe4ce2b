"""Without a GPU there is no teacher. The shipped Chinese translators are then trained further.

One model first learns both directions. It needs no tag, since the script of a source shows it.
A copy of it is then finished for each direction.
"""

import random
from pathlib import Path
from typing import Any

from tf_transformer.training import train
from tools.translators.recipe import weighted_pairs
from tools.translators.texts import Pair, read_pairs, turned_round

SETTINGS = {"batch_tokens": 5000, "dropout_rate": 0.05, "rehearsal": 0, "augment": True}
BOTH_STEPS, LAST_STEPS = 10_000, 1500


def train_both_directions(work: Path) -> None:
    pairs = weighted_pairs(work, "zh", random.Random(0))
    options = {"start_from": "zh-en", "learning_rate": 0.004, "steps": BOTH_STEPS}
    _train(pairs + turned_round(pairs), work, "both", "zh-en", **options)


def train_one_direction(work: Path, name: str) -> None:
    pairs = weighted_pairs(work, "zh", random.Random(1))
    options = {"start_from": work / "both", "learning_rate": 0.0015, "steps": LAST_STEPS, "seed": 1}
    _train(pairs if name == "en-zh" else turned_round(pairs), work, f"run-{name}", name, **options)


def _train(pairs: list[Pair], work: Path, run: str, name: str, **options: Any) -> None:
    source, target = name.split("-")
    valid = [row[:2] for row in read_pairs(work / "dev.tsv")[1::2]]
    valid = valid if source == "en" else turned_round(valid)
    options |= {"source": source, "target": target, "valid": valid, "general": valid[:20]}
    train(pairs, work / run, **SETTINGS, **options)
