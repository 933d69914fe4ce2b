"""Ways to cut text into pieces, in the graph: WordPiece, byte-level BPE, unigram, and our own."""

import unicodedata
from collections import defaultdict
from collections.abc import Mapping
from functools import cache
from typing import Any, NamedTuple

import tensorflow as tf
import tensorflow_text

from tf_transformer.internals import merge_byte_pairs, sentencepiece_ops
from tf_transformer.text.vocabulary import BYTE_PIECE, Vocabulary

# The merging is keras-nlp's and SentencePiece's. Splitting and normalising are done here, because
# theirs differ from what the published models were trained with, and give no offsets.

_SPACE = r"\t-\r\x85\p{Z}"
_HAN = r"\x{3400}-\x{4dbf}\x{4e00}-\x{9fff}\x{f900}-\x{faff}\x{20000}-\x{2ceaf}\x{2f800}-\x{2fa1f}"
_MARKS = r"!-/:-@\[-`{-~\p{P}"
# BERT's words: a mark is one, and so is a Han character unless the checkpoint says otherwise.
_WORD, _WORD_WITH_HAN = (rf"[{a}]|[^{a}\t\n\r\p{{Z}}]+" for a in (_MARKS + _HAN, _MARKS))
_GPT_WORD = rf"'(?:[stmd]|re|ve|ll)| ?\p{{L}}+| ?\p{{N}}+| ?[^{_SPACE}\p{{L}}\p{{N}}]+"


class Located(NamedTuple):
    """Things found in texts, and where they begin and end. Each is `(batch, None)`."""

    values: tf.RaggedTensor
    starts: tf.RaggedTensor
    ends: tf.RaggedTensor


def find(texts: tf.Tensor, pattern: str = _WORD) -> Located:
    """The matches of a pattern, with offsets in bytes. By default they are words."""
    found = tensorflow_text.regex_split_with_offsets(texts, f"{pattern}|[{_SPACE}]", pattern)
    return Located(found[0], tf.cast(found[1], tf.int32), tf.cast(found[2], tf.int32))


def by_text(words: Located, ids: tf.RaggedTensor, starts: Any, ends: Any) -> Located:
    """From pieces by word, with offsets in their word, to pieces by text."""
    word_start = tf.gather(words.starts.values, ids.value_rowids())
    splits = tf.gather(ids.row_splits, words.values.row_splits)
    rows = (tf.cast(ids.values, tf.int32), word_start + starts, word_start + ends)
    return Located(*(tf.RaggedTensor.from_row_splits(row, splits, validate=False) for row in rows))


def normalised(words: tf.Tensor, vocabulary: Vocabulary) -> tf.Tensor:
    """Texts as the vocabulary spells them."""
    form, accents = ("NFD", r"\p{Mn}") if vocabulary.kind == "wordpiece" else ("NFKD", r"\p{M}")
    if vocabulary.form:
        words = tensorflow_text.normalize_utf8(words, vocabulary.form)
        form = "NFD"
    if vocabulary.straight_quotes:
        words = tf.strings.regex_replace(words, "``|''", '"')
    if vocabulary.strip_accents:
        words = tf.strings.regex_replace(tensorflow_text.normalize_utf8(words, form), accents, "")
    if vocabulary.lower_case:  # letter by letter, so a final sigma is like any other
        words = tf.strings.lower(tf.strings.regex_replace(words, "Σ", "σ"), "utf-8")
    return words


