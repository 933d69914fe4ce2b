"""A lossless subword tokeniser: learned by SentencePiece, run in the graph by tensorflow-text."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar, Self

import tensorflow as tf
import tensorflow_text  # noqa: F401 (a SavedModel needs its ops)

from tf_transformer.internals import sentencepiece_ops
from tf_transformer.text.subwords import END_ID, Subwords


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

    def write(self, path: Path) -> None:
        """Writes what `read` opens."""
        path.write_bytes(self.to_bytes())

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


def with_end(ids: tf.RaggedTensor) -> tf.RaggedTensor:
    """Puts the end token after each row."""
    return tf.concat([ids, tf.fill((ids.nrows(), 1), END_ID)], axis=1)


def valid_utf8(texts: tf.Tensor) -> tf.Tensor:
    """Bytes that are not UTF-8 become U+FFFD, since no pattern would match across them."""
    return tf.strings.unicode_transcode(texts, "UTF-8", "UTF-8")


def unescaped(texts: tf.Tensor) -> tf.Tensor:
    """Undoes the escapes in pieces that were joined without SentencePiece."""
    texts = tf.strings.regex_replace(texts, "\ufdd0\ufdd1", "▁")
    return tf.strings.regex_replace(texts, "\ufdd0\ufdd0", "\ufdd0")


class Tokenizer(Subwords, BaseTokenizer):
    """Turns text into subword ids and back. Unseen characters travel as their UTF-8 bytes.

    Id 0 is padding, `start_id` (2) begins a decoder's input, and `end_id` (3) ends a sentence. A
    SentencePiece model that was learned elsewhere keeps its own `pad_id`, `start_id` and `end_id`.

    Args:
        model: A serialised SentencePiece model, as `learn` makes and `self.model` holds.

    >>> from tf_transformer.text import Tokenizer
    >>> tokenizer = Tokenizer.learn(["I want to run.", "I want to swim."], vocab_size=300)
    >>> tokenizer.decode(tokenizer.encode(["I want 🍜！"]))
    ['I want 🍜！']
    """

    def __init__(self, model: bytes) -> None:
        BaseTokenizer.__init__(self)
        Subwords.__init__(self, model)
        # A loaded SavedModel shares a resource among the ops of one name, so two must differ.
        name = f"sentencepiece_{hashlib.sha256(model).hexdigest()[:16]}"
        self._ops = sentencepiece_ops(model, "string" if self.looks_up else "int32", name)

    def tokenize(self, texts: Any) -> tf.RaggedTensor:
        """Strings `(batch,)` to ids `(batch, None)`, without start or end. Works in a graph."""
        tokens = self._ops.tokenize(texts)
        return self._ops.string_to_id(tokens) if self.looks_up else tokens

    def detokenize(self, ids: Any) -> tf.Tensor:
        """Ids `(batch, None)` to strings `(batch,)`. Padding, start and end leave no text."""
        if self.guard_id is None:
            return self._ops.detokenize(ids)
        guard = tf.fill([tf.shape(ids)[0]], self.guard_id)  # keeps leading spaces
        texts = self._ops.detokenize(tf.concat([guard[:, None], ids], axis=1))
        return tf.strings.regex_replace(texts, "^A ?", "", replace_global=False)

    def to_pieces(self, ids: Any) -> tf.Tensor:
        """`pieces` in a graph: ids to strings of the same shape."""
        return self._ops.id_to_string(ids)
