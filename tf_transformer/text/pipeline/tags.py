"""Takes inline tags out of a sentence, and puts them around the same words of its translation."""

from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np
import regex

from tf_transformer.text.pipeline.alignment import words
from tf_transformer.text.pipeline.marks import FLOATING, TAG, WORD_LIKE, Kind, closer_of, kind_of
from tf_transformer.text.sentences import is_unspaced

_PLACED = regex.compile(f"({TAG}| ?{FLOATING})")


@dataclass
class Tag:
    """A pair of tags or a floating mark, at character offsets in the sentence without them."""

    mark: str
    start: int
    end: int
    children: list["Tag"] = field(default_factory=list)


def strip_tags(sentence: str) -> tuple[str, list[Tag]]:
    """A sentence without its tags and floating marks, and the tree of those."""
    text, open_tags = "", [Tag("", 0, 0)]
    for index, piece in enumerate(_PLACED.split(sentence)):
        if index % 2 == 0:
            text += piece.lstrip(" ") if text[-1:] in ("", " ") else piece
        elif kind_of(piece[-1]) == Kind.CLOSE:
            open_tags.pop().end = len(text)
        else:
            tag = Tag(piece, len(text), len(text))
            open_tags[-1].children.append(tag)
            if kind_of(piece[-1]) == Kind.OPEN:
                open_tags.append(tag)
    return text.rstrip(), open_tags[0].children


def place_tags(tags: list[Tag], source: str, translation: str, weights: np.ndarray) -> str:
    """A translation with the tags in it, nested as they were.

    Args:
        weights: How much each word of the translation owes to each of the source's, so
            `(target words, source words)`. Rows sum to one.
    """
    source_words, target_words = words(source), words(translation)
    is_word = np.array([bool(regex.match(rf"\w|{WORD_LIKE}", w[0])) for w in target_words], bool)
    gains_spaces = is_unspaced(source) and not is_unspaced(translation)
    inserts: defaultdict[int, str] = defaultdict(str)  # by offset in the translation

    def share_of(tag: Tag) -> np.ndarray:
        inside = [word.end() > tag.start and word.start() < tag.end for word in source_words]
        if inside and not any(inside):  # it marks no word, so it follows the one before it
            before = [n for n, word in enumerate(source_words) if word.start() < tag.start]
            inside[before[-1] if before else 0] = True
        return weights[:, np.array(inside, bool)].sum(axis=1)  # (target words,)

    def place(siblings: list[Tag], first: int, last: int, offset: int) -> None:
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
            is_unspaced_emoji = kind_of(tag.mark[0]) == Kind.FLOATING and gains_spaces
            inserts[opening] += " " * is_unspaced_emoji + tag.mark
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
