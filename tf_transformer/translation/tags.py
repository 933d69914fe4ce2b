"""Takes inline tags out of a sentence, and puts them around the same words of its translation.

The model's cross-attention tells which words of the translation come from which of the source.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
import regex

from tf_transformer.translation.arrays import NUMPY
from tf_transformer.translation.glossary import SPACED_LETTER
from tf_transformer.translation.languages import UNSPACED
from tf_transformer.translation.marks import closer_of, kind_of
from tf_transformer.translation.sentences import Count
from tf_transformer.translation.spans import MARKS, TAG_MARKS, WORD_MARKS, Kind, marks

Pair = tuple[str, str]  # a sentence and its translation
# Gives each pair's cross-attention, `(layers, heads, target, source)`, without the end tokens.
Align = Callable[[Sequence[Pair]], Sequence[np.ndarray]]

_PLACED = regex.compile(f"([{TAG_MARKS}]| ?[{marks(Kind.FLOATING)}])")
# The units that are aligned: numbers, words, Chinese characters, punctuation and marks.
_NUMBER = r"[-+]?\p{Sc}?\d++(?:[.,:/–\u202f-]\d++)*+(?:[\xa0\u202f]?[%\p{Sc}]|\p{Latin}*+)"
_WORD = regex.compile(rf"{_NUMBER}|{SPACED_LETTER}++['’]?|\S")
_MARK, _UNSPACED = regex.compile(f"[{MARKS}]"), regex.compile(f"[{UNSPACED}]")


@dataclass
class InlineTag:
    """A pair of tags or a floating mark, at character offsets in the sentence without them."""

    mark: str
    start: int
    end: int
    children: list["InlineTag"] = field(default_factory=list)


def strip_tags(sentence: str) -> tuple[str, list[InlineTag]]:
    """A sentence without its tags and floating marks, and the tree of those."""
    text, open_tags = "", [InlineTag("", 0, 0)]
    for index, piece in enumerate(_PLACED.split(sentence)):
        if index % 2 == 0:
            text += piece.lstrip(" ") if text[-1:] in ("", " ") else piece
        elif kind_of(piece[-1]) == Kind.CLOSE:
            open_tags.pop().end = len(text)
        else:
            tag = InlineTag(piece, len(text), len(text))
            open_tags[-1].children.append(tag)
            if kind_of(piece[-1]) == Kind.OPEN:
                open_tags.append(tag)
    return text.rstrip(), open_tags[0].children


def place_all(
    tags: Sequence[list[InlineTag]],
    pairs: Sequence[Pair],
    align: Align | None,
    counts: Sequence[Count],
) -> list[str]:
    """Each pair's translation, with the tags of its sentence in it."""
    texts = [translation for _, translation in pairs]
    tagged = [index for index, own in enumerate(tags) if own]
    shown = [(_shown(pairs[index][0]), _shown(pairs[index][1])) for index in tagged]
    attention = align(shown) if align and tagged else [np.zeros(0)] * len(tagged)
    for index, maps in zip(tagged, attention, strict=True):
        weights = _word_alignment(pairs[index], maps, counts)
        texts[index] = _place(tags[index], *pairs[index], weights)
    return texts


def _place(tags: list[InlineTag], source: str, translation: str, weights: np.ndarray) -> str:
    """A translation with the tags in it, nested as they were.

    Args:
        weights: How much each word of the translation owes to each of the source's, so
            `(target words, source words)`. Rows sum to one.
    """
    source_words, target_words = _words(source), _words(translation)
    is_word = np.array([bool(regex.match(rf"[\w{WORD_MARKS}]", w[0])) for w in target_words], bool)
    gains_spaces = _UNSPACED.search(source) and not _UNSPACED.search(translation)
    inserts: defaultdict[int, str] = defaultdict(str)  # by offset in the translation

    def share_of(tag: InlineTag) -> np.ndarray:
        inside = [word.end() > tag.start and word.start() < tag.end for word in source_words]
        if inside and not any(inside):  # it marks no word, so it follows the one before it
            before = [n for n, word in enumerate(source_words) if word.start() < tag.start]
            inside[before[-1] if before else 0] = True
        return weights[:, np.array(inside, bool)].sum(axis=1)  # (target words,)

    def place(siblings: list[InlineTag], first: int, last: int, offset: int) -> None:
        """Places tags among the words from `first` up to `last`, or else at `offset`."""
        is_free = np.zeros(len(target_words), bool)
        is_free[first:last] = True
        ranges = []
        for tag in siblings:
            start, end = _best_range(share_of(tag), is_free, is_word)
            if tag.start < tag.end:
                is_free[start:end] = False
            elif 0 < end < last and is_free[end] and target_words[end - 1][0][-1] in "'’":
                end += 1  # not into the middle of l'eau
            ranges.append((start if tag.start < tag.end else end, end, tag))
        for start, end, tag in sorted(ranges, key=lambda found: found[:2]):
            closing = target_words[end - 1].end() if end > first else offset
            opening = target_words[start].start() if start < end else closing
            if gains_spaces and kind_of(tag.mark[0]) == Kind.FLOATING:
                inserts[opening] += " "
            inserts[opening] += tag.mark
            if kind_of(tag.mark[-1]) == Kind.OPEN:
                place(tag.children, start, end, opening)
                inserts[closing] += closer_of(tag.mark)

    place(tags, 0, len(target_words), 0)
    return "".join(inserts[n] + translation[n : n + 1] for n in range(len(translation) + 1))


