"""A task and a recipe that train in seconds."""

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
)


def number_pairs(count, seed):
    """Chinese digits, and their English words in reverse."""
    generator = random.Random(seed)
    rows = [generator.choices(list(WORDS), k=generator.randint(2, 5)) for _ in range(count)]
    return [("".join(row) + "。", " ".join(map(WORDS.get, row[::-1])) + ".") for row in rows]


def tiny_preset(**changes):
    """A context in which `preset="tiny"` exists."""
    return mock.patch.dict(PRESETS, tiny=(replace(TINY, **changes), Budget("steps", 4)))
