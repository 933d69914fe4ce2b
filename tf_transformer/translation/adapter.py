"""Gives any Keras model from source ids and target ids to logits what a search needs."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tf_transformer.errors import InputError
from tf_transformer.export.manifest import MAX_SOURCE_TOKENS
from tf_transformer.search import State
from tf_transformer.text.subwords import END_ID, PAD_ID, START_ID
from tf_transformer.translation.composed import Composed, Role

_LOGITS_AT_ONCE = 1 << 26  # 256 MB
_SOURCE, _TARGET = [[END_ID + 1, END_ID + 2, END_ID]], [[START_ID, END_ID + 1]]
_TOKENS_TO_CHECK = 200  # so many, since a mask of the user's own may hide only far tokens


class Adapter:
    """Has the `start` and `step` of our models, in our ids. A few calls show what a model takes.

    Without a KV cache, each step runs the model on the source and the whole target so far.
    """

    def __init__(self, model: keras.Model, tokenizers: tuple[Any, Any]) -> None:
        self.keras_model = model
        self._model_ids = [each.model_ids for each in tokenizers]
        self._find_inputs()
        any_ids = tf.TensorSpec([None, None], tf.int32)
        with refused_as("the model must take (source_ids, target_ids), each (batch, length)"):
            logits = np.array(self._call(_SOURCE, _TARGET))
        if logits.ndim != 3 or logits.shape[1] != (self._widths[1] or len(_TARGET[0])):
            raise InputError(
                f"the model must give logits (batch, target length, vocabulary), not {logits.shape}"
            )
        with refused_as("the model must run on any length, so use ops.shape(x) and not x.shape"):
            tf.function(self._call, autograph=False).get_concrete_function(any_ids, any_ids)
        sizes = [int(ids.max()) + 1 for ids in self._model_ids]
        with refused_as(f"the model does not take the tokeniser's {sizes[0]:,} source ids"):
            self._call([[self._model_ids[0].argmax(), END_ID]], _TARGET)
        require_ids("target", logits.shape[-1], sizes[1])
        self._vocab_size = logits.shape[-1]
        self._ends_in_softmax = logits.min() >= 0 and np.allclose(logits.sum(-1), 1, atol=0.01)

        padded = self._call(np.pad(_SOURCE, [(0, 0), (0, 0 if self._widths[0] else 1)]), _TARGET)
        self.ignores_batch = np.allclose(padded, logits, atol=1e-4)
        if not self.ignores_batch and (length := getattr(tokenizers[0], "sequence_length", 0)):
            self._widths[0], self.ignores_batch = length, True  # as it saw them in training
        self.max_source = self._widths[0] or _longest(lambda ids: self._call(ids, _TARGET))
        self.max_target = self._widths[1] or _longest(lambda ids: self._call(_SOURCE, ids))

        self.has_cross_attention = self.has_kv_cache = False
        with suppress(Exception):  # a user's own layer may refuse a single token in any way
            probe = self._to_model(0, _SOURCE), self._to_model(1, _TARGET, is_padded=False)
            self._composed = Composed(self._run_on_any_length, *probe)
            self.has_cross_attention = Role.CROSS_ATTENTION in self._composed.roles
            with _without_zero_weights(model):
                self.has_kv_cache = self._cache_agrees()

    @property
    def weights(self) -> list[keras.Variable]:
        return self.keras_model.weights

    @property
    def fits_litert(self) -> bool:
        """LiteRT's engine pads its batches, and its KV cache has empty positions."""
        has_all = self.has_kv_cache and self.has_cross_attention and self.ignores_batch
        return has_all and self._composed.is_full_attention

    def rows_at_once(self, target_length: Any) -> Any:
        """How many hypotheses may be decoded together. Uncached, each position gets logits."""
        positions = 1 if self.has_kv_cache else self._widths[1] or target_length
        return _LOGITS_AT_ONCE // (self._vocab_size * positions)

    def start(self, source_ids: tf.Tensor) -> State:
        if self.has_kv_cache:
            return self._composed.start(self._to_model(0, source_ids))
        return State(per_input=(), per_hypothesis=(source_ids, source_ids[:, :0]))

    def step(self, tokens: tf.Tensor, state: State) -> tuple[tf.Tensor, State]:
        if self.has_kv_cache:
            if self._widths[0]:  # a loop forgets it
                source_ids = tf.ensure_shape(state.per_input[0], [None, self._widths[0]])
                state = state._replace(per_input=(source_ids, *state.per_input[1:]))
            logits, state = self._composed.step(self._to_model(1, tokens[:, None], False), state)
            return self._in_our_ids(tf.reshape(logits, (-1, self._vocab_size))), state
        source_ids, target_ids = state.per_hypothesis
        target_ids = tf.concat([target_ids, tokens[:, None]], axis=1)  # (rows, length so far)
        logits = self._call(source_ids, target_ids)[:, tf.shape(target_ids)[1] - 1]
        return self._in_our_ids(logits), State((), (source_ids, target_ids))

    def cross_attention(self, source_ids: tf.Tensor, target_ids: tf.Tensor) -> tf.Tensor:
        """`(batch, layers, heads, target, source)`. What the model cannot read gets zeros."""
        source, target = source_ids[:, : self.max_source], target_ids[:, : self.max_target]
        weights = self._composed.cross_attention(
            self._to_model(0, source), self._to_model(1, target, is_padded=False)
        )[..., : tf.shape(source)[1]]
        missing = (tf.shape(target_ids) - tf.shape(target), tf.shape(source_ids) - tf.shape(source))
        return tf.pad(weights, [[0, 0]] * 3 + [[0, each[1]] for each in missing])

    def _find_inputs(self) -> None:
        """Finds how the two inputs are packed, and whether each must have one length."""
        model = self.keras_model
        if isinstance(model, keras.Function):
            shapes = keras.tree.map_structure(lambda each: list(each.shape), model.input)
        else:  # only the names of a dict are of use: a subclass is built by any one batch
            built = (model.get_build_config() or {}).get("input_shape")
            shapes = dict.fromkeys(built, (None,)) if isinstance(built, dict) else ((None,),) * 2
        self._pack: Callable[[list[Any]], Any] = list if isinstance(shapes, list) else tuple
        if not isinstance(shapes, dict):
            is_pair = len(shapes) == 2 and all(isinstance(each, list | tuple) for each in shapes)
            self._widths = [each[-1] for each in shapes] if is_pair else [None, None]
            return
        for names in ([*shapes], [*shapes][::-1]) if len(shapes) == 2 else ():
            self._pack = partial(_as_dict, names)
            self._widths = [shapes[name][-1] for name in names]
            with suppress(Exception):  # in the wrong order, a model can fail in any way
                if self._second_input_is_target():
                    return
        raise InputError(
            f"the model takes {', '.join(shapes)}: it must take just a source and a target, and "
            "give logits for each token of the target that do not depend on the later ones"
        )

    def _second_input_is_target(self) -> bool:
        logits, other = (self._call(_SOURCE, [[START_ID, END_ID + n]]) for n in (1, 2))
        is_causal = np.allclose(logits[:, 0], other[:, 0], rtol=1e-5, atol=1e-7)
        return is_causal and logits.shape[1] == (self._widths[1] or 2)

    def _cache_agrees(self) -> bool:
        """Compares cached with uncached logits, for two beams of each of two sources."""
        if Role.SELF_ATTENTION not in self._composed.roles:
            return False
        random, length = np.random.default_rng(0), min(self.max_target, _TOKENS_TO_CHECK)
        sources = np.array([_SOURCE[0], [END_ID + 2, END_ID, PAD_ID]])
        targets = random.integers(END_ID + 1, len(self._model_ids[1]), (4, length))
        targets[:, 0] = START_ID
        expected = self._call(np.repeat(sources, 2, axis=0), targets)
        context, caches = self._composed.start(self._to_model(0, sources))
        state = State(context, tf.nest.map_structure(lambda x: tf.repeat(x, 2, axis=0), caches))
        ends = sorted({1, 2, length - 1, length})
        for begin, end in zip([0, *ends], ends, strict=False):
            tokens = self._to_model(1, targets[:, begin:end], is_padded=False)
            logits, state = self._composed.step(tokens, state)
            found, wanted = map(self._in_our_ids, (logits[:, -1], expected[:, end - 1]))
            if not agree(found, wanted, self.keras_model):
                return False
        return True

    def _to_model(self, side: int, ids: Any, is_padded: bool = True) -> tf.Tensor:
        ids, width = tf.cast(ids, tf.int32), self._widths[side] if is_padded else None
        if width is not None:
            ids = tf.pad(ids, [[0, 0], [0, width - tf.shape(ids)[1]]])
        return tf.ensure_shape(tf.gather(self._model_ids[side], ids), [None, width])

    def _in_our_ids(self, logits: tf.Tensor) -> tf.Tensor:
        """`(rows, the model's vocabulary)` to `(rows, ours)`."""
        ids = self._model_ids[1]
        if self._ends_in_softmax:
            logits = tf.math.log(tf.maximum(logits, 1e-30))
        # A few slices are far quicker than a gather of every column.
        runs = np.split(ids, np.flatnonzero(np.diff(ids) != 1) + 1)
        parts = [logits[:, run[0] : run[-1] + 1] for run in runs]
        if len(np.unique(ids)) < len(ids):  # padding is also another token, and counts only as that
            parts[0] += np.where(np.arange(len(runs[0])) == PAD_ID, -1e9, 0).astype("float32")
        return tf.concat(parts, axis=1)

    def _call(self, source_ids: Any, target_ids: Any) -> tf.Tensor:
        inputs = self._pack([self._to_model(0, source_ids), self._to_model(1, target_ids)])
        return tf.cast(self.keras_model(inputs, training=False), tf.float32)

    def _run_on_any_length(self, source_ids: tf.Tensor, target_ids: tf.Tensor) -> tf.Tensor:
        # `call` leaves out Keras's check of the length that the inputs have declared.
        run = self.keras_model.call if self._widths[1] else self.keras_model
        return tf.cast(run(self._pack([source_ids, target_ids]), training=False), tf.float32)


