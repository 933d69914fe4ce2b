"""The tokeniser of a published model, or of one that was pretrained here."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, Self

import tensorflow as tf

from tf_transformer.errors import InputError
from tf_transformer.text.foreign import ForeignTokenizer
from tf_transformer.text.pieces import (
    BytePairs,
    Located,
    PretrainingPieces,
    Unigram,
    WithAddedTokens,
    WordPiece,
    find,
)
from tf_transformer.text.tokenizer import BaseTokenizer, Tokenizer, unescaped, valid_utf8
from tf_transformer.text.vocabulary import Vocabulary

PAD = -1  # in these vocabularies every id from 0 on may be a token
_KINDS: dict[str, Any] = {
    "wordpiece": WordPiece,
    "bpe": BytePairs,
    "unigram": Unigram,
    "subwords": PretrainingPieces,
}
_TEXTS = [tf.TensorSpec([None], tf.string)]


class PublishedTokenizer(BaseTokenizer):
    """Gives the ids that the model was trained with. Text that spells a special token stays text.

    `tokenize` and `locate` take strings `(batch,)`, also in a graph, and add no special tokens.
    """

    FILE = "vocabulary.json"

    def __init__(self, vocabulary: Vocabulary) -> None:
        super().__init__()
        # In a function, or a SavedModel would track each of its pieces.
        self._vocabulary = lambda: vocabulary
        self._pieces = _KINDS[vocabulary.kind](vocabulary)
        if vocabulary.added:
            self._pieces = WithAddedTokens(self._pieces, vocabulary)
        special = set(vocabulary.special)
        spell = self._pieces.spelling
        spellings = [b"" if n in special else spell(p) for n, p in enumerate(vocabulary.pieces)]
        for token in vocabulary.added:
            space = "" if vocabulary.kind == "bpe" else " "
            spellings[token["id"]] = (space + token["content"]).encode()
        self._spellings = tf.constant([*spellings, b""])
        spans = tf.function(lambda texts: self._pieces(valid_utf8(texts)), _TEXTS, autograph=False)
        self._spans = lambda texts: spans(texts)

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            return cls(Vocabulary.from_fields(json.loads(path.read_bytes())))
        except (OSError, ValueError, TypeError, KeyError, tf.errors.OpError):
            raise InputError(f"{path} is missing or damaged") from None

    def to_bytes(self) -> bytes:
        return json.dumps(asdict(self.vocabulary)).encode()

    @property
    def vocabulary(self) -> Vocabulary:
        return self._vocabulary()

    def id_of(self, role: str) -> int:
        """The id of `"first"`, `"last"`, `"mask"` or `"unknown"`."""
        return self.vocabulary.roles[role]

    def tokenize(self, texts: tf.Tensor) -> tf.RaggedTensor:
        """Ids `(batch, None)`."""
        return self._spans(texts).values

    def locate(self, texts: tf.Tensor) -> Located:
        """Ids, with the characters of the words that each is part of, or -1 for white space."""
        tokens, words = self._spans(texts), find(valid_utf8(texts))
        beyond = tf.int32.max
        word_starts, word_ends = (
            tf.pad(side.to_tensor(beyond), [[0, 0], [0, 1]], constant_values=beyond)
            for side in words[1:]
        )
        first = tf.searchsorted(word_ends, tokens.starts.to_tensor(), "right")
        last = tf.searchsorted(word_starts, tokens.ends.to_tensor(), "left") - 1
        _, letters = tf.strings.unicode_decode_with_offsets(valid_utf8(texts), "UTF-8")
        letters = tf.pad(
            tf.cast(letters, tf.int32).to_tensor(beyond), [[0, 0], [0, 1]], constant_values=beyond
        )

        def in_characters(offsets: tf.Tensor, word: tf.Tensor) -> tf.RaggedTensor:
            found = tf.searchsorted(letters, tf.gather(offsets, tf.maximum(word, 0), batch_dims=1))
            found = tf.where(first <= last, found, -1)
            return tf.RaggedTensor.from_tensor(found, tokens.values.row_lengths())

        return Located(
            tokens.values, in_characters(word_starts, first), in_characters(word_ends, last)
        )

    def detokenize(self, ids: Any) -> tf.Tensor:
        """Ids `(batch, None)` to strings. Padding and special tokens leave no text."""
        count = len(self.vocabulary.pieces)  # a model may have more rows than there are pieces
        parts = tf.gather(self._spellings, tf.where(ids < 0, count, tf.minimum(ids, count)))
        texts = valid_utf8(tf.strings.reduce_join(parts, axis=-1))
        if self.vocabulary.kind == "subwords":
            return unescaped(texts)
        return texts if self.vocabulary.kind == "bpe" else tf.strings.regex_replace(texts, "^ ", "")

    @property
    def frame_length(self) -> int:
        """How many special tokens `frame` puts around one text."""
        return 2 if "first" in self.vocabulary.roles else 1

    def frame(self, first: tf.RaggedTensor, second: Any = None) -> tuple[tf.Tensor, tf.Tensor]:
        """An encoder's input for texts or pairs: padded ids with special tokens, and segments."""

        def column(role: str) -> tf.Tensor:
            return tf.fill([first.nrows(), 1], self.id_of(role))

        opening = [column("first")] if "first" in self.vocabulary.roles else []
        ids = tf.concat([*opening, first, column("last")], 1)
        first_lengths = tf.cast(ids.row_lengths(), tf.int32)
        if second is not None:
            between = [column("last")] * (self.vocabulary.separators - 1)
            ids = tf.concat([ids, *between, second, column("last")], 1)
        ids = ids.to_tensor(PAD)
        in_second = (tf.range(tf.shape(ids)[1]) >= first_lengths[:, None]) & (ids != PAD)
        return ids, tf.cast(in_second, tf.int32)

    def pieces(self, ids: Sequence[int]) -> list[str]:
        """The piece that each id stands for."""
        return [self.vocabulary.pieces[int(token)] for token in ids]


TOKENIZERS: dict[str, type[BaseTokenizer]] = {
    "sentencepiece": Tokenizer,
    "vocabulary": PublishedTokenizer,
    "foreign": ForeignTokenizer,
}
