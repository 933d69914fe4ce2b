"""A lossless subword tokeniser: learned by SentencePiece, run in the graph by tensorflow-text."""

from __future__ import annotations

import hashlib
import io
import random
import re
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar, Self

import sentencepiece
import tensorflow as tf
import tensorflow_text
from sentencepiece import sentencepiece_model_pb2

from tf_transformer.errors import InputError
from tf_transformer.text.subwords import END_ID, PAD_ID, START_ID, UNKNOWN_ID, Subwords


class BaseTokenizer(tf.Module):
    """Text to ids and back, inside a graph. Ids come without start or end tokens."""

    FILE: ClassVar[str]  # its name in a SavedModel

    def __init__(self) -> None:
        super().__init__(name="tokenizer")

    @classmethod
    def read(cls, path: Path) -> Self:
        """Opens a file that holds what `to_bytes` gave."""
        raise NotImplementedError

    def to_bytes(self) -> bytes:
        """The tokeniser as the contents of a file."""
        raise NotImplementedError

    def tokenize(self, texts: Any) -> tf.RaggedTensor:
        """Strings `(batch,)` to ids `(batch, None)`."""
        raise NotImplementedError

    def detokenize(self, ids: Any) -> tf.Tensor:
        """Ids `(batch, None)` to strings `(batch,)`. Padding and special tokens leave no text."""
        raise NotImplementedError

    def pieces(self, ids: Sequence[int]) -> list[str]:
        """The subword that each id stands for."""
        raise NotImplementedError

    def encode(self, texts: Sequence[str]) -> list[list[int]]:
        """`tokenize` for Python lists."""
        return self.tokenize(tf.constant(list(texts), tf.string)).to_list()

    def decode(self, ids: Sequence[Sequence[int]]) -> list[str]:
        """`detokenize` for Python lists."""
        rows = tf.ragged.constant([list(map(int, row)) for row in ids], tf.int32, ragged_rank=1)
        return [text.decode() for text in self.detokenize(rows).numpy()]


# SentencePiece writes a space as U+2581, so a real U+2581 would come back as a space.
# It travels behind the noncharacter U+FDD0 instead, and U+FDD0 behind itself.
_ESCAPES = {"2581": "FDD0 FDD1", "FDD0": "FDD0 FDD0"}
_MAX_SENTENCES_TO_LEARN_FROM = 1_000_000
MAX_CHARACTERS_TO_LEARN_FROM = 1000  # of each text: SentencePiece would skip a longer one


def unescaped(texts: tf.Tensor) -> tf.Tensor:
    """Undoes the escapes in pieces that were joined without SentencePiece."""
    texts = tf.strings.regex_replace(texts, "\ufdd0\ufdd1", "▁")
    return tf.strings.regex_replace(texts, "\ufdd0\ufdd0", "\ufdd0")


def _sample(texts: Sequence[str]) -> Sequence[str]:
    # At random, because every nth text of alternating languages can be all of one.
    if len(texts) <= _MAX_SENTENCES_TO_LEARN_FROM:
        return texts
    return random.Random(0).sample(texts, _MAX_SENTENCES_TO_LEARN_FROM)


def learn_merges(
    texts: Sequence[str], vocab_size: int, model_type: str = "bpe", **options: Any
) -> Any:
    """SentencePiece's model, as a protocol buffer. The `options` are its trainer's."""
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


class Tokenizer(BaseTokenizer):
    """Turns text into subword ids and back. Unseen characters travel as their UTF-8 bytes.

    Id 0 is padding, `start_id` (2) begins a decoder's input, and `end_id` (3) ends a sentence.

    Args:
        model: A serialised SentencePiece model, as `learn` makes and `self.model` holds.

    >>> from tf_transformer.text import Tokenizer
    >>> tokenizer = Tokenizer.learn(["I want to run.", "I want to swim."], vocab_size=300)
    >>> tokenizer.decode(tokenizer.encode(["I want 🍜！"]))
    ['I want 🍜！']
    """

    FILE = Subwords.FILE
    start_id, end_id = START_ID, END_ID

    def __init__(self, model: bytes) -> None:
        super().__init__()
        self.model = model
        self._subwords = Subwords(model)
        # A loaded SavedModel shares a resource among the ops of one name, so two must differ.
        name = f"sentencepiece_{hashlib.sha256(model).hexdigest()[:16]}"
        kind = tf.string if self._subwords.looks_up else tf.int32
        self._ops = tensorflow_text.SentencepieceTokenizer(model, kind, name=name)

    @classmethod
    def learn(cls, texts: Sequence[str], vocab_size: int = 8000) -> Tokenizer:
        """Learns byte-pair merges. A small corpus gives fewer than `vocab_size` pieces."""
        return cls(learn_merges(texts, vocab_size).SerializeToString())

    @classmethod
    def read(cls, path: str | Path) -> Tokenizer:
        """Opens a file that holds what `to_bytes` gave."""
        return cls(Subwords.read(path).model)

    def to_bytes(self) -> bytes:
        """The contents of a file that `read` opens."""
        return self.model

    @property
    def vocab_size(self) -> int:
        """The number of ids, the four special ones included."""
        return self._subwords.vocab_size

    def tokenize(self, texts: Any) -> tf.RaggedTensor:
        """Strings `(batch,)` to ids `(batch, None)`, without start or end. Works in a graph."""
        tokens = self._ops.tokenize(texts)
        return self._ops.string_to_id(tokens) if self._subwords.looks_up else tokens

    def encode(self, texts: Sequence[str]) -> list[list[int]]:
        """`tokenize` for Python lists."""
        return self._subwords.encode(texts)

    def detokenize(self, ids: Any) -> tf.Tensor:
        """Ids `(batch, None)` to strings `(batch,)`. Padding, start and end leave no text."""
        if self._subwords.guard_id is None:
            return self._ops.detokenize(ids)
        guard = tf.fill([tf.shape(ids)[0]], self._subwords.guard_id)  # keeps leading spaces
        texts = self._ops.detokenize(tf.concat([guard[:, None], ids], axis=1))
        return tf.strings.regex_replace(texts, "^A ?", "", replace_global=False)

    def to_pieces(self, ids: Any) -> tf.Tensor:
        """`pieces` in a graph: ids to strings of the same shape."""
        return self._ops.id_to_string(ids)

    def pieces(self, ids: Sequence[int]) -> list[str]:
        """The subword that each id stands for, with `▁` for a space."""
        return self._subwords.pieces(ids)

    def count(self, text: str) -> int:
        """How many tokens a text has. For one text this is far quicker than a TensorFlow op."""
        return self._subwords.count(text)

    def labels(self, ids: Sequence[int]) -> list[str]:
        """`pieces` for a plot. A character that is spelled in bytes stands at its first byte."""
        return self._subwords.labels(ids)


def tokenizer_pair(given: Any) -> tuple[Tokenizer, Tokenizer]:
    """The source's and the target's tokeniser, from one for both or from a pair."""
    pair = tuple(given) if isinstance(given, tuple | list) else (given, given)
    if len(pair) != 2 or not all(isinstance(each, Tokenizer) for each in pair):
        raise InputError(
            "the tokeniser must be a tf_transformer.text.Tokenizer, or a (source, target) pair"
        )
    for each in pair:
        if each.decode([[PAD_ID, START_ID, END_ID]]) != [""]:
            raise InputError(
                f"the tokeniser's first pieces are {each.pieces(range(END_ID + 1))}: learn it with "
                f"pad_id={PAD_ID}, unk_id={UNKNOWN_ID}, bos_id={START_ID} and eos_id={END_ID}"
            )
    return pair[0], pair[1]
