"""Logit processors: they wrap a step function, so that every search obeys them."""

from collections.abc import Sequence
from math import inf

import numpy as np
from keras import ops

from tf_transformer.base import Tensor
from tf_transformer.search.interface import State, Step, count_rows

_NO_TOKEN = -1
_PLACEHOLDER_REWARD, _BANNED = 2.0, -1e9  # added to logits


def with_prefix(step: Step, state: State, prefix_ids: Tensor) -> tuple[Step, State]:
    """Forces each output to begin with its row of `prefix_ids`, `(batch, length)` padded with 0.

    A forced token has probability 1, so a score is that of the continuation.
    """

    def forced(tokens: Tensor, state: State) -> tuple[Tensor, State]:
        own, remaining = state.per_hypothesis  # (rows, tokens still to force, and a 0)
        logits, state = step(tokens, State(state.per_input, own))
        wanted = remaining[:, :1]
        vocabulary = ops.arange(ops.shape(logits)[1], dtype="int32")
        is_allowed = ops.logical_or(ops.equal(wanted, 0), ops.equal(wanted, vocabulary))
        # The wanted token may have been banned, so its logit is not used.
        logits = ops.where(is_allowed, ops.where(ops.equal(wanted, 0), logits, 0.0), -inf)
        return logits, State(state.per_input, (state.per_hypothesis, _padded(remaining[:, 1:])))

    prefix_ids = _padded(ops.cast(prefix_ids, "int32"))
    return forced, State(state.per_input, (state.per_hypothesis, prefix_ids))


def without_repeats(
    step: Step, state: State, ngram_size: Tensor, earlier: Tensor = None
) -> tuple[Step, State]:
    """Bans each token that would complete an n-gram for the second time. A size of 0 bans none.

    `earlier` are a prompt's ids before the start token, `(batch, length)` padded in front with -1.
    """
    size = ops.maximum(ops.cast(ngram_size, "int32"), 1)

    def blocked(tokens: Tensor, state: State) -> tuple[Tensor, State]:
        own, history = state.per_hypothesis  # (rows, size + steps so far)
        logits, state = step(tokens, State(state.per_input, own))
        is_start = ops.equal(ops.shape(history)[1], size)
        last = ops.where(is_start, _NO_TOKEN, ops.cast(tokens, "int32"))
        history = ops.concatenate([history, ops.expand_dims(last, 1)], axis=1)

        rows, length = ops.shape(history)
        starts = ops.arange(length - size + 1, dtype="int32")
        offsets = ops.expand_dims(starts, 1) + ops.arange(size, dtype="int32")
        ngrams = ops.take(history, offsets, axis=1)  # (rows, n-grams, size)
        context = ops.expand_dims(history[:, length - size + 1 :], 1)  # (rows, 1, size - 1)
        endings = ngrams[:, :, -1]
        repeats = ops.all(ops.equal(ngrams[:, :, :-1], context), axis=2)  # (rows, n-grams)
        repeats = ops.logical_and(repeats, ops.logical_and(endings >= 0, ngram_size > 0))

        row = ops.expand_dims(ops.arange(rows, dtype="int32"), 1) + ops.zeros_like(endings)
        indices = ops.reshape(ops.stack([row, ops.maximum(endings, 0)], axis=2), (-1, 2))
        counts = ops.reshape(ops.cast(repeats, "int32"), (-1,))
        is_banned = ops.scatter(indices, counts, ops.shape(logits)) > 0  # (rows, vocabulary)
        logits = ops.where(is_banned, -inf, logits)
        return logits, State(state.per_input, (state.per_hypothesis, history))

    # Padding, so that there is always an n-gram to compare with.
    history = ops.zeros((count_rows(state), size), "int32") + _NO_TOKEN
    if earlier is not None:
        history = ops.concatenate([history[:, :1], history, earlier], axis=1)
    return blocked, State(state.per_input, (state.per_hypothesis, history))


def with_placeholders(
    step: Step, state: State, source_ids: Tensor, placeholder_ids: Sequence[int], end_id: int
) -> tuple[Step, State]:
    """Makes each output have every placeholder of its source exactly once, and no other.

    Even a model that was trained on placeholders drops some (Post et al. 2019). So the end token is
    banned until all are out, and a reward brings each out early rather than last. The ids must be
    among the first of the vocabulary, since only those columns are looked at.
    """
    columns = np.arange(max(*placeholder_ids, end_id) + 1, dtype="int32")
    is_placeholder, is_end = np.isin(columns, placeholder_ids), columns == end_id

    def keeping(tokens: Tensor, state: State) -> tuple[Tensor, State]:
        own, pending = state.per_hypothesis  # (rows, columns): 1 for what is still to come
        logits, state = step(tokens, State(state.per_input, own))
        is_last = ops.equal(ops.expand_dims(ops.cast(tokens, "int32"), 1), columns)
        pending = pending * (1 - ops.cast(is_last, "float32"))
        is_waiting = ops.max(pending, axis=1, keepdims=True)  # (rows, 1)
        bans = is_placeholder.astype("float32") - pending + is_waiting * is_end.astype("float32")
        bias = ops.cast(_PLACEHOLDER_REWARD * pending + _BANNED * bans, logits.dtype)
        logits = ops.concatenate([logits[:, : len(columns)] + bias, logits[:, len(columns) :]], 1)
        return logits, State(state.per_input, (state.per_hypothesis, pending))

    is_in_source = ops.equal(ops.expand_dims(source_ids, 2), columns)  # (batch, source, columns)
    pending = ops.max(ops.cast(is_in_source, "float32"), axis=1) * is_placeholder.astype("float32")
    return keeping, State(state.per_input, (state.per_hypothesis, pending))


def _padded(ids: Tensor) -> Tensor:
    return ops.pad(ids, ((0, 0), (0, 1)))
