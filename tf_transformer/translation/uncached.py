"""Decoding with any Keras model from `(source_ids, target_ids)` to logits.

Such a model has no KV cache, so each step runs it on the source and the whole target so far.
"""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tf_transformer.errors import InputError
from tf_transformer.export.manifest import MAX_SOURCE_TOKENS
from tf_transformer.search import State
from tf_transformer.text.special_ids import END_ID, START_ID

_LOGITS_AT_ONCE = 1 << 26  # 256 MB
_SOURCE, _TARGET = [[END_ID + 1, END_ID + 2, END_ID]], [[START_ID, END_ID + 3]]


class Uncached:
    """Gives a model the `start` and `step` that a search needs. A few calls show what it takes."""

    has_cross_attention = False

    def __init__(self, model: keras.Model, source_ids: int) -> None:
        self.keras_model = model
        inputs = getattr(model, "input", None) if isinstance(model, keras.Function) else None
        if isinstance(inputs, dict):  # Keras would pair a tuple with its keys in sorted order
            raise InputError(
                "the model takes a dict: give keras.Model((source_input, target_input), logits)"
            )
        self._container = list if isinstance(inputs, list) else tuple
        # A functional model may take one length only, to which ids are then padded.
        self._widths = (
            [each.shape[-1] for each in keras.tree.flatten(inputs)]
            if inputs is not None
            else [None, None]
        )
        any_ids = tf.TensorSpec([None, None], tf.int32)
        with _refused_as("the model must take (source_ids, target_ids), each (batch, length)"):
            logits = np.array(self._call(_SOURCE, _TARGET))
        if logits.ndim != 3 or logits.shape[1] != (self._widths[1] or len(_TARGET[0])):
            raise InputError(
                f"the model must give logits (batch, target length, vocabulary), not {logits.shape}"
            )
        with _refused_as("the model must run on any length, so use ops.shape(x) and not x.shape"):
            tf.function(self._call, autograph=False).get_concrete_function(any_ids, any_ids)
        with _refused_as(f"the model does not take the tokeniser's {source_ids:,} source ids"):
            self._call([[source_ids - 1, END_ID]], _TARGET)
        self.vocab_size = logits.shape[-1]
        self._ends_in_softmax = logits.min() >= 0 and np.allclose(logits.sum(-1), 1, atol=0.01)
        padded = self._call(np.pad(_SOURCE, [(0, 0), (0, 0 if self._widths[0] else 1)]), _TARGET)
        self.masks_padding = np.allclose(padded, logits, atol=1e-4)
        self.max_source = self._widths[0] or _longest(lambda ids: self._call(ids, _TARGET))
        self.max_target = self._widths[1] or _longest(lambda ids: self._call(_SOURCE, ids))

    @property
    def weights(self) -> list[keras.Variable]:
        return self.keras_model.weights

    def rows_at_once(self, target_length: Any) -> Any:
        """How many hypotheses may be decoded together: each step makes every position's logits."""
        return _LOGITS_AT_ONCE // (self.vocab_size * (self._widths[1] or target_length))

    def start(self, source_ids: tf.Tensor) -> State:
        return State(per_input=(), per_hypothesis=(source_ids, source_ids[:, :0]))

    def step(self, tokens: tf.Tensor, state: State) -> tuple[tf.Tensor, State]:
        source_ids, target_ids = state.per_hypothesis
        target_ids = tf.concat([target_ids, tokens[:, None]], axis=1)  # (rows, length so far)
        logits = self._call(source_ids, target_ids)[:, tf.shape(target_ids)[1] - 1]
        if self._ends_in_softmax:
            logits = tf.math.log(tf.maximum(logits, 1e-30))
        return logits, State((), (source_ids, target_ids))

    def _call(self, *sides: Any) -> tf.Tensor:
        inputs = []
        for side, width in zip(sides, self._widths, strict=True):
            ids = tf.cast(side, tf.int32)
            if width is not None:
                ids = tf.pad(ids, [[0, 0], [0, width - tf.shape(ids)[1]]])
            inputs.append(tf.ensure_shape(ids, [None, width]))
        return tf.cast(self.keras_model(self._container(inputs), training=False), tf.float32)


@contextmanager
def _refused_as(reason: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # a user's own code can fail in any way
        cause = " ".join(re.sub(r"\x1b\[\d+m", "", str(error)).split())
        raise InputError(f"{reason}: {cause[:200]}") from error


def _longest(call: Callable[[np.ndarray], Any]) -> int:
    """The most tokens that a call takes, by bisection. Learned positions end somewhere."""
    fits, fails, length = len(_TARGET[0]), MAX_SOURCE_TOKENS + 1, MAX_SOURCE_TOKENS
    while length > fits:
        try:
            call(np.full((1, length), END_ID + 1))
            fits = length
        except Exception:  # whichever way the model's own layer refuses
            fails = length
        length = (fits + fails) // 2
    return fits
