"""One label for a text, or for a pair of texts."""

from typing import Any

import numpy as np
import tensorflow as tf
import tensorflow_text

from tf_transformer.data.labelled.task_files import Row, TaskFile
from tf_transformer.errors import InputError
from tf_transformer.export.bundle import Bundle
from tf_transformer.export.runner import Runner
from tf_transformer.tasks.task import Example, Task, column, over_texts, without_padding

MOST_LABELS = 1000


class Classify(Task):
    metric = "accuracy"

    def signatures(self, bundle: Bundle) -> dict[str, Any]:
        ids = tf.TensorSpec([None, None], tf.int32)
        logits_of = tf.function(lambda *inputs: bundle.model(inputs), [ids, ids], autograph=False)

        def classify(*texts: tf.Tensor) -> dict[str, tf.Tensor]:
            inputs, truncated = _encode(bundle, *texts)
            logits = logits_of(*inputs)
            scores = tf.sigmoid(logits) if logits.shape[1] == 1 else tf.nn.softmax(logits)
            return {
                "label": tf.gather(list(bundle.manifest.labels), tf.argmax(scores, 1)),
                "score": tf.reduce_max(scores, 1),
                "scores": scores,
                "truncated": truncated,
            }

        return {
            "serving_default": over_texts("text")(lambda text: classify(text)),
            "pair": over_texts("text", "text_pair")(
                lambda text, text_pair: classify(text, text_pair)
            ),
        }

    def result(self, outputs: dict[str, Any], given: dict[str, str], labels: list[str]) -> Row:
        return outputs | {"scores": dict(zip(labels, outputs["scores"], strict=True))}

    def read(self, file: TaskFile) -> list[Row]:
        return file.labelled_texts()

    def labels(self, rows: list[Row], known: list[str]) -> list[str]:
        # "Pos" and "pos" are one label, spelled as it first is.
        names = {row["label"].casefold(): row["label"] for row in reversed(rows)}.values()
        if not 2 <= len(names) <= MOST_LABELS:
            raise InputError(
                f"there are {len(names):,} labels, not 2 to {MOST_LABELS:,}: check --columns"
            )
        if all(_index(name, known) is not None for name in names):
            return known
        return sorted(names, key=lambda name: (len(name) if name.isdecimal() else 0, name))

    def examples(self, bundle: Bundle, rows: list[Row]) -> list[Example]:
        inputs, _ = _encode(bundle, *(column(rows, name) for name in _texts(rows[0])))
        labels = _indices(rows, bundle.manifest.labels)
        pairs = zip(without_padding(*inputs), labels, strict=True)
        return [Example(row, [label]) for row, label in pairs]

    def score(self, runner: Runner, rows: list[Row]) -> dict[str, float]:
        labels = runner.manifest.labels
        right = np.array(_indices(rows, labels))
        results = self.predict(runner, [{name: row[name] for name in _texts(row)} for row in rows])
        found = np.array([labels.index(result["label"]) for result in results])
        f1 = [
            2 * np.sum((found == n) & (right == n)) / (np.sum(found == n) + np.sum(right == n))
            for n in {*found, *right}
        ]
        return {
            "accuracy": 100 * float(np.mean(found == right)),
            "macro_f1": 100 * float(np.mean(f1)),
        }


def _texts(row: Row) -> list[str]:
    return [name for name in ("text", "text_pair") if name in row]


def _encode(bundle: Bundle, *texts: tf.Tensor) -> tuple[tuple[tf.Tensor, tf.Tensor], tf.Tensor]:
    """The model's inputs, in which the longer text loses its end first, and whether one did."""
    tokenizer = bundle.tokenizer
    room = bundle.manifest.max_length - 2 - tokenizer.vocabulary.separators * (len(texts) - 1)
    sides = [tokenizer.tokenize(text) for text in texts]
    truncated = sum(side.row_lengths() for side in sides) > room
    return tokenizer.frame(*tensorflow_text.RoundRobinTrimmer(room).trim(sides)), truncated


def _index(label: str, labels: list[str]) -> int | None:
    """A label's index: by its name, in any case, or as a number where the model has words."""
    for names, wanted in (
        (labels, label),
        ([name.casefold() for name in labels], label.casefold()),
    ):
        if wanted in names:
            return names.index(wanted)
    is_index = label.isdecimal() and len(label) < 5 and int(label) < len(labels)
    return int(label) if is_index and not any(map(str.isdecimal, labels)) else None


def _indices(rows: list[Row], labels: list[str]) -> list[Any]:
    indices = {name: _index(name, labels) for name in {row["label"] for row in rows}}
    if unknown := sorted(name for name in indices if indices[name] is None):
        raise InputError(
            f"the label {unknown[0][:40]!r} is not the model's: {', '.join(labels[:10])}"
        )
    return [indices[row["label"]] for row in rows]
