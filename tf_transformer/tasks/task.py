"""The base class of tasks, and what their graphs share."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from tf_transformer.data.labelled.task_files import Row, TaskFile
from tf_transformer.export.bundle import Bundle
from tf_transformer.export.runner import Runner
from tf_transformer.text.published import PAD

IGNORED = PAD  # a label that is not trained on


class Example(NamedTuple):
    """What is trained on: the model's inputs and their labels, without padding."""

    inputs: tuple[Any, ...]  # each `(length,)`
    labels: Sequence[int]


class Task:
    """A subclass defines `signatures`; and `read`, `examples` and `score` if it has data."""

    inputs: tuple[str, ...] = ("text",)  # those of `serving_default`
    metric = ""  # the score by which a run chooses its best checkpoint
    learning_rate, batch_rows, most_validation_rows = 5e-5, 32, 1000
    epochs = 2  # the default budget of fine-tuning

    def signatures(self, bundle: Bundle) -> dict[str, Any]:
        """The SavedModel's functions. Every output has a row for each input."""
        raise NotImplementedError

    def result(self, outputs: dict[str, Any], given: dict[str, str], labels: list[str]) -> Row:
        """One row of outputs, as `predict` gives it."""
        return outputs

    def predict(self, runner: Runner, rows: list[Row]) -> list[Row]:
        """The result for each row of inputs."""
        outputs = runner.run("pair" if rows and "text_pair" in rows[0] else "serving_default", rows)
        labels = runner.manifest.labels
        return [self.result(*each, labels) for each in zip(outputs, rows, strict=True)]

    def read(self, file: TaskFile) -> list[Row]:
        raise NotImplementedError

    def labels(self, rows: list[Row], known: list[str]) -> list[str]:
        """The labels for training on these rows: the `known` ones, if they will do."""
        return []

    def examples(self, bundle: Bundle, rows: list[Row]) -> list[Example]:
        raise NotImplementedError

    def score(self, runner: Runner, rows: list[Row]) -> dict[str, float]:
        """The task's metrics on labelled rows."""
        raise NotImplementedError


def over_texts(*names: str, **others: tf.TensorSpec) -> Callable[[Any], Any]:
    """A decorator for a signature whose first inputs are batches of strings."""
    specs = [tf.TensorSpec([None], tf.string, name) for name in names]
    specs += [tf.TensorSpec(spec.shape, spec.dtype, name) for name, spec in others.items()]
    return tf.function(input_signature=specs, autograph=False)


def checked(value: tf.Tensor, condition: tf.Tensor, message: str) -> tf.Tensor:
    """`value`, which cannot be used unless `condition` holds."""
    with tf.control_dependencies([tf.raw_ops.Assert(condition=condition, data=[message])]):
        return tf.identity(value)


def at_most(ids: tf.RaggedTensor, limit: int) -> tf.RaggedTensor:
    """`ids`, unless a row is too long."""
    message = f"a text has more than {limit} tokens: send it in parts"
    return ids.with_values(checked(ids.values, tf.reduce_all(ids.row_lengths() <= limit), message))


def column(rows: Sequence[Row], name: str) -> tf.Tensor:
    """One field of each row, as a batch of strings."""
    return tf.constant([row[name] for row in rows], tf.string)


def without_padding(ids: Any, *others: Any) -> list[tuple[np.ndarray, ...]]:
    """Each row of padded ids and of tensors like them, cut to its length."""
    rows = zip(*(np.asarray(each) for each in (ids, *others)), strict=True)
    return [tuple(part[row[0] != PAD] for part in row) for row in rows]


def padded(examples: Sequence[Example]) -> tuple[Any, np.ndarray]:
    """A batch: the model's inputs, and the labels."""

    def stack(rows: Sequence[Sequence[int]]) -> np.ndarray:
        batch = np.full((len(rows), max(map(len, rows))), PAD, "int32")
        for line, row in zip(batch, rows, strict=True):
            line[: len(row)] = row
        return batch

    inputs = tuple(map(stack, zip(*(example.inputs for example in examples), strict=True)))
    return inputs if len(inputs) > 1 else inputs[0], stack([e.labels for e in examples])
