"""Judging two parts of a text: BERT's next sentence, and ALBERT's order (Lan et al. 2020)."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tf_transformer.base import Tensor
from tf_transformer.objectives.objective import (
    Batch,
    Layers,
    Objective,
    Prediction,
    Random,
    needs_encoder,
    padded,
    two_way_choice,
)

Pair = tuple[np.ndarray, np.ndarray]


class Pairs(Objective):
    """Each row becomes start, A, end, B, end. A subclass spoils half of the pairs: label 1."""

    makes_pairs = True

    def _arrange(self, pair: Pair, other: Pair, spoil: bool) -> Pair:
        raise NotImplementedError

    def make(self, rows: np.ndarray, random: Random) -> Batch:
        width, tokens = rows.shape[1], self.tokens
        if width < 5:
            raise ValueError(f"{self.name} needs rows of at least 5 tokens, not {width}")
        pairs = [self._halves(row, width - 3, random) for row in rows]
        labels = random.integers(2, size=len(rows), dtype="int32")
        ids, segments, weights = [], [], []
        for index, pair in enumerate(pairs):
            other = (index + random.integers(1, max(2, len(rows)))) % len(rows)
            a, b = self._arrange(pair, pairs[other], labels[index])
            ids.append([tokens.start_id, *a, tokens.end_id, *b, tokens.end_id])
            segments.append([0] * (len(a) + 2) + [1] * (len(b) + 1))
            weights.append(len(a) > 0 and len(b) > 0)
        inputs = (padded(ids, width, tokens.pad_id), padded(segments, width, 0))
        return inputs, labels, np.array(weights, "float32")

    def _halves(self, row: np.ndarray, room: int, random: Random) -> Pair:
        """Whole sentences of the row's longest document. If there are not two, any two parts."""
        text = row[(row != self.tokens.pad_id) & (row != self.tokens.start_id)]
        documents = np.split(text, np.flatnonzero(text == self.tokens.end_id))
        text = max((each[each != self.tokens.end_id] for each in documents), key=len)[:room]
        breaks = self.tokens.sentence_breaks(text)
        if len(breaks) >= 2:  # an unfinished sentence would show which part came last
            middle = random.choice(breaks[:-1])
            return text[:middle], text[middle : breaks[-1]]
        middle = random.integers(1, max(2, len(text)))
        return text[:middle], text[middle:]

    def needs(self, model: Any) -> str | None:
        return needs_encoder(model)

    def create_layers(self, model: Any) -> Layers:
        return {self.name: two_way_choice(model, self.name, "tanh")}

    def predict(
        self,
        model: Any,
        layers: Layers,
        batch: Batch,
        training: bool | None,
        vectors: Tensor = None,
    ) -> dict[str, Prediction]:
        inputs, labels, weights = batch
        vectors = model.encode(inputs, training=training) if vectors is None else vectors
        return {self.name: Prediction(layers[self.name](vectors[:, 0]), labels, weights)}


@dataclass(frozen=True)
class NextSentence(Pairs):
    """`nsp`: does B follow A (label 0), or is it from another row of the batch (1)?

    The inputs are ids and segments, as an `EncoderOnly(head="classify")` takes them.

    >>> from tf_transformer.objectives import NextSentence, Tokens
    >>> nsp = NextSentence(Tokens(50, mask_id=4, sentence_ends=[9]))
    >>> (ids, _), labels, _ = nsp([[10, 9, 11, 9, 0, 0, 0], [20, 9, 21, 9, 0, 0, 0]], seed=0)
    >>> ids[0].tolist(), int(labels[0])
    ([2, 10, 9, 3, 21, 3, 0], 1)
    """

    name = "nsp"

    def _arrange(self, pair: Pair, other: Pair, spoil: bool) -> Pair:
        # Either B is cut short, to the same size, so neither its length nor its end gives it away.
        size = min(len(pair[1]), len(other[1])) - 1 if other is not pair else 0
        return pair[0], (other if spoil else pair)[1][: max(0, size)]


@dataclass(frozen=True)
class SentenceOrder(Pairs):
    """`sop`: are two neighbouring parts in their order (label 0), or swapped (1)?

    >>> from tf_transformer.objectives import SentenceOrder, Tokens
    >>> sop = SentenceOrder(Tokens(50, mask_id=4, sentence_ends=[9]))
    >>> (ids, segments), labels, _ = sop([[10, 9, 11, 9, 0, 0, 0]], seed=0)
    >>> ids.tolist(), segments.tolist(), labels.tolist()
    ([[2, 11, 9, 3, 10, 9, 3]], [[0, 0, 0, 0, 1, 1, 1]], [1])
    """

    name = "sop"

    def _arrange(self, pair: Pair, other: Pair, spoil: bool) -> Pair:
        return (pair[1], pair[0]) if spoil else pair
