"""Reading comprehension: the span of a passage that answers a question."""

import re
import string
from collections import Counter
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from tf_transformer.data.labelled.task_files import Row, TaskFile
from tf_transformer.export.bundle import Bundle
from tf_transformer.export.runner import Runner
from tf_transformer.tasks.task import Example, Task, at_most, column, over_texts, without_padding

WINDOW, MOST_ANSWER_TOKENS, MOST_PASSAGE_TOKENS = 384, 30, 100_000
_WINDOWS_AT_ONCE = 8


class _Windows(NamedTuple):
    """A question beside each overlapping stretch of its passage. Most are `(windows, length)`."""

    ids: tf.Tensor
    segments: tf.Tensor
    starts: tf.Tensor  # a token's characters in the passage, or -1
    ends: tf.Tensor
    question: tf.Tensor  # (windows,)


class Answer(Task):
    inputs = ("question", "context")
    metric, batch_rows, most_validation_rows = "f1", 8, 200

    def signatures(self, bundle: Bundle) -> dict[str, Any]:
        @over_texts("question", "context")
        def answer(question: tf.Tensor, context: tf.Tensor) -> dict[str, tf.Tensor]:
            windows = _windows(bundle, question, context)
            score, start, end = _best_spans(windows, _logits(bundle.model, windows))
            count = tf.size(question, tf.int64)
            by_question = tf.RaggedTensor.from_value_rowids(score, windows.question, count)
            scores = tf.pad(by_question.to_tensor(), [[0, 0], [0, 1]])  # even for an empty batch
            best = by_question.row_starts() + tf.argmax(scores, 1)
            start, end = tf.gather(start, best), tf.gather(end, best)
            text = tf.strings.substr(context, start, end - start, "UTF8_CHAR")
            return {"answer": text, "start": start, "end": end, "score": tf.gather(score, best)}

        return {"serving_default": answer}

    def read(self, file: TaskFile) -> list[Row]:
        return file.questions()

    def examples(self, bundle: Bundle, rows: list[Row]) -> list[Example]:
        *parts, questions = _windows(bundle, column(rows, "question"), column(rows, "context"))
        examples = []
        for (ids, segments, starts, ends), n in zip(
            without_padding(*parts), questions.numpy(), strict=True
        ):
            start, end = rows[n]["start"], rows[n]["start"] + len(rows[n]["answers"][0])
            inside = np.flatnonzero((starts < end) & (ends > start))
            is_whole = inside.size and starts[inside[0]] <= start and ends[inside[-1]] >= end
            # A window without the answer points at its first token.
            examples.append(
                Example((ids, segments), inside[[0, -1]].tolist() if is_whole else [0, 0])
            )
        return examples

    def score(self, runner: Runner, rows: list[Row]) -> dict[str, float]:
        results = self.predict(runner, [{name: row[name] for name in self.inputs} for row in rows])
        return squad_scores([result["answer"] for result in results], [r["answers"] for r in rows])


def _windows(bundle: Bundle, questions: tf.Tensor, contexts: tf.Tensor) -> _Windows:
    tokenizer, size = bundle.tokenizer, min(WINDOW, bundle.manifest.max_length)
    question, passage = tokenizer.tokenize(questions)[:, : size // 6], tokenizer.locate(contexts)
    lengths = at_most(passage.values, MOST_PASSAGE_TOKENS).row_lengths()
    before = question.row_lengths() + 1 + tokenizer.vocabulary.separators
    room = size - before - 1
    stride = room - size // 3
    numbers = tf.ragged.range(1 + (tf.maximum(lengths - room, 0) + stride - 1) // stride)
    owner = numbers.value_rowids()
    first = numbers.values * tf.gather(stride, owner)
    last = tf.minimum(first + tf.gather(room, owner), tf.gather(lengths, owner))
    offset = tf.gather(passage.values.row_starts(), owner)
    chosen = tf.ragged.range(offset + first, offset + last)
    tokens, starts, ends = (tf.gather(side.values, chosen) for side in passage)
    ids, segments = tokenizer.frame(tf.gather(question, owner), at_most(tokens, size))
    gap = tf.gather(before, owner)
    outside = tf.RaggedTensor.from_row_lengths(tf.fill([tf.reduce_sum(gap)], -1), gap)
    starts, ends = (
        tf.concat([outside, x], 1).to_tensor(-1, shape=tf.shape(ids)) for x in (starts, ends)
    )
    return _Windows(ids, segments, starts, ends, owner)


def _logits(model: keras.Model, windows: _Windows) -> tf.Tensor:
    """`(windows, 2, length)`, a few windows at a time, which bounds the memory."""
    count, length = tf.unstack(tf.shape(windows.ids))

    def more(done: tf.Tensor) -> tuple[tf.Tensor]:
        rows = slice(tf.shape(done)[0], tf.shape(done)[0] + _WINDOWS_AT_ONCE)
        return (tf.concat([done, model((windows.ids[rows], windows.segments[rows]))], 0),)

    start, shape = (tf.zeros((0, 2, length)),), (tf.TensorShape([None, 2, None]),)
    return tf.while_loop(lambda done: tf.shape(done)[0] < count, more, start, shape)[0]


def _best_spans(windows: _Windows, logits: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """Each window's likeliest span: its probability, and its first and last character plus one."""
    length, in_passage = tf.shape(logits)[2], windows.starts >= 0
    allowed = in_passage | (tf.range(length) == 0)  # the first token stands for "not here"
    chances = tf.nn.softmax(tf.where(allowed[:, None], logits, -1e9))
    opens, closes = tf.unstack(tf.where(in_passage[:, None], chances, 0.0), 2, axis=1)
    closes = tf.pad(closes, [[0, 0], [0, MOST_ANSWER_TOKENS]])
    later = tf.range(length)[:, None] + tf.range(MOST_ANSWER_TOKENS)
    spans = opens[:, :, None] * tf.gather(closes, later, axis=1)  # (windows, first token, extent)
    spans = tf.reshape(spans, (tf.shape(spans)[0], length * MOST_ANSWER_TOKENS))
    score, best = (column[:, 0] for column in tf.math.top_k(spans, 1))
    first = best // MOST_ANSWER_TOKENS
    start = tf.gather(windows.starts, first, batch_dims=1)
    end = tf.gather(windows.ends, first + best % MOST_ANSWER_TOKENS, batch_dims=1)
    return score, tf.maximum(start, 0), tf.maximum(end, 0)


def squad_scores(answers: list[str], references: list[list[str]]) -> dict[str, float]:
    """Word F1 and exact match (Rajpurkar et al. 2016), each against its best reference."""

    def words(text: str) -> list[str]:
        bare = text.lower().translate(dict.fromkeys(map(ord, string.punctuation)))
        return re.sub(r"\b(a|an|the)\b", " ", bare).split()

    def f1(found: list[str], right: list[str]) -> float:
        return 2 * (Counter(found) & Counter(right)).total() / max(len(found) + len(right), 1)

    pairs = [
        (words(a), [*map(words, rights)]) for a, rights in zip(answers, references, strict=True)
    ]
    return {
        "f1": 100 * float(np.mean([max(f1(a, right) for right in rights) for a, rights in pairs])),
        "exact_match": 100 * float(np.mean([found in rights for found, rights in pairs])),
    }