class WordPiece(tf.Module):
    """BERT's: the longest piece that fits, again and again."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        from keras_nlp.tokenizers import WordPieceTokenizer

        super().__init__()
        unknown = vocabulary.pieces[vocabulary.roles["unknown"]]
        layer = WordPieceTokenizer(vocabulary.pieces, split=False, oov_token=unknown)
        self._cut = lambda words: layer.tokenize(words[:, None])  # a SavedModel need not track it
        self._normalise = lambda words: normalised(words, vocabulary)
        self._word = _WORD if vocabulary.splits_han else _WORD_WITH_HAN
        self._dropped = r"[\p{Cc}\p{Cf}\p{Co}\x{fffd}]" if vocabulary.clean_text else "^$"
        self._splits_again = bool(vocabulary.form)  # NFKC makes three words of "…"

    def __call__(self, texts: tf.Tensor) -> Located:
        words = find(texts, self._word)
        clean = tf.strings.regex_replace(words.values.values, self._dropped, "")
        if self._splits_again:
            parts = find(self._normalise(clean), self._word).values
            ids = parts.with_values(_in_a_graph(self._cut, parts.values)).merge_dims(1, 2)
        else:
            ids = _in_a_graph(self._cut, self._normalise(clean))
        lengths = (words.ends - words.starts).values
        return by_text(words, ids, 0, tf.gather(lengths, ids.value_rowids()))

    @staticmethod
    def spelling(piece: str) -> bytes:
        return (piece[2:] if piece.startswith("##") else f" {piece}").encode()


def _in_a_graph(function: Any, argument: tf.Tensor) -> Any:
    # Outside one, keras-nlp answers in Python lists and by other code.
    if tf.executing_eagerly():
        return tf.function(function, autograph=False)(argument)
    return function(argument)


class BytePairs(tf.Module):
    """GPT-2's: from single bytes, the best-ranked pair is merged, again and again."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        from keras_nlp.tokenizers import BytePairTokenizer

        super().__init__()
        ids = {piece: index for index, piece in enumerate(vocabulary.pieces)}
        layer = BytePairTokenizer(ids, list(vocabulary.merges))
        self._letters, self._ids = layer.byte2unicode, layer.token_to_id_map
        self._ranks = layer.merge_ranks  # a SavedModel holds only the tables that it can reach
        self._prefix_space = vocabulary.prefix_space
        self._normalise = lambda texts: normalised(texts, vocabulary)
        self._merge = lambda letters: merge_byte_pairs(layer, letters)

    def __call__(self, texts: tf.Tensor) -> Located:
        texts = self._normalise(texts)
        added = tf.strings.regex_full_match(texts, "(?s)[^ ].*") & self._prefix_space
        words = self._words(tf.where(added, " " + texts, texts))
        words = words._replace(starts=words.starts - tf.cast(added, tf.int32)[:, None])
        distinct, which = tf.unique(words.values.values)
        pieces = tf.gather(
            self._merge(self._letters.lookup(tf.strings.bytes_split(distinct))), which
        )
        lengths = tf.strings.length(pieces.values, "UTF8_CHAR")  # a letter stands for a byte
        ends = tf.cumsum(lengths)
        ends -= tf.gather(ends - lengths, tf.gather(pieces.row_starts(), pieces.value_rowids()))
        return by_text(words, self._ids.lookup(pieces), ends - lengths, ends)

    @staticmethod
    def _words(texts: tf.Tensor) -> Located:
        words, starts, ends = tensorflow_text.regex_split_with_offsets(texts, _GPT_WORD, _GPT_WORD)
        # RE2 cannot look ahead. So here a run of white space gives up its last character if a
        # word follows that has not taken one.
        flat, owner = words.values, words.value_rowids()
        after = tf.strings.substr(tf.gather(texts, owner), ends.values, tf.ones_like(ends.values))
        cut = tf.strings.regex_full_match(flat, f"[{_SPACE}]+") & (after != " ") & (after != "")
        head = tf.where(cut, tf.strings.regex_replace(flat, r"(?s).\z", ""), flat)
        middle = tf.strings.length(head)
        halves = tf.stack([head, tf.strings.substr(flat, middle, tf.fill(tf.shape(middle), 4))], 1)
        begins = tf.cast(starts.values, tf.int32)[:, None] + middle[:, None] * [0, 1]
        kept = halves != ""
        rows = tf.repeat(owner, 2)[tf.reshape(kept, [-1])]
        values = (halves[kept], begins[kept], begins[kept] + tf.strings.length(halves[kept]))
        count = words.nrows()
        return Located(
            *(tf.RaggedTensor.from_value_rowids(v, rows, count, validate=False) for v in values)
        )

    @staticmethod
    def spelling(piece: str) -> bytes:
        return bytes(_BYTE_OF[letter] for letter in piece if letter in _BYTE_OF)


# A byte that prints as a letter stands for itself. The others follow from U+0100 on.
_VISIBLE = [byte for byte in range(256) if chr(byte).isprintable() and byte != 32]
_BYTE_OF = {chr(byte): byte for byte in _VISIBLE} | {
    chr(256 + index): byte for index, byte in enumerate(sorted({*range(256)} - {*_VISIBLE}))
}


