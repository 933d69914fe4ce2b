"""What a vocabulary shows of a model's knowledge, and the form of a text that the model knows."""

import re
import unicodedata
from collections.abc import Iterable
from functools import cache, cached_property
from itertools import filterfalse
from typing import Any

import numpy as np
import regex

from tf_transformer.data.languages import converter, primary_code
from tf_transformer.translation.arrays import Array, Arrays, Rule
from tf_transformer.translation.languages import is_unspaced, locale_of

_SPECIAL_PIECE = re.compile(r"<.+>|\[.+\]")  # such as <0x41>, </s> and [UNK]
_APOSTROPHES, _QUOTES, _HYPHENS = "‘’‚‛′ʼ´＇", "“”„‟″＂", "‐‑‒"
_JOINERS = "\u200c\u200d"  # invisible, but part of the spelling in Persian and Indic scripts
FULL_WIDTH = dict(zip(",.!?;:", "，。！？；：", strict=True))


class Lexicon:
    """Which characters and words a model has seen in one language.

    Args:
        language: A two-letter code, or None if it is unknown.
        pieces: The vocabulary, in the order of its ids.
    """

    def __init__(self, language: str | None, pieces: Iterable[str]) -> None:
        self.language = language
        self._pieces = pieces = [*filterfalse(_SPECIAL_PIECE.fullmatch, pieces)]
        self.characters = frozenset("".join(pieces))
        self.size = len(pieces)
        self.has_letters = any(character.isalpha() for character in self.characters)
        self.has_capitals = any(character.isupper() for character in self.characters)

    @cached_property
    def _rank(self) -> dict[str, int]:
        characters = [piece for piece in self._pieces if len(piece) == 1]
        subwords = [piece for piece in self._pieces if len(piece) > 1]
        return {p: rank for sort in (characters, subwords) for rank, p in enumerate(sort, 1)}

    def knows(self, character: str) -> bool:
        """Whether the character was frequent enough in training to enter the vocabulary."""
        return character in self.characters

    def prefers(self, piece: str, other: str, by: float = 1) -> bool:
        """Whether one character or subword was `by` times as frequent in training as another.

        SentencePiece lists each sort by frequency, which is about inverse to rank (Zipf's law).
        """
        return by * self._rank.get(piece, np.inf) < self._rank.get(other, np.inf)

    @cached_property
    def proper_nouns(self) -> dict[str, str]:
        """CLDR's months, days, countries and languages that have a capital, by their lower case."""
        names = ["I"] if self.language in ("en", None) and self.has_capitals else []
        if locale := locale_of(self.language):
            calendar = (each["format"]["wide"] for each in (locale.months, locale.days))
            tables = (*calendar, locale.territories, locale.languages)
            names += [name for table in tables for name in table.values() if name.istitle()]
            names = [name for name in names if f"▁{name.lower()}" not in self._rank or name == "I"]
        return {name.lower(): name for name in names}

    @cached_property
    def translated_names(self) -> dict[str, str]:
        """The words of CLDR's names, as Korea is of South Korea. They are never just copied."""
        words = [word for name in self.proper_nouns.values() for word in name.split()]
        return {form: word for word in words for form in (word, f"{word}s")}

    @cached_property
    def usual_case(self) -> dict[str, str]:
        """The words that are far commoner with a capital, by their lower case."""
        words = (piece for piece in self._rank if piece[0] == "▁" and piece[1:2].isupper())
        usual = (word[1:] for word in words if self.prefers(word, word.lower(), by=5))
        return {word.lower(): word for word in usual if len(word) > 1} | self.proper_nouns

    def normalize(self, ops: Arrays, texts: Array) -> Array:
        """Of several ways to type a text, the way that the model has seen."""
        texts = ops.normalize(ops.replace(texts, *self._rules), self.replacements)
        return ops.replace(texts, ("  +", " "))

    @cached_property
    def replacements(self) -> dict[int, str]:
        """Each character's usual form, by code point."""
        apostrophe = "’" if self.prefers("’", "'") else "'"
        table = _compatibility_forms() | dict.fromkeys(_HYPHENS, "-")
        table |= dict.fromkeys(_APOSTROPHES + "'", apostrophe) | {"…": "..."}
        table |= {wide: narrow for narrow, wide in FULL_WIDTH.items()}
        if self.knows('"'):
            foreign = [quote for quote in "«»「」『』" if not self.knows(quote)]
            table |= dict.fromkeys([*_QUOTES, *foreign], '"')
        native = _JOINERS
        if is_unspaced(self.language) or self.language is None:
            native += "，。！？；：（）…"
        for character in filter(self.knows, native):
            del table[character]
        return {ord(old): new for old, new in table.items() if old != new} | self.simplified

    @cached_property
    def simplified(self) -> dict[int, str]:
        """The Simplified forms of Traditional characters, if the model knows those better."""
        if self.language not in ("zh", None) or not self.prefers("们", "們", by=5):
            return {}
        han = _characters(0x4E00, 0xA000)
        pairs = zip(han, converter("t2s").convert(" ".join(han))[::2], strict=True)
        return {ord(old): new for old, new in pairs if old != new and self.prefers(new, old)}

    @cached_property
    def _rules(self) -> list[Rule]:
        """For the punctuation whose form depends on its neighbours."""
        rules = [(r"(\p{Nd})：(\p{Nd})", r"\1:\2")]
        if ord("«") in self.replacements:
            rules += [("(«)[ \xa0\u202f]|[ \xa0\u202f](»)", r"\1\2")]
        unknown = "".join(wide for wide in FULL_WIDTH.values() if ord(wide) in self.replacements)
        if unknown:  # a full-width mark has its space built in
            rules.append((rf"([{unknown}])(\p{{Latin}})", r"\1 \2"))
        for narrow, wide in FULL_WIDTH.items():
            if wide not in unknown:  # twice, since two matches cannot share a character
                rules += [(rf"(\p{{Han}}) ?\{narrow}(?: +|$|(\p{{Han}}))", rf"\1{wide}\2")] * 2
        return rules

    def lookaround_rules(self) -> list[Rule]:
        """The same rules for the tokenizers library, whose replacements cannot name a group."""
        rules = [(r"(?<=\p{Nd})：(?=\p{Nd})", ":")]
        if ord("«") in self.replacements:
            rules.append(("(?<=«)[ \xa0\u202f]|[ \xa0\u202f](?=»)", ""))
        for narrow, wide in FULL_WIDTH.items():
            if ord(wide) in self.replacements:
                rules.append((rf"{wide}(?=\p{{Latin}})", f"{wide} "))
            else:
                rules.append((rf"(?<=\p{{Han}}) ?\{narrow}(?: +|$|(?=\p{{Han}}))", wide))
        return rules


def lexicon_of(tokenizer: Any, language: str | None) -> Lexicon:
    """What a tokeniser shows of its model's knowledge of a language, under any of its names."""
    return Lexicon(primary_code(language), tokenizer.pieces(range(tokenizer.vocab_size)))


def _characters(start: int, stop: int) -> str:
    """A range of code points. A `chr` for each would add 10 MB to the peak of `translate`."""
    return np.arange(start, stop, dtype="<u4").tobytes().decode("utf-32-le")


@cache
def _compatibility_forms() -> dict[str, str]:
    """The part of NFKC that keeps meaning (not ² or ½), and nothing for what is invisible."""
    everything = _characters(0xA0, 0xD800) + _characters(0xF900, 0x1D800)
    wanted = r"[\p{dt=Wide}\p{dt=Narrow}\p{dt=Font}ﬀ-ﬆ]"
    table = {old: unicodedata.normalize("NFKC", old) for old in regex.findall(wanted, everything)}
    table |= dict.fromkeys(regex.findall(r"\p{Zs}", everything), " ")
    return table | dict.fromkeys(regex.findall(r"\p{Default_Ignorable_Code_Point}", everything), "")
