"""Named entities, with their offsets in the text. A word takes the label of its first token."""

from typing import Any

import numpy as np
import tensorflow as tf

from tf_transformer.data.labelled.conll import split_tag
from tf_transformer.data.labelled.task_files import Row, TaskFile
from tf_transformer.export.bundle import Bundle
from tf_transformer.export.runner import Runner
from tf_transformer.tasks.task import IGNORED, Example, Task, at_most, column, over_texts
from tf_transformer.text.pieces import Located

_Part = tuple[int, int, str]  # a text's number, a place in it, and what begins there


class Tag(Task):
    metric, batch_rows, epochs = "f1", 16, 4

    def signatures(self, bundle: Bundle) -> dict[str, Any]:
        @over_texts("text")
        def tag(text: tf.Tensor) -> dict[str, tf.Tensor]:
            tokens = bundle.tokenizer.locate(text)
            inputs = bundle.tokenizer.frame(at_most(tokens.values, bundle.manifest.max_length - 2))
            logits, labels = bundle.model(inputs)[:, 1:], list(bundle.manifest.labels)
            if len(labels) == 1:  # ELECTRA's one logit, for "replaced"
                logits, labels = tf.pad(logits, [[0, 0], [0, 0], [1, 0]]), ["O", *labels]
            indices = tf.where(_begins_word(tokens))  # (words, 2): the text, and the token in it
            starts, ends = (tf.gather_nd(side, indices) for side in tokens[1:])
            chances = tf.nn.softmax(tf.gather_nd(logits, indices))
            entities = _join(labels, chances, indices[:, 0], starts, ends)
            texts, count = entities.pop("text"), tokens.values.nrows()
            return {
                name: tf.RaggedTensor.from_value_rowids(values, texts, count).to_tensor()
                for name, values in entities.items()
            }

        return {"serving_default": tag}

    def result(self, outputs: dict[str, Any], given: dict[str, str], labels: list[str]) -> Row:
        found = zip(*(outputs[name] for name in ("label", "start", "end", "score")), strict=True)
        return {
            "entities": [
                {"text": given["text"][a:b], "label": label, "start": a, "end": b, "score": score}
                for label, a, b, score in found
                if label
            ]
        }

    def read(self, file: TaskFile) -> list[Row]:
        return file.tagged_texts()

    def labels(self, rows: list[Row], known: list[str]) -> list[str]:
        kinds = sorted({kind for row in rows for _, _, kind in row["entities"]})
        needed = ["O", *(f"{mark}-{kind}" for kind in kinds for mark in "BI")]
        return known if {*needed} <= {*known} else needed

    def examples(self, bundle: Bundle, rows: list[Row]) -> list[Example]:
        tokenizer, room = bundle.tokenizer, bundle.manifest.max_length - 2
        index = {label: number for number, label in enumerate(bundle.manifest.labels)}
        tokens, examples = tokenizer.locate(column(rows, "text")), []
        parts = (side.to_list() for side in (tokens.values, tokens.starts, _begins_word(tokens)))
        for row, ids, starts, begins in zip(rows, *parts, strict=True):
            labels = np.full(len(ids), index["O"])
            for start, end, kind in row["entities"]:
                inside = [n for n, at in enumerate(starts) if start <= at < end]
                labels[inside], labels[inside[:1]] = index[f"I-{kind}"], index[f"B-{kind}"]
            labels = np.where(begins, labels, IGNORED)
            for first in range(0, len(ids), room):  # a long text is trained on in parts
                part = [
                    tokenizer.id_of("first"),
                    *ids[first : first + room],
                    tokenizer.id_of("last"),
                ]
                examples.append(Example((part,), [IGNORED, *labels[first : first + room], IGNORED]))
        return examples

    def score(self, runner: Runner, rows: list[Row]) -> dict[str, float]:
        texts = enumerate(row["text"] for row in rows)
        parts = _fitting(runner, [(number, 0, text) for number, text in texts])
        results = self.predict(runner, [{"text": text} for _, _, text in parts])
        found = {
            (number, first + entity["start"], first + entity["end"], entity["label"])
            for (number, first, _), result in zip(parts, results, strict=True)
            for entity in result["entities"]
        }
        right = {(n, *entity) for n, row in enumerate(rows) for entity in row["entities"]}
        hits = 100 * len(found & right)
        return {
            "f1": 2 * hits / max(len(found) + len(right), 1),
            "precision": hits / max(len(found), 1),
            "recall": hits / max(len(right), 1),
        }


def _fitting(runner: Runner, parts: list[_Part]) -> list[_Part]:
    """The parts, with those that are too long for the model halved, at a space if they have one."""
    lengths = map(len, runner.tokenizer.encode([text for _, _, text in parts]))
    fitting, halves = [], []
    for (number, first, text), length in zip(parts, lengths, strict=True):
        if length <= runner.manifest.max_length - 2 or len(text) < 2:
            fitting.append((number, first, text))
        else:
            middle = max(0, text.rfind(" ", 0, len(text) // 2 + 1)) or len(text) // 2
            halves += [(number, first, text[:middle]), (number, first + middle, text[middle:])]
    return fitting + (_fitting(runner, halves) if halves else [])


def _begins_word(tokens: Located) -> tf.RaggedTensor:
    starts = tokens.starts.values
    opens = _differs_from_previous(starts) | _differs_from_previous(tokens.starts.value_rowids())
    return tokens.starts.with_values(opens & (starts >= 0))


def _differs_from_previous(values: tf.Tensor) -> tf.Tensor:
    return (values != tf.roll(values, 1, 0)) | (tf.range(tf.size(values)) == 0)


def _join(
    labels: list[str], chances: tf.Tensor, texts: tf.Tensor, starts: tf.Tensor, ends: tf.Tensor
) -> dict[str, tf.Tensor]:
    """From all the batch's words `(words, ...)` to its entities `(entities,)`."""
    marks, kinds = zip(*map(split_tag, labels), strict=True)
    best = tf.argmax(chances, 1)
    kind = tf.gather(kinds, best)
    opens = tf.gather([mark in "BSU" for mark in marks], best)
    follows_end = tf.roll(tf.gather([mark in "ELSU" for mark in marks], best), 1, 0)
    begins = opens | follows_end | _differs_from_previous(kind) | _differs_from_previous(texts)
    run = tf.cumsum(tf.cast(begins, tf.int32)) - 1
    runs = {
        "text": texts[begins],
        "label": kind[begins],
        "start": starts[begins],
        "end": tf.math.segment_max(ends, run),
        "score": tf.math.segment_mean(tf.reduce_max(chances, 1), run),
    }
    return {name: values[runs["label"] != ""] for name, values in runs.items()}
