"""Tokens that were added to a published tokeniser. They are found before the rest is cut."""

import unicodedata
from collections import defaultdict
from collections.abc import Mapping
from functools import cache
from typing import Any

import tensorflow as tf
import tensorflow_text

from tf_transformer.text.pieces import Spans, by_text, normalised
from tf_transformer.text.vocabulary import Vocabulary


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

    def __call__(self, texts: tf.Tensor) -> Spans:
        found = tensorflow_text.regex_split_with_offsets(texts, self._pattern, self._pattern)
        parts = Spans(found[0], tf.cast(found[1], tf.int32), tf.cast(found[2], tf.int32))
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
