"""Fine-tuning on a task, as a `Job`."""

from functools import lru_cache
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tf_transformer.data.labelled.task_files import Row
from tf_transformer.data.parallel.batching import Shard
from tf_transformer.errors import InputError
from tf_transformer.export.bundle import Bundle
from tf_transformer.export.manifest import Manifest
from tf_transformer.tasks.table import TASKS, LiveRunner
from tf_transformer.tasks.task import IGNORED, Example, padded
from tf_transformer.training.console import Console
from tf_transformer.training.job import Job, Scores, Validation
from tf_transformer.training.recipes import Recipe
from tf_transformer.training.run_folder.checkpoints import Arrays
from tf_transformer.training.run_folder.folder import RunFolder

_BATCHES_SORTED_TOGETHER = 32  # by length, which saves padding and still leaves the order mixed


class TaskJob(Job):
    def __init__(
        self,
        fingerprint: dict[str, Any],
        recipe: Recipe,
        console: Console,
        bundle: Bundle,
        examples: list[Example],
        valid_rows: list[Row],
        first_weights: Arrays,
    ) -> None:
        if not examples:
            raise InputError("there is too little text to train on")
        super().__init__(fingerprint, recipe, console)
        self.start, self.examples, self.valid_rows = bundle, examples, valid_rows
        self.first_weights, self.rows = first_weights, fingerprint["batch size"]

    def begin(self, run: RunFolder) -> tuple[Manifest, Any]:
        return self.start.manifest, self.start.tokenizer

    def open(self, run: RunFolder) -> None:
        self.epoch_size = -(-len(self.examples) // self.rows)

    def trained_manifest(self) -> Manifest:
        return self.manifest  # with the dropout that it was pretrained with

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
            return inputs, labels[:, 0] if self.manifest.task == "classify" else labels

        return tf.data.Dataset.counter().map(batch)

    def validation(self) -> Validation:
        return TaskValidation(self.new_bundle(), self.valid_rows)


class TaskValidation(Validation):
    """The task's own metrics, through the functions that the export will hold."""

    def __init__(self, bundle: Bundle, rows: list[Row]) -> None:
        self.model, self._runner, self._rows = bundle.model, LiveRunner(bundle), rows
        self._task = TASKS[bundle.manifest.task]
        self.metric = f"valid_{self._task.metric}"

    def run(self) -> Scores:
        scores = self._task.score(self._runner, self._rows)
        return {f"valid_{name}": round(score, 2) for name, score in scores.items()}
