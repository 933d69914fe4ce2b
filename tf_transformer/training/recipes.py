"""The presets, and how the CPU preset fits itself to a corpus and a budget."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tf_transformer.errors import InputError
from tf_transformer.training.budget import Budget


@dataclass(frozen=True)
class Recipe:
    """Every setting of a run. The defaults are the paper's base model."""

    num_layers: int = 6
    d_model: int = 512
    num_heads: int = 8
    dff: int = 2048
    dropout_rate: float = 0.1
    norm_first: bool = False
    vocab_size: int = 37_000
    max_tokens: int = 256  # longer pairs are left out, and counted
    batch_tokens: int = 3125  # real target tokens
    batches_per_step: int = 8  # stands in for the paper's eight GPUs
    batch_shapes: int = 8
    jit_compile: bool = True
    label_smoothing: float = 0.1
    optimizer: str = "adam"
    schedule: str = "inverse_sqrt"
    learning_rate: float = (512 * 4000) ** -0.5  # at its peak
    warmup_steps: int = 4000
    weight_decay: float = 0.0
    average_over: float = 0.05  # the share of the steps so far that the averaged weights span
    length_penalty: float = 0.6

    def model_arguments(self, vocab_size: int) -> dict[str, Any]:
        """The arguments of `Transformer`, for a tokeniser with this many pieces."""
        names = ("num_layers", "d_model", "num_heads", "dff", "dropout_rate", "norm_first")
        return {name: getattr(self, name) for name in names} | {
            "input_vocab_size": vocab_size,
            "target_vocab_size": vocab_size,
            "tie_embeddings": True,
        }


CPU = Recipe(
    num_layers=4,
    d_model=128,
    num_heads=4,
    dff=256,
    norm_first=True,
    vocab_size=8000,
    batch_tokens=1600,
    batches_per_step=1,
    batch_shapes=4,
    optimizer="muon",
    schedule="trapezoid",
    learning_rate=5e-3,
    warmup_steps=150,
    weight_decay=0.05,
    length_penalty=1.0,
)
BIG = Recipe(
    d_model=1024, num_heads=16, dff=4096, dropout_rate=0.3, learning_rate=(1024 * 4000) ** -0.5
)
PRESETS = {
    "cpu": (CPU, Budget("minutes", 10)),
    "base": (Recipe(), Budget("steps", 100_000)),
    "big": (BIG, Budget("steps", 300_000)),
}


def find_preset(name: str) -> tuple[Recipe, Budget]:
    """A preset's recipe and its default budget."""
    if name not in PRESETS:
        raise InputError(f"there is no preset {name!r}: choose {', '.join(PRESETS)}")
    return PRESETS[name]


def adapt(recipe: Recipe, pairs: Sequence[tuple[str, str]], budget: Budget) -> Recipe:
    return recipe
