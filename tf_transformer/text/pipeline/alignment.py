"""Word alignment: which words of a translation come from which words of its source."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import regex

from tf_transformer.text.pipeline.marks import MARK, NUMBER, Spans
from tf_transformer.text.pipeline.model import Model
from tf_transformer.text.pipeline.stand_ins import NAMES, NUMBERS
from tf_transformer.text.sentences import SPACED_LETTER, is_unspaced

_WORD = regex.compile(rf"{SPACED_LETTER}++['’]?|\S")


def words(text: str) -> list[regex.Match[str]]:
    """The units that are aligned: words, Chinese characters, punctuation and marks."""
    return list(_WORD.finditer(text))


class Pair(NamedTuple):
    """A sentence and its translation, both with marks."""

    source: str
    translation: str
    spans: Spans


def align(pairs: Sequence[Pair], model: Model) -> list[np.ndarray]:
    """For each pair, weights `(target words, source words)` whose rows sum to one."""
    shown = [(_shown(p.source, p.spans), _shown(p.translation, p.spans)) for p in pairs]
    texts = [(source[-1], target[-1]) for source, target in shown]
    attention = model.align(texts) if model.align and pairs else [None] * len(pairs)
    alignments = []
    for pair, (source, target), maps in zip(pairs, shown, attention, strict=True):
        weights = 0.05 * _diagonal(len(target) - 1, len(source) - 1)
        if maps is not None and maps.size:
            by_token = _soft_alignment(maps)
            rows = _tokens_of_words(target, model.target.count, by_token.shape[0])
            columns = _tokens_of_words(source, model.source.count, by_token.shape[1])
            weights += (rows / np.maximum(rows.sum(1, keepdims=True), 1)) @ by_token @ columns.T
        alignments.append(_with_copies(weights, pair))
    return alignments


def _soft_alignment(maps: np.ndarray) -> np.ndarray:
    """From attention `(layers, heads, target, source)` to weights `(target, source)`.

    The upper layers look at the word that is being translated. Normalising each column keeps one
    source token from drawing every row.
    """
    weights = maps[len(maps) // 2 :].mean(axis=(0, 1), dtype=float) ** 2 + 1e-12
    for axis in (1, 0, 1):
        weights /= weights.sum(axis, keepdims=True)
    return weights


def _shown(text: str, spans: Spans) -> list[str]:
    """The text that the model reads, up to each word's end: first none of it, and last all."""
    name = NAMES[0][is_unspaced(text)]

    def stand_in(mark: regex.Match[str]) -> str:
        return NUMBERS[0] if regex.match(NUMBER, mark[0]) else name

    ends = [0, *(word.end() for word in words(text))]
    return [regex.sub(MARK, stand_in, text[:end]) for end in ends]


def _tokens_of_words(prefixes: list[str], count: Callable[[str], int], tokens: int) -> np.ndarray:
    """`(words, tokens)`: 1 where a token is part of a word. Counting works for any tokeniser."""
    ends = np.array([count(prefix) for prefix in prefixes])
    starts = np.minimum(ends[:-1], ends[1:] - 1)  # two Chinese characters may share a token
    positions = np.arange(tokens)
    return ((starts[:, None] <= positions) & (positions < ends[1:, None])).astype(float)


def _diagonal(rows: int, columns: int) -> np.ndarray:
    """With nothing else to go by, a translation keeps its source's order."""
    distance = (np.arange(rows)[:, None] + 0.5) / rows - (np.arange(columns) + 0.5) / columns
    return np.exp(-np.abs(distance) * columns * 2)


def _with_copies(weights: np.ndarray, pair: Pair) -> np.ndarray:
    """A mark comes from itself and nothing else does. Other copied words very likely do."""
    source, target = ([word[0] for word in words(text)] for text in pair[:2])
    is_copy = np.array([[old == new for old in source] for new in target]).reshape(weights.shape)
    is_mark = [np.array([w in pair.spans for w in side], bool) for side in (target, source)]
    involves_mark = is_mark[0][:, None] | is_mark[1]
    weights = np.where(involves_mark, is_copy, weights + is_copy * weights.max(initial=0)) + 1e-9
    return weights / weights.sum(axis=1, keepdims=True)
