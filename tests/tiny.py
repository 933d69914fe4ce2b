"""A task and a recipe that train in seconds, and what tests of training share."""

import csv
import json
import random
from dataclasses import replace
from unittest import mock

from tf_transformer.training.budget import Budget
from tf_transformer.training.recipes import CPU, PRESETS

WORDS = {"一": "one", "二": "two", "三": "three", "四": "four", "五": "five", "六": "six"}
TINY = replace(
    CPU,
    num_layers=1,
    d_model=32,
    num_heads=2,
    dff=64,
    dropout_rate=0.02,
    vocab_size=310,
    batch_tokens=400,
    batch_shapes=1,
    learning_rate=0.015,
    warmup_steps=20,
    length_penalty=1.0,
    augment=False,  # the task is no language
)


def number_pairs(count, seed):
    """Chinese digits, and their English words in reverse."""
    generator = random.Random(seed)
    rows = [generator.choices(list(WORDS), k=generator.randint(2, 5)) for _ in range(count)]
    return [("".join(row) + "。", " ".join(map(WORDS.get, row[::-1])) + ".") for row in rows]


def tiny_preset(**changes):
    """A context in which `preset="tiny"` exists."""
    return mock.patch.dict(PRESETS, tiny=(replace(TINY, **changes), Budget("steps", 4)))


def no_export():
    """A context in which runs write no SavedModel, which takes longer than a few steps do."""
    return mock.patch("tf_transformer.training.trainer.write_bundle")


def litert_form(is_written):
    """A context in which SavedModels get their LiteRT form, or save the seconds that it takes."""
    return mock.patch(
        "tf_transformer.translation.exporting._MOST_WEIGHTS_UNASKED", 10**8 * is_written
    )


def stored_recipe(run):
    return json.loads((run / "settings.json").read_text("utf-8"))["recipe"]


def last_validation(run):
    """The numbers in the last row of a run's history.csv."""
    *_, row = csv.DictReader((run / "history.csv").read_text("utf-8").splitlines())
    return {name: float(cell) for name, cell in row.items() if cell not in ("True", "False")}