def _without_zero_weights(model: keras.Model) -> keras.StatelessScope:
    """A branch that starts at zero would pass any check now, and matter after more training."""
    random = np.random.default_rng(0)
    zeros = [weight for weight in model.trainable_weights if not weight.numpy().any()]
    return keras.StatelessScope([(each, random.normal(0, 0.1, each.shape)) for each in zeros])


def _as_dict(names: list[str], sides: list[Any]) -> dict[str, Any]:
    return dict(zip(names, sides, strict=True))


def agree(first: Any, second: Any, model: keras.Model) -> bool:
    """Whether two ways to compute a model's logits differ only by rounding."""
    is_single = all(layer.compute_dtype == "float32" for layer in (model, *model.layers))
    tolerance = 1e-3 if is_single else 0.1
    return np.allclose(np.float32(first), np.float32(second), tolerance, tolerance)


def require_ids(side: str, of_model: int, of_tokenizer: int) -> None:
    if of_model < of_tokenizer:
        raise InputError(
            f"the model has {of_model:,} {side} ids, and the tokeniser {of_tokenizer:,}: "
            "give the tokeniser that the model was trained with"
        )


@contextmanager
def refused_as(reason: str) -> Iterator[None]:
    """Turns any failure of a user's own code into one line."""
    try:
        yield
    except Exception as error:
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
