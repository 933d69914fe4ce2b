"""Batches for a user's own `model.fit`: every pair once an epoch."""

import warnings
from collections.abc import Iterator
from itertools import count
from typing import Any

import numpy as np
import tensorflow as tf

from tf_transformer.data.parallel.batching import teacher_forcing
from tf_transformer.data.parallel.buckets import plan_buckets
from tf_transformer.data.parallel.corpus import read_corpus
from tf_transformer.data.parallel.examples import Examples
from tf_transformer.errors import InputError

_SHAPES = 6  # XLA compiles each shape once


def translation_batches(
    pairs: Any,
    tokenizer: Any,
    batch_tokens: int = 2000,
    *,
    max_tokens: int = 256,
    fixed_length: bool = False,
    seed: int = 0,
) -> tf.data.Dataset:
    """Batches of `((source_ids, target_ids), labels)` for `model.fit`, shuffled anew each epoch.

    A source and the labels end with `end_id`, and `target_ids` are the labels one token late,
    after `start_id`. Pairs of like lengths are batched together, and padded with 0.

    Args:
        pairs: `(source, target)` strings, or any other data that `train` takes.
        tokenizer: A `Tokenizer`, or a `(source, target)` pair of them.
        batch_tokens: About how many target tokens a batch has, without its padding.
        max_tokens: A pair with a longer side is left out, with a warning that counts them.
        fixed_length: Pads every row to `max_tokens`, for a model that takes one length only.

    >>> from tf_transformer.data import translation_batches
    >>> from tf_transformer.text import Tokenizer
    >>> tokenizer = Tokenizer.learn(["um", "one"], vocab_size=300)
    >>> ((source, target), labels), = translation_batches([("um", "one")], tokenizer)
    >>> tokenizer.pieces(target[0]), tokenizer.pieces(labels[0])
    (['<s>', '▁one'], ['▁one', '</s>'])
    """
    if not all(isinstance(size, int) and size > 0 for size in (batch_tokens, max_tokens)):
        raise InputError("batch_tokens and max_tokens must be whole numbers above 0")
    corpus = read_corpus(pairs)
    examples = Examples.in_memory(corpus.pairs, tokenizer, max_tokens)
    if not len(examples.lengths):
        raise InputError(f"every pair is over {max_tokens} tokens: raise max_tokens")
    corpus.skipped[f"over {max_tokens} tokens"] = len(corpus.pairs) - len(examples.lengths)
    if reasons := [f"{number:,} ({why})" for why, number in corpus.skipped.items() if number]:
        warnings.warn(f"pairs left out: {', '.join(reasons)}", stacklevel=2)
    buckets = plan_buckets(examples.lengths, 1 if fixed_length else _SHAPES, batch_tokens)
    widths = np.full_like(buckets.widths, max_tokens) if fixed_length else buckets.widths
    members = [np.flatnonzero(buckets.of_row == n) for n in range(len(widths))]
    epochs = count()

    def shuffled(epoch: int) -> list[np.ndarray]:
        """Which pairs are in each batch."""
        random = np.random.default_rng([seed, epoch])
        batches = [
            batch
            for indices, rows in zip(members, buckets.rows, strict=True)
            for batch in np.split(random.permutation(indices), range(rows, len(indices), rows))
        ]
        return [batches[index] for index in random.permutation(len(batches))]

    def one_epoch() -> Iterator[tuple[np.ndarray, ...]]:
        for batch in shuffled(next(epochs)):
            yield tuple(
                examples.padded(batch.tolist(), len(batch), widths[buckets.of_row[batch[0]]])
            )

    ids = tf.TensorSpec([None, max_tokens if fixed_length else None], tf.int32)
    dataset = tf.data.Dataset.from_generator(one_epoch, output_signature=(ids, ids))
    counted = dataset.apply(tf.data.experimental.assert_cardinality(len(shuffled(0))))
    return counted.map(teacher_forcing).prefetch(2)
