"""What every tokeniser offers."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar, Self

import tensorflow as tf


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
