"""What to watch while `model.fit` trains a translator."""

import warnings
from collections.abc import Iterable
from typing import Any

import keras
from keras import ops

from tf_transformer.base import Tensor
from tf_transformer.data.parallel.corpus import read_corpus
from tf_transformer.errors import InputError
from tf_transformer.text.pairs import tokenizer_pair
from tf_transformer.text.subwords import PAD_ID


@keras.saving.register_keras_serializable("tf_transformer")
class MaskedAccuracy(keras.metrics.Mean):
    """The share of next tokens that are predicted right. Padding, the label 0, does not count.

    >>> from keras import ops
    >>> from tf_transformer.training import MaskedAccuracy
    >>> float(MaskedAccuracy()(ops.array([[1, 2, 0]]), ops.one_hot(ops.array([[1, 1, 0]]), 3)))
    0.5
    """

    def __init__(self, name: str = "masked_accuracy", dtype: Any = None) -> None:
        super().__init__(name=name, dtype=dtype)
        self._direction = "up"  # for Keras's callbacks with mode="auto"

    def update_state(self, y_true: Tensor, y_pred: Tensor, sample_weight: Tensor = None) -> None:
        labels = ops.cast(y_true, "int32")  # (batch, length)
        weights = ops.cast(ops.not_equal(labels, PAD_ID), self.dtype)
        if sample_weight is not None:
            weights *= ops.reshape(ops.cast(sample_weight, self.dtype), (ops.shape(labels)[0], -1))
        right = ops.equal(labels, ops.cast(ops.argmax(y_pred, axis=-1), "int32"))
        super().update_state(ops.cast(right, self.dtype), weights)


class BleuCallback(keras.callbacks.Callback):
    """Translates held-out pairs after each epoch, and logs `val_bleu` and `val_chrf`.

    The callbacks after it in the list can monitor those, with `mode="max"`.

    Args:
        pairs: `(source, reference)` strings. A few hundred are enough.
        tokenizer, start_token, end_token, source_frame: As for `Translator.from_model`.
        beam_size: 1 is greedy search.

    >>> from tf_transformer import Transformer
    >>> from tf_transformer.data import translation_batches
    >>> from tf_transformer.text import Tokenizer
    >>> from tf_transformer.training import BleuCallback, SmoothedCrossentropy
    >>> pairs = [("um", "one"), ("dois", "two")]
    >>> tokenizer = Tokenizer.learn([text for pair in pairs for text in pair], vocab_size=300)
    >>> model = Transformer(1, 8, 1, 8, tokenizer.vocab_size, tokenizer.vocab_size)
    >>> model.compile("adam", SmoothedCrossentropy(ignore_class=0))
    >>> batches, bleu = translation_batches(pairs, tokenizer), BleuCallback(pairs, tokenizer)
    >>> sorted(model.fit(batches, callbacks=[bleu], verbose=0).history)
    ['loss', 'val_bleu', 'val_chrf']
    """

    def __init__(
        self,
        pairs: Iterable[Any],
        tokenizer: Any,
        beam_size: int = 1,
        *,
        start_token: str | None = None,
        end_token: str | None = None,
        source_frame: str | None = None,
    ) -> None:
        super().__init__()
        if keras.backend.backend() != "tensorflow":
            raise InputError("BleuCallback translates in a graph: set KERAS_BACKEND=tensorflow")
        if not isinstance(beam_size, int) or beam_size < 1:  # now, and not after an epoch
            raise InputError(f"the beam size must be 1 or more, not {beam_size!r}")
        self._tokenizers = tokenizer_pair(tokenizer, start_token, end_token, source_frame)
        self._pairs, self._beam_size = read_corpus(pairs).pairs, beam_size
        self._translator: Any = None

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        from tf_transformer.translation.translator import Translator

        if self._translator is None or self._translator.model is not self.model:
            self._translator = Translator.from_model(self.model, self._tokenizers)
        with warnings.catch_warnings(action="ignore"):  # early outputs loop, and meet their limit
            scores = self._translator.evaluate(self._pairs, self._beam_size)
        logs.update(val_bleu=scores["bleu"], val_chrf=scores["chrf"])
