"""What the pipeline needs from a translation model."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

_SPECIAL_PIECE = re.compile(r"<.+>|\[.+\]")  # such as <0x41>, </s> and [UNK]


class Request(NamedTuple):
    """One sentence for the model."""

    text: str
    target_prefix: str = ""  # what the output must begin with


class Output(NamedTuple):
    """The model's translation of one sentence."""

    text: str
    score: float = 0.0  # higher is better
    truncated: bool = False  # whether it met the length limit before it ended


Translate = Callable[[Sequence[Request]], Sequence[Output]]
# From pairs of a sentence and its translation to their cross-attention, each shaped
# (layers, heads, target, source), without start and end tokens.
Align = Callable[[Sequence[tuple[str, str]]], Sequence[np.ndarray]]


class Lexicon:
    """Which characters and words a model has seen, as far as its vocabulary shows.

    Args:
        language: A two-letter code, or None if it is unknown.
        pieces: The vocabulary, in the order of its ids.
        count: Gives a text's number of tokens.
    """

    def __init__(
        self, language: str | None, pieces: Iterable[str], count: Callable[[str], int]
    ) -> None:
        self.language, self.count = language, count
        self.count_word = lru_cache(maxsize=50_000)(count)
        pieces = [piece for piece in pieces if not _SPECIAL_PIECE.fullmatch(piece)]
        self._characters = frozenset("".join(pieces))
        characters, subwords = ([p for p in pieces if (len(p) == 1) == b] for b in (True, False))
        self._rank = {p: rank for sort in (characters, subwords) for rank, p in enumerate(sort, 1)}
        self.size = len(pieces)
        self.has_letters = any(character.isalpha() for character in self._characters)
        self.has_capitals = any(character.isupper() for character in self._characters)

    def knows(self, character: str) -> bool:
        """Whether the character was frequent enough in training to enter the vocabulary."""
        return character in self._characters

    def letters_per_token(self, word: str) -> float:
        """The fewer, the rarer the word was in training. One that is a token gives infinity."""
        tokens = min(map(self.count_word, (word, word.lower(), word.capitalize())))
        return len(word) / tokens if tokens > 1 else np.inf

    def is_rare(self, word: str) -> bool:
        """Whether the tokeniser cuts a word into short pieces."""
        return self.letters_per_token(word) <= 2.5

    def is_unknown(self, word: str) -> bool:
        """Whether the tokeniser all but spells a word out."""
        return self.letters_per_token(word) <= (1.5 if len(word) > 3 else 1)

    def prefers(self, piece: str, other: str, by: float = 1) -> bool:
        """Whether one character or subword was `by` times as frequent in training as another.

        SentencePiece lists each sort by frequency, which is about inverse to rank (Zipf's law).
        """
        return by * self._rank.get(piece, np.inf) < self._rank.get(other, np.inf)


@dataclass(frozen=True)
class Model:
    """A translation model of any engine."""

    translate: Translate
    source: Lexicon
    target: Lexicon
    longest_source: int  # the most tokens in a sentence that the model has had practice on
    align: Align | None = None
