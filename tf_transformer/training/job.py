"""The base classes of what the trainer trains, and of how that is validated."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import keras
import tensorflow as tf

from tf_transformer.data.parallel.batching import Shard
from tf_transformer.export.bundle import Bundle, create_model
from tf_transformer.export.manifest import Manifest
from tf_transformer.objectives.objective import Objective
from tf_transformer.training.budget import Progress
from tf_transformer.training.console import Console
from tf_transformer.training.recipes import Recipe
from tf_transformer.training.run_folder.checkpoints import Arrays
from tf_transformer.training.run_folder.folder import RunFolder
from tf_transformer.training.stepping import SampledSoftmax

Scores = dict[str, Any]  # each named `valid_…`; a row of the history has the step and loss too


class Validation:
    """Scores a model of its own, into which the averaged weights are loaded."""

    model: keras.Model
    metric: str  # the score that chooses the best checkpoint
    tolerance = 0.0  # a later checkpoint that is this close to the best still wins

    def run(self) -> Scores:
        raise NotImplementedError

    def is_best(self, scores: Scores, earlier: list[Scores]) -> bool:
        """Whether this checkpoint takes the place of the best one."""
        sign = -1 if self.metric in ("valid_loss", "valid_perplexity") else 1
        rivals = (row[self.metric] for row in earlier if self.metric in row)
        return all(sign * (scores[self.metric] - rival) >= -self.tolerance for rival in rivals)

    def show(self, console: Console, row: Scores) -> None:
        """Prints a row of the history."""
        scores = (f"{name.replace('_', ' ')} {row[name]}" for name in row if "valid_" in name)
        console.say(f"epoch {row['epoch']:.1f}: loss {row['loss']:.2f}, {', '.join(scores)}")


class Job:
    """A model with its batches, its loss and its validation.

    The trainer calls `begin` for a new run only, and then `open` for a new or a resumed one.
    """

    manifest: Manifest
    tokenizer: Any
    target_tokenizer: Any = None  # of a translator whose languages have one each
    epoch_size: float  # in batches
    softmax: SampledSoftmax | None = None  # if the steps score only a part of the vocabulary
    plan: Callable[[float], Recipe] | None = None  # from tokens a minute, if the speed matters

    def __init__(self, fingerprint: dict[str, Any], recipe: Recipe, console: Console) -> None:
        self.fingerprint = fingerprint  # what a command must repeat to resume the run
        self.recipe, self.console, self.seed = recipe, console, fingerprint["seed"]
        self.first_weights: Arrays = {}  # those that do not start at random

    def begin(self, run: RunFolder) -> tuple[Manifest, Any]:
        """Decides the model, and its tokeniser."""
        raise NotImplementedError

    def open(self, run: RunFolder) -> None:
        """Gets the examples ready. `manifest`, `tokenizer` and `recipe` are the run's by now."""
        raise NotImplementedError

    def trained_manifest(self) -> Manifest:
        """The model to train. A resumed run with a new budget may have a new dropout rate."""
        model = self.manifest.model | {"dropout_rate": self.recipe.dropout_rate}
        return replace(self.manifest, model=model)

    def new_bundle(self) -> Bundle:
        """A second model, so that validating never disturbs training."""
        model = create_model(self.trained_manifest())
        return Bundle(model, self.tokenizer, self.manifest, self.target_tokenizer)

    def loss(self) -> keras.losses.Loss | Objective:
        raise NotImplementedError

    def batches(self, skip: int, shard: Shard | None) -> tf.data.Dataset:
        """Endless batches, always in the same order, without the first `skip`."""
        raise NotImplementedError

    def validation(self) -> Validation:
        raise NotImplementedError

    def conclude(self, progress: Progress, best: Scores) -> None:
        """Tells the user what they should know of the result. `best` is its row of the history."""
