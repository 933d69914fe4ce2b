"""What an objective must know of a vocabulary."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from tf_transformer.text.special_ids import END_ID, PAD_ID, START_ID, UNKNOWN_ID

# A Han character is a word of its own. Bytes from 0x80 to 0xBF continue a character.
_INSIDE_WORD = re.compile(r"(?![\u3400-\u9fff])[^\W_].*|<0x[89AB].>")
_SENTENCE_END = re.compile(r".*[.!?。！？\n]|<0x0A>")


@dataclass(frozen=True)
class Tokens:
    """The ids that have a role. Those with a name here, and the `special` ones, are never chosen.

    Args:
        vocab_size: The largest id plus one, the mask and the sentinels included.
        sentinels: The ids that stand for spans, in `SpanCorruption`.
        inside_words: The ids that continue a word, for masking whole words.
        sentence_ends: The ids after which a sentence ends.

    >>> from tf_transformer.objectives import Tokens
    >>> tokens = Tokens.from_pieces(["<pad>", "<unk>", "<s>", "</s>", "▁run", "ning", "."])
    >>> tokens.vocab_size, tokens.mask_id, tokens.inside_words, tokens.sentence_ends
    (8, 7, [5], [6])
    """

    vocab_size: int
    mask_id: int
    pad_id: int = PAD_ID
    start_id: int = START_ID
    end_id: int = END_ID
    special: Sequence[int] = (PAD_ID, UNKNOWN_ID)
    sentinels: Sequence[int] = ()
    inside_words: Sequence[int] = field(default=(), repr=False)
    sentence_ends: Sequence[int] = field(default=(), repr=False)

    def __post_init__(self) -> None:
        for token in (self.mask_id, self.start_id, self.end_id, *self.sentinels):
            if not 0 <= token < self.vocab_size:
                raise ValueError(f"the id {token} is outside a vocabulary of {self.vocab_size}")

    @classmethod
    def from_pieces(cls, pieces: Sequence[str], sentinels: int = 0) -> "Tokens":
        """From all pieces of a `Tokenizer`, by id. The mask and the sentinels get the next ids."""
        size = len(pieces)
        return cls(
            size + 1 + sentinels,
            mask_id=size,
            sentinels=range(size + 1, size + 1 + sentinels),
            inside_words=[n for n in range(size) if _INSIDE_WORD.fullmatch(pieces[n])],
            sentence_ends=[n for n in range(size) if _SENTENCE_END.fullmatch(pieces[n])],
        )

    @cached_property
    def _reserved(self) -> np.ndarray:
        named = (self.mask_id, self.pad_id, self.start_id, self.end_id)
        return np.array([*named, *self.special, *self.sentinels])

    @cached_property
    def ordinary(self) -> np.ndarray:
        return np.setdiff1d(np.arange(self.vocab_size), self._reserved)

    def is_ordinary(self, ids: np.ndarray) -> np.ndarray:
        return ~np.isin(ids, self._reserved)

    def begins_word(self, row: np.ndarray) -> np.ndarray:
        follows_break = np.roll(np.isin(row, self.sentence_ends) | ~self.is_ordinary(row), 1)
        return ~np.isin(row, self.inside_words) | follows_break | (np.arange(len(row)) == 0)

    def sentence_breaks(self, row: np.ndarray) -> np.ndarray:
        """The position after each sentence. A run of ends, such as a stop and a newline, is one."""
        ends = np.isin(row, self.sentence_ends)
        return np.flatnonzero(ends & ~np.append(ends[1:], False)) + 1
