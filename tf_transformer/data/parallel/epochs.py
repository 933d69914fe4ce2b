"""Batches for a user's own `model.fit`, on any back end. They need no TensorFlow."""

import warnings
from collections.abc import Iterator, Sequence
from importlib import import_module
from typing import Any

import keras
import numpy as np

from tf_transformer.base import Tensor
from tf_transformer.data.parallel.buckets import plan_buckets
from tf_transformer.data.parallel.corpus import read_corpus
from tf_transformer.data.parallel.examples import Examples
from tf_transformer.errors import InputError
from tf_transformer.lazy import has_tensorflow
from tf_transformer.text.pairs import tokenizer_pair
from tf_transformer.text.subwords import PAD_ID, START_ID

_SHAPES = 6  # XLA compiles each shape once
_LIBRARY = import_module("tensorflow") if has_tensorflow() else np


def teacher_forcing(source: Tensor, labels: Tensor) -> Any:
    """`((source, inputs), labels)`: the decoder reads the right answer, one token late.

    Both arguments are ids `(batch, length)`, whose rows end with the end token and then padding.
    They are TensorFlow's tensors, or NumPy's arrays where TensorFlow is not installed.

    >>> import tensorflow as tf
    >>> from tf_transformer.data import teacher_forcing
    >>> (_, inputs), _ = teacher_forcing(tf.constant([[9, 3]]), tf.constant([[7, 8, 3, 0]]))
    >>> inputs.numpy().tolist()
    [[2, 7, 8, 0]]
    """
    return (source, _one_token_late(labels, _LIBRARY)), labels


def _one_token_late(labels: Tensor, library: Any) -> Tensor:
    shifted = library.pad(labels[:, :-1], [[0, 0], [1, 0]], constant_values=START_ID)
    # The end token predicts nothing, so as an input it is padding too.
    return library.where(labels == PAD_ID, PAD_ID, shifted)


def translation_batches(
    pairs: Any,
    tokenizer: Any,
    batch_tokens: int = 2000,
    *,
    max_tokens: int = 256,
    fixed_length: bool = False,
    seed: int = 0,
    start_token: str | None = None,
    end_token: str | None = None,
    source_frame: str | None = None,
    input_names: Sequence[str] | None = None,
) -> Any:
    """Batches of `((source_ids, target_ids), labels)` for `model.fit`, shuffled anew each epoch.

    The labels end with the end token, and `target_ids` are the labels one token late, after the
    start token. Pairs of like lengths are batched together, and padded with the tokeniser's id for
    padding. The result is a `tf.data.Dataset`, or a `keras.utils.PyDataset` where TensorFlow is
    not installed.

    Args:
        pairs: `(source, target)` strings, or any other data that `train` takes.
        tokenizer, start_token, end_token, source_frame: As for `Translator.from_model`.
        batch_tokens: About how many target tokens a batch has, without its padding.
        max_tokens: A pair with a longer side is left out, with a warning that counts them.
        fixed_length: Pads every row to `max_tokens`, for a model that takes one length only.
        input_names: The source's and the target's key, for a model that takes a dict.

    >>> from tf_transformer.data import translation_batches
    >>> from tf_transformer.text import Tokenizer
    >>> tokenizer = Tokenizer.learn(["um", "one"], vocab_size=300)
    >>> ((source, target), labels), = translation_batches([("um", "one")], tokenizer)
    >>> tokenizer.pieces(target[0]), tokenizer.pieces(labels[0])
    (['<s>', '▁one'], ['▁one', '</s>'])
    """
    if not all(isinstance(size, int) and size > 0 for size in (batch_tokens, max_tokens)):
        raise InputError("batch_tokens and max_tokens must be whole numbers above 0")
    if input_names is not None and (isinstance(input_names, str) or len({*input_names}) != 2):
        raise InputError("input_names must be two names: the source's, and then the target's")
    tokenizers = tokenizer_pair(tokenizer, start_token, end_token, source_frame)
    corpus = read_corpus(pairs)
    examples = Examples.in_memory(corpus.pairs, tokenizers, max_tokens)
    if not len(examples.lengths):
        raise InputError(f"every pair is over {max_tokens} tokens: raise max_tokens")
    corpus.skipped[f"over {max_tokens} tokens"] = len(corpus.pairs) - len(examples.lengths)
    if reasons := [f"{number:,} ({why})" for why, number in corpus.skipped.items() if number]:
        warnings.warn(f"pairs left out: {', '.join(reasons)}", stacklevel=2)
    width = max_tokens if fixed_length else None
    epochs = _Epochs(examples, tokenizers, batch_tokens, width, seed, input_names)
    return epochs.as_dataset() if has_tensorflow() else epochs


class _Epochs(keras.utils.PyDataset):
    """The batches of one epoch at a time, as NumPy arrays in the model's ids."""

    def __init__(
        self,
        examples: Examples,
        tokenizers: tuple[Any, Any],
        batch_tokens: int,
        width: int | None,
        seed: int,
        input_names: Sequence[str] | None,
    ) -> None:
        super().__init__()
        self._examples, self._width, self._seed, self._names = examples, width, seed, input_names
        self._model_ids = [each.model_ids for each in tokenizers]
        self._buckets = plan_buckets(examples.lengths, 1 if width else _SHAPES, batch_tokens)
        self._epoch, self._batches = 0, self._shuffled(epoch=0)

    def __len__(self) -> int:
        return len(self._batches)

    def __getitem__(self, index: int) -> Any:
        return self._padded(self._batches[index])

    def on_epoch_end(self) -> None:
        self._epoch += 1
        self._batches = self._shuffled(self._epoch)

    def as_dataset(self) -> Any:
        import tensorflow as tf

        def one_epoch() -> Iterator[Any]:
            batches = self._batches
            self.on_epoch_end()
            yield from map(self._padded, batches)

        ids = tf.TensorSpec([None, self._width], tf.int32)
        signature = self._named(ids, ids), ids
        dataset = tf.data.Dataset.from_generator(one_epoch, output_signature=signature)
        return dataset.apply(tf.data.experimental.assert_cardinality(len(self))).prefetch(2)

    def _shuffled(self, epoch: int) -> list[np.ndarray]:
        """Which pairs are in each batch."""
        random, batches = np.random.default_rng([self._seed, epoch]), []
        for bucket, rows in enumerate(self._buckets.rows):
            members = random.permutation(np.flatnonzero(self._buckets.of_row == bucket))
            batches += np.split(members, range(rows, len(members), rows))
        return [batches[index] for index in random.permutation(len(batches))]

    def _padded(self, batch: np.ndarray) -> Any:
        widths = self._buckets.widths[self._buckets.of_row[batch[0]]]
        widths = [self._width] * 2 if self._width else widths
        source, labels = self._examples.padded(batch.tolist(), len(batch), widths)
        of_source, of_target = self._model_ids
        inputs = self._named(of_source[source], of_target[_one_token_late(labels, np)])
        return inputs, of_target[labels]

    def _named(self, *sides: Any) -> Any:
        return sides if self._names is None else dict(zip(self._names, sides, strict=True))