def _best_range(share: np.ndarray, is_free: np.ndarray, is_word: np.ndarray) -> tuple[int, int]:
    """The run of free words that owes most to the tagged ones. It is empty if none is free."""
    share = np.where(is_word, share, 0.0)
    if not is_free.any():
        return 0, 0
    gains = share - 0.5 * share[is_free].max() - 1e-6
    best, start, total = (-np.inf, 0, 0), 0, 0.0
    for index, gain in enumerate(gains):  # Kadane's search for the greatest sum
        if not is_free[index]:
            total = 0.0
            continue
        if total <= 0:
            start, total = index, 0.0
        total += gain
        best = max(best, (total, start, index + 1))
    return best[1], best[2]


def _word_alignment(pair: Pair, maps: np.ndarray, counts: Sequence[Count]) -> np.ndarray:
    """Weights `(target words, source words)` whose rows sum to one."""
    source, target = ([word[0] for word in _words(text)] for text in pair)
    # With nothing else to go by, a translation keeps its source's order.
    places = [(np.arange(len(side)) + 0.5) / len(side) for side in (target, source)]
    weights = 0.05 * np.exp(-2 * len(source) * np.abs(places[0][:, None] - places[1]))
    if maps.size:
        by_token = _soft_alignment(maps)
        rows = _tokens_of_words(pair[1], counts[1], by_token.shape[0])
        columns = _tokens_of_words(pair[0], counts[0], by_token.shape[1])
        weights += (rows / np.maximum(rows.sum(1, keepdims=True), 1)) @ by_token @ columns.T
    # A mark comes from itself and nothing else does. Other copied words very likely do.
    is_copy = np.array([[old == new for old in source] for new in target]).reshape(weights.shape)
    is_mark = [np.array([bool(_MARK.match(w)) for w in side], bool) for side in (target, source)]
    involves_mark = is_mark[0][:, None] | is_mark[1]
    weights = np.where(involves_mark, is_copy, weights + is_copy * weights.max(initial=0)) + 1e-9
    return weights / weights.sum(axis=1, keepdims=True)


def _soft_alignment(maps: np.ndarray) -> np.ndarray:
    """From attention `(layers, heads, target, source)` to weights `(target, source)`.

    The upper layers look at the word that is being translated. Normalising each column keeps one
    source token from drawing every row.
    """
    weights = maps[len(maps) // 2 :].mean(axis=(0, 1), dtype=float) ** 2 + 1e-12
    for axis in (1, 0, 1):
        weights /= weights.sum(axis, keepdims=True)
    return weights


def _tokens_of_words(text: str, count: Count, tokens: int) -> np.ndarray:
    """`(words, tokens)`: 1 where a token is part of a word. Counting works for any tokeniser."""
    ends = count(NUMPY.texts(_shown(text[:end]) for end in [0, *(w.end() for w in _words(text))]))
    starts = np.minimum(ends[:-1], ends[1:] - 1)  # two Chinese characters may share a token
    positions = np.arange(tokens)
    return ((starts[:, None] <= positions) & (positions < ends[1:, None])).astype(float)


def _words(text: str) -> list[regex.Match[str]]:
    return list(_WORD.finditer(text))


def _shown(text: str) -> str:
    """A text that the model can read, with a short name for each mark."""
    return _MARK.sub("Zo", text)
