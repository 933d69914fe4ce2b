"""From a user's fitted Keras model and tokeniser to a translator, with or without a KV cache."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tf_transformer.errors import InputError
from tf_transformer.export.bundle import (
    Bundle,
    create_model,
    load_weights,
    named_arrays,
    named_weights,
)
from tf_transformer.export.manifest import MAX_SOURCE_TOKENS, Manifest
from tf_transformer.models import Recurrent, Transformer
from tf_transformer.positions import Learned
from tf_transformer.search import State
from tf_transformer.text.subwords import END_ID, PAD_ID, START_ID, UNKNOWN_ID
from tf_transformer.text.tokenizer import tokenizer_pair

# The training data is not known here, so these leave room for most pairs of languages.
_LENGTH_RATIO, _LONGEST_SOURCE = 3.0, 128
_PROBE = np.array([[UNKNOWN_ID, END_ID]]), np.array([[START_ID, UNKNOWN_ID]])


def bundle_of(model: keras.Model, tokenizer: Any, source: str, target: str) -> Bundle:
    """Refuses, in one line, a model or a tokeniser that cannot translate."""
    if keras.backend.backend() != "tensorflow":
        raise InputError("a translator is a TensorFlow graph: set KERAS_BACKEND=tensorflow")
    if not isinstance(model, keras.Model) or not model.built:
        raise InputError("the model must be a keras.Model that has been fitted")
    if not (isinstance(source, str) and isinstance(target, str)):
        raise InputError('source and target must name the languages, as "pt" and "en"')
    first, second = tokenizer_pair(tokenizer)
    if _has_kv_cache(model):
        decoder, position = model, model.source_embedding.position
        longest = position.max_length if isinstance(position, Learned) else MAX_SOURCE_TOKENS
        sizes = model.source_embedding.vocab_size, model.target_embedding.vocab_size
        longest -= len(getattr(model, "source_prefix", ()))
    else:
        decoder = Uncached(model, first.vocab_size)
        longest, sizes = decoder.max_source, (first.vocab_size, decoder.vocab_size)
    for side, size, own in zip(("source", "target"), sizes, (first, second), strict=True):
        if size < own.vocab_size:
            raise InputError(
                f"the model has {size:,} {side} ids, and the tokeniser {own.vocab_size:,}: "
                "give the tokeniser that the model was trained with"
            )
    manifest = Manifest(
        "translate",
        architecture=None,
        model={},
        max_length=min(longest, MAX_SOURCE_TOKENS),
        source=source,
        target=target,
        length_ratio=_LENGTH_RATIO,
        longest_source=min(longest, _LONGEST_SOURCE),
        target_tokenizer=second is not first,
    )
    target_tokenizer = second if manifest.target_tokenizer else None
    return Bundle(decoder, first, _with_architecture(manifest, decoder), target_tokenizer)


def _has_kv_cache(model: keras.Model) -> bool:
    """Whether `start` and `step` compute what `call` does, which a subclass may have changed."""
    is_ours = type(model).call in (Transformer.call, Recurrent.call)
    if not is_ours or model.source_embedding.pad_id != PAD_ID:
        return False
    source, target = _PROBE
    try:
        _, state = model.step(target[:, 0], model.start(source))
        cached = model.step(target[:, 1], state)[0]
    except (AttributeError, TypeError, ValueError):  # one of its layers was replaced
        return False
    return _agree(cached, model(_PROBE, training=False)[:, 1], model)


def _with_architecture(manifest: Manifest, model: Any) -> Manifest:
    """Stores the class and its arguments, if they make a model that equals this one."""
    if type(model) not in (Transformer, Recurrent):
        return manifest
    config = {
        k: v
        for k, v in model.get_config().items()
        if k not in ("name", "dtype") and "trainable" not in k
    }
    try:
        arguments = json.loads(json.dumps(config))
        stored = replace(manifest, architecture=type(model).__name__, model=arguments)
        copy = create_model(stored)
    except (TypeError, ValueError):  # such as an activation that is the user's own function
        return manifest
    ours, theirs = (
        {n: (w.shape, w.dtype) for n, w in named_weights(m).items()} for m in (copy, model)
    )
    if ours != theirs:
        return manifest
    load_weights(copy, named_arrays(model).__getitem__)  # a part without weights may differ too
    agree = _agree(copy(_PROBE, training=False), model(_PROBE, training=False), model)
    return stored if agree else manifest


def _agree(first: Any, second: Any, model: keras.Model) -> bool:
    tolerance = 1e-3 if model.compute_dtype == "float32" else 0.1
    return np.allclose(np.float32(first), np.float32(second), tolerance, tolerance)


# Decoding with any Keras model from `(source_ids, target_ids)` to logits. Such a model has no KV
# cache, so each step runs it on the source and the whole target so far.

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