class Unigram(tf.Module):
    """T5's and ALBERT's: the cut whose pieces are likeliest together."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        super().__init__()
        self._ops = sentencepiece_ops(vocabulary.sentencepiece_model)
        self._normalise = lambda words: normalised(words, vocabulary)

    def __call__(self, texts: tf.Tensor) -> Located:
        words = find(texts, f"[^{_SPACE}]+")
        raw = words.values.values
        spelled = self._normalise(raw)
        ids, starts, ends = self._ops.tokenize_with_offsets(spelled)
        # Offsets in a word whose length has changed would mislead, so its pieces span all of it.
        length = tf.gather(tf.strings.length(raw), ids.value_rowids())
        same = length == tf.gather(tf.strings.length(spelled), ids.value_rowids())
        starts, ends = tf.cast(starts.values, tf.int32), tf.cast(ends.values, tf.int32)
        return by_text(words, ids, tf.where(same, starts, 0), tf.where(same, ends, length))

    @staticmethod
    def spelling(piece: str) -> bytes:
        return piece.replace("▁", " ").encode()


class PretrainingPieces(tf.Module):
    """`pretrain`'s: SentencePiece's merges on the text as it is, and bytes for what they lack."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        super().__init__()
        self._ops = sentencepiece_ops(vocabulary.sentencepiece_model)

    def __call__(self, texts: tf.Tensor) -> Located:
        ids, starts, ends = self._ops.tokenize_with_offsets(texts)
        starts, ends = tf.cast(starts, tf.int32), tf.cast(ends, tf.int32)
        return Located(ids, starts, tf.maximum(ends, starts + 1))  # a leading byte has no extent

    @staticmethod
    def spelling(piece: str) -> bytes:
        return bytes.fromhex(piece[3:5]) if BYTE_PIECE.match(piece) else Unigram.spelling(piece)


# Tokens that were added to a published tokeniser. They are found before the rest is cut.


class WithAddedTokens(tf.Module):
    """Wraps one of the classes in `pieces`."""

    def __init__(self, cut: Any, vocabulary: Vocabulary) -> None:
        super().__init__()
        self._cut, self.spelling = cut, cut.spelling
        tokens = sorted(vocabulary.added, key=lambda token: -len(token["content"]))
        self._pattern = "|".join(_pattern_of(token, vocabulary) for token in tokens)
        self._key = lambda texts: tf.strings.strip(normalised(texts, vocabulary))
        contents, ids = ([token[name] for token in tokens] for name in ("content", "id"))
        keys = self._key(tf.constant(contents)).numpy().tolist()
        table = dict(zip([*keys, *map(str.encode, contents)], ids + ids, strict=True))
        rows = tf.lookup.KeyValueTensorInitializer([*table], [*table.values()], tf.string, tf.int32)
        self._ids = tf.lookup.StaticHashTable(rows, default_value=-1)

    def __call__(self, texts: tf.Tensor) -> Located:
        found = tensorflow_text.regex_split_with_offsets(texts, self._pattern, self._pattern)
        parts = Located(found[0], tf.cast(found[1], tf.int32), tf.cast(found[2], tf.int32))
        flat = parts.values.values
        ids = self._ids.lookup(flat)
        ids = tf.where(ids >= 0, ids, self._ids.lookup(self._key(flat)))
        is_added = tf.strings.regex_full_match(flat, self._pattern) & (ids >= 0)
        own = (ids, tf.zeros_like(ids), tf.strings.length(flat))
        joined = [
            tf.concat([rest, tf.ragged.boolean_mask(one[:, None], is_added[:, None])], 1)
            for rest, one in zip(self._cut(tf.where(is_added, "", flat)), own, strict=True)
        ]
        return by_text(parts, joined[0], joined[1].values, joined[2].values)


def _pattern_of(token: Mapping[str, Any], vocabulary: Vocabulary) -> str:
    """For RE2. A `normalized` token is found whatever case or accents the model ignores."""
    is_loose = token.get("normalized", True)
    if is_loose and vocabulary.strip_accents:
        letters = _bare(token["content"])
        pattern = "".join(rf"[\x{{{ord(c):x}}}{_accented()[c]}]\p{{Mn}}*" for c in letters)
    else:
        pattern = "".join(rf"\x{{{ord(c):x}}}" for c in token["content"])
    before, after = (r"\s*" if token.get(side) else "" for side in ("lstrip", "rstrip"))
    flags = "i" if is_loose and vocabulary.lower_case else ""
    return f"{before}(?{flags}:{pattern}){after}"


def _bare(text: str) -> str:
    return "".join(c for c in unicodedata.normalize("NFD", text) if unicodedata.category(c) != "Mn")


@cache
def _accented() -> defaultdict[str, str]:
    """The letters that are each letter with accents."""
    forms = defaultdict[str, str](str)
    for letter in map(chr, range(0xC0, 0x3100)):
        forms[_bare(letter)] += letter
    return forms
