"""The ids that our tokenisers reserve, and all of `Tokenizer` that needs no TensorFlow."""

from __future__ import annotations

import io
import random
import re
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

from tf_transformer.errors import InputError

# Keras masks id 0.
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


# SentencePiece writes a space as U+2581, so a real U+2581 would come back as a space.
# It travels behind the noncharacter U+FDD0 instead, and U+FDD0 behind itself.
_ESCAPES = {"2581": "FDD0 FDD1", "FDD0": "FDD0 FDD0"}
_MAX_SENTENCES_TO_LEARN_FROM = 1_000_000
MAX_CHARACTERS_TO_LEARN_FROM = 1000  # of each text: SentencePiece would skip a longer one


def _sample(texts: Sequence[str]) -> Sequence[str]:
    # At random, because every nth text of alternating languages can be all of one.
    if len(texts) <= _MAX_SENTENCES_TO_LEARN_FROM:
        return texts
    return random.Random(0).sample(texts, _MAX_SENTENCES_TO_LEARN_FROM)


def learn_merges(
    texts: Sequence[str], vocab_size: int, model_type: str = "bpe", **options: Any
) -> Any:
    """SentencePiece's model, as a protocol buffer. The `options` are its trainer's."""
    import sentencepiece
    from sentencepiece import sentencepiece_model_pb2

    texts = [text[:MAX_CHARACTERS_TO_LEARN_FROM] for text in _sample(texts) if text]
    if not texts:
        raise InputError("there is no text to learn a vocabulary from")
    model = io.BytesIO()
    with tempfile.TemporaryDirectory() as folder:
        escape, unescape = Path(folder, "escape.tsv"), Path(folder, "unescape.tsv")
        escape.write_text("".join(f"{raw}\t{safe}\n" for raw, safe in _ESCAPES.items()))
        unescape.write_text("".join(f"{safe}\t{raw}\n" for raw, safe in _ESCAPES.items()))
        try:
            sentencepiece.SentencePieceTrainer.train(
                sentence_iterator=iter(texts),
                model_writer=model,
                vocab_size=vocab_size,
                hard_vocab_limit=False,
                byte_fallback=True,
                character_coverage=0.9995,
                normalization_rule_tsv=str(escape),
                denormalization_rule_tsv=str(unescape),
                remove_extra_whitespaces=False,
                pad_id=PAD_ID,
                unk_id=UNKNOWN_ID,
                bos_id=START_ID,
                eos_id=END_ID,
                minloglevel=2,
                model_type=model_type,
                **options,
            )
        except RuntimeError as error:
            needed = re.search(r"smaller than required_chars\. \d+ vs (\d+)", str(error))
            if needed is None:
                raise
            raise InputError(
                f"a vocabulary of {vocab_size} cannot hold this corpus's characters: "
                f"ask for at least {needed[1]}"
            ) from None
    # The rules are compiled in. Their scratch paths would make every model file differ.
    proto = sentencepiece_model_pb2.ModelProto()  # type: ignore[attr-defined]
    proto.ParseFromString(model.getvalue())
    proto.normalizer_spec.ClearField("normalization_rule_tsv")
    proto.denormalizer_spec.ClearField("normalization_rule_tsv")
    return proto


class Subwords:
    """SentencePiece in Python. Where TensorFlow is not installed, `Tokenizer` is this class."""

    FILE: ClassVar[str] = "tokenizer.model"
    pad_id, unknown_id, start_id, end_id = PAD_ID, UNKNOWN_ID, START_ID, END_ID

    def __init__(self, model: bytes) -> None:
        import sentencepiece

        self.model, self._processor = model, sentencepiece.SentencePieceProcessor()
        processor = self._processor
        processor.load_from_serialized_proto(model)
        reserved = processor.pad_id(), processor.unk_id(), processor.eos_id()
        self.has_our_ids = reserved == (PAD_ID, UNKNOWN_ID, END_ID) and processor.IsControl(
            START_ID
        )
        if not self.has_our_ids:  # -1 is a token that the model lacks. T5 starts with padding
            self.unknown_id, self.end_id = processor.unk_id(), processor.eos_id()
            self.pad_id = processor.pad_id() if processor.pad_id() >= 0 else self.unknown_id
            self.start_id = processor.bos_id() if processor.bos_id() >= 0 else self.pad_id
        # SentencePiece adds one space before a text, but decoding would strip every leading
        # space. So this byte, an "A", goes first. T5 has no bytes, and keeps no spaces.
        guard = self._processor.piece_to_id("<0x41>")
        self.guard_id: int | None = None if guard == self.unknown_id else guard
        # Marian's: what one language's pieces cannot spell may still be a piece of the other's.
        self.looks_up = self.guard_id is None and any(
            map(self._processor.IsUnused, range(self.vocab_size))
        )

    @classmethod
    def learn(cls, texts: Sequence[str], vocab_size: int = 8000) -> Self:
        """Learns byte-pair merges. A small corpus gives fewer than `vocab_size` pieces."""
        return cls(learn_merges(texts, vocab_size).SerializeToString())

    @classmethod
    def read(cls, path: str | Path) -> Self:
        """Opens a file that holds what `to_bytes` gave."""
        try:
            return cls(Path(path).read_bytes())
        except (OSError, RuntimeError):
            raise InputError(f"{path} is missing or damaged") from None

    def to_bytes(self) -> bytes:
        """The contents of a file that `read` opens."""
        return self.model

    @property
    def vocab_size(self) -> int:
        """The number of ids, the special ones included."""
        return int(self._processor.vocab_size())

    @property
    def model_ids(self) -> np.ndarray:
        # For each id, the one that a model knows. They differ only in a `ForeignTokenizer`.
        return np.arange(self.vocab_size, dtype="int32")

    def encode(self, texts: Sequence[str]) -> list[list[int]]:
        """`tokenize` for Python lists."""
        if self.looks_up:
            cut = (self._processor.encode(text, out_type=str) for text in texts)
            return [[*map(self._processor.PieceToId, pieces)] for pieces in cut]
        return [self._processor.encode(text) for text in texts]

    def decode(self, ids: Sequence[Sequence[int]]) -> list[str]:
        """`detokenize` for Python lists."""
        rows = [[*map(int, row)] for row in ids]
        if self.guard_id is None:
            return [self._processor.decode(row) for row in rows]
        return [self._processor.decode([self.guard_id, *row])[1:].removeprefix(" ") for row in rows]

    def pieces(self, ids: Sequence[int]) -> list[str]:
        """The subword that each id stands for, with `▁` for a space."""
        return self._processor.IdToPiece([*map(int, ids)])

    def count(self, text: str) -> int:
        """How many tokens a text has. For one text this is far quicker than a TensorFlow op."""
        return len(self._processor.encode(text))

    def labels(self, ids: Sequence[int]) -> list[str]:
        """`pieces` for a plot. A character that is spelled in bytes stands at its first byte."""
        labels = self.pieces(ids)
        for index, label in enumerate(labels):
            if re.fullmatch("<0x[C-F].>", label):
                labels[index] = self._processor.decode([*map(int, ids[index : index + 4])])[0]
            elif re.fullmatch("<0x[8-B].>", label):
                labels[index] = "…"
            else:
                labels[index] = label.lstrip("▁") or label
        return labels
