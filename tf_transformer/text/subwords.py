"""The ids that every tokeniser reserves, and SentencePiece for what must not load TensorFlow."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path

import sentencepiece

from tf_transformer.errors import InputError

# The ids that every tokeniser reserves. Keras masks id 0.

PAD_ID = 0
UNKNOWN_ID = 1
START_ID = 2
END_ID = 3
BYTES_AND_SPECIALS = 256 + 4 + 3  # the last three escape U+2581 and stand for a space

# A placeholder holds the place of what a model must copy, such as a number or an address. Each is
# a control character, which our tokenisers spell as one byte, so every vocabulary has them already.
NUMBER_PLACEHOLDERS = "\x01\x02\x03\x04\x05\x06\x07\x08"
NAME_PLACEHOLDERS = "\x0e\x0f\x10\x11\x12\x13\x14\x15"
PLACEHOLDERS = NUMBER_PLACEHOLDERS + NAME_PLACEHOLDERS
PLACEHOLDER_IDS = [END_ID + 1 + ord(character) for character in PLACEHOLDERS]


class Subwords:
    """Gives the same ids and texts as the `Tokenizer` of the same `model`."""

    FILE = "tokenizer.model"

    def __init__(self, model: bytes) -> None:
        self.model, self._processor = model, sentencepiece.SentencePieceProcessor()
        self._processor.load_from_serialized_proto(model)
        self.vocab_size = int(self._processor.vocab_size())
        # SentencePiece adds one space before a text, but decoding would strip every leading
        # space. So this byte, an "A", goes first. T5 has no bytes, and keeps no spaces.
        guard = self._processor.piece_to_id("<0x41>")
        self.guard_id: int | None = None if guard == UNKNOWN_ID else guard
        # Marian's: what one language's pieces cannot spell may still be a piece of the other's.
        self.looks_up = self.guard_id is None and any(
            map(self._processor.IsUnused, range(self.vocab_size))
        )

    @classmethod
    def read(cls, path: str | Path) -> Subwords:
        try:
            return cls(Path(path).read_bytes())
        except (OSError, RuntimeError):
            raise InputError(f"{path} is missing or damaged") from None

    def encode(self, texts: Sequence[str]) -> list[list[int]]:
        if self.looks_up:
            cut = (self._processor.encode(text, out_type=str) for text in texts)
            return [[*map(self._processor.PieceToId, pieces)] for pieces in cut]
        return [self._processor.encode(text) for text in texts]

    def decode(self, ids: Sequence[Sequence[int]]) -> list[str]:
        if self.guard_id is None:
            return [self._processor.decode(list(row)) for row in ids]
        return [self._processor.decode([self.guard_id, *row])[1:].removeprefix(" ") for row in ids]

    def pieces(self, ids: Sequence[int]) -> list[str]:
        return [self._processor.IdToPiece(int(token)) for token in ids]

    def count(self, text: str) -> int:
        return len(self._processor.encode(text))

    def labels(self, ids: Sequence[int]) -> list[str]:
        labels = self.pieces(ids)
        for index, label in enumerate(labels):
            if re.fullmatch("<0x[C-F].>", label):
                labels[index] = self._processor.decode([*map(int, ids[index : index + 4])])[0]
            elif re.fullmatch("<0x[8-B].>", label):
                labels[index] = "…"
            else:
                labels[index] = label.lstrip("▁") or label
        return labels
