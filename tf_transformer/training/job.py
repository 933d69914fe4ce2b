"""The seam between the one training loop and what it trains."""

from typing import Any, Protocol

import keras
import tensorflow as tf

from tf_transformer.data.parallel.batching import Shard
from tf_transformer.objectives.objective import Objective
from tf_transformer.training.console import Console
from tf_transformer.training.recipes import Recipe
from tf_transformer.training.run_folder.checkpoints import Arrays


class Scorer(Protocol):
    """Scores a model of its own, into which the averaged weights are loaded."""

    model: keras.Model

    def run(self) -> tuple[dict[str, Any], list[str]]:
        """The scores, each named `valid_…`, and sample outputs."""

    def is_good_enough(self, scores: dict[str, Any], earlier: list[dict[str, Any]]) -> bool:
        """Whether to keep this model in place of the one that was kept."""

    def show(self, console: Console, row: dict[str, Any], outputs: list[str]) -> None: ...


class Job(Protocol):
    """A model, its batches and its validation."""

    recipe: Recipe
    seed: int
    arguments: dict[str, Any]  # the model's
    epoch_size: float  # in batches
    first_weights: Arrays  # those that do not start at random

    def loss(self) -> keras.losses.Loss | Objective: ...

    def batches(self, skip: int, shard: Shard | None) -> tf.data.Dataset:
        """Endless batches, always in the same order, without the first `skip`."""

    def scorer(self, console: Console, is_new: bool) -> Scorer: ...
