"""Fine-tuning on a task, as a `Job`."""

from functools import lru_cache
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tf_transformer.data.labelled.task_files import Row
from tf_transformer.data.parallel.batching import Shard
from tf_transformer.errors import InputError
from tf_transformer.models import create_model
from tf_transformer.tasks.bundle import Bundle
from tf_transformer.tasks.predictor import Predictor
from tf_transformer.tasks.table import TASKS
from tf_transformer.tasks.task import IGNORED, Example, padded
from tf_transformer.training.console import Console
from tf_transformer.training.run_folder.checkpoints import Arrays
from tf_transformer.training.run_folder.folder import Settings

_BATCHES_SORTED_TOGETHER = 32  # by length, which saves padding and still leaves the order mixed


class TaskJob:
    def __init__(
        self,
        settings: Settings,
        bundle: Bundle,
        examples: list[Example],
        valid_rows: list[Row],
        first_weights: Arrays,
    ) -> None:
        if not examples:
            raise InputError("there is too little text to train on")
        self.recipe, self.seed = settings.recipe, settings.identity["seed"]
        self.bundle, self.examples, self.valid_rows = bundle, examples, valid_rows
        self.arguments, self.first_weights = settings.manifest.model, first_weights
        self.rows = settings.identity["batch size"]
        self.epoch_size: float = -(-len(examples) // self.rows)

    def loss(self) -> keras.losses.Loss:
        return keras.losses.SparseCategoricalCrossentropy(from_logits=True, ignore_class=IGNORED)

    def _shuffled(self, epoch: int) -> list[np.ndarray]:
        """Which examples are in each batch of an epoch."""
        lengths = np.array([len(example.inputs[0]) for example in self.examples])
        random, size = (
            np.random.default_rng([self.seed, epoch]),
            self.rows * _BATCHES_SORTED_TOGETHER,
        )
        pools = np.split(random.permutation(len(lengths)), range(size, len(lengths), size))
        order = np.concatenate([pool[np.argsort(lengths[pool], kind="stable")] for pool in pools])
        batches = np.split(order, range(self.rows, len(order), self.rows))
        return [batches[index] for index in random.permutation(len(batches))]

    def batches(self, skip: int, shard: Shard | None) -> tf.data.Dataset:
        (replicas, total), shuffled = shard or Shard([0], 1), lru_cache(1)(self._shuffled)
        structure = padded(self.examples[:1])

        def part(count: np.ndarray) -> list[np.ndarray]:
            number, turn = divmod(int(count), len(replicas))
            epoch, index = divmod(skip + number, int(self.epoch_size))
            indices = shuffled(epoch)[index]
            indices = np.resize(indices, max(len(indices), total))  # no replica goes without
            return tf.nest.flatten(
                padded([self.examples[n] for n in indices[replicas[turn] :: total]])
            )

        def batch(count: tf.Tensor) -> Any:
            arrays = tf.numpy_function(part, [count], [tf.int32] * len(tf.nest.flatten(structure)))
            arrays = [tf.ensure_shape(array, [None, None]) for array in arrays]
            inputs, labels = tf.nest.pack_sequence_as(structure, arrays)
            return inputs, labels[:, 0] if self.bundle.manifest.task == "classify" else labels

        return tf.data.Dataset.counter().map(batch)

    def scorer(self, console: Console, is_new: bool) -> "TaskValidation":
        bundle = self.bundle._replace(model=create_model(self.arguments))
        return TaskValidation(bundle, self.valid_rows)


class TaskValidation:
    """The task's own scores, through the functions that the export will hold."""

    def __init__(self, bundle: Bundle, rows: list[Row]) -> None:
        self.model, self._rows = bundle.model, rows
        self._task, self._predictor = TASKS[bundle.manifest.task], Predictor._live(bundle)

    def run(self) -> tuple[dict[str, Any], list[str]]:
        scores = self._task.score(self._predictor, self._rows)
        return {f"valid_{name}": round(score, 2) for name, score in scores.items()}, []

    def is_good_enough(self, scores: dict[str, Any], earlier: list[dict[str, Any]]) -> bool:
        name, sign = f"valid_{self._task.metric}", -1 if self._task.metric == "perplexity" else 1
        return all(sign * scores[name] >= sign * row[name] for row in earlier)

    def show(self, console: Console, row: dict[str, Any], outputs: list[str]) -> None:
        scores = (f"{name.replace('_', ' ')} {row[name]}" for name in row if "valid_" in name)
        console.say(f"epoch {row['epoch']:.1f}: loss {row['loss']:.2f}, {', '.join(scores)}")
