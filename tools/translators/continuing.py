"""Trains the translators of an earlier release further, which on a CPU beats starting anew."""

import random
import subprocess
from pathlib import Path

from tf_transformer.training import train
from tools.translators.recipe import other_language, weighted_pairs
from tools.translators.texts import read_pairs, turned_round

RELEASE = "6b23414"  # the cards of that commit say how its translators were made
STEPS = {"zh-en": 18_000, "en-zh": 16_000, "en-fr": 19_000}
# With more, French's small vocabulary would not get the sampled softmax.
BATCH_TOKENS = {"zh-en": 5000, "en-zh": 5000, "en-fr": 3800}
DROPOUT_RATES = {"zh-en": 0.0, "en-zh": 0.05, "en-fr": 0.0}
# zh-en has one embedding for both languages, so it is a good start for the other direction.
STARTS = {"zh-en": "release/zh-en", "en-zh": "zh-en", "en-fr": "release/en-fr"}


def fetch_release(work: Path) -> None:
    """Copies the translators to start from out of this repository's history."""
    (work / "release").mkdir(exist_ok=True)
    archive = subprocess.check_output(["git", "archive", f"{RELEASE}:saved_models"])
    subprocess.run(["tar", "-x", "-C", work / "release"], input=archive, check=True)


def train_further(work: Path, name: str) -> None:
    source, target = name.split("-")
    pairs = weighted_pairs(work, other_language(name), random.Random(0))
    header, *rows = read_pairs(work / "dev.tsv")
    valid = [(row[header.index(source)], row[header.index(target)]) for row in rows[::2]]
    train(
        pairs if source == "en" else turned_round(pairs),
        work / f"run-{name}",
        start_from=work / STARTS[name],
        source=source,
        target=target,
        valid=valid,
        general=valid[:20],
        steps=STEPS[name],
        batch_tokens=BATCH_TOKENS[name],
        learning_rate=0.004,
        dropout_rate=DROPOUT_RATES[name],
        rehearsal=0,
        augment=True,
    )
