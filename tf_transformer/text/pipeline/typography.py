"""Normalisation: of several ways to type one text, the way that the model has seen."""

import unicodedata
from functools import cache, cached_property, lru_cache

import numpy as np
import opencc
import regex

from tf_transformer.text.pipeline.model import Lexicon

_APOSTROPHES, _QUOTES, _HYPHENS = "‘’‚‛′ʼ´＇", "“”„‟″＂", "‐‑‒"
_JOINERS = "\u200c\u200d"  # invisible, but part of the spelling in Persian and Indic scripts
_SPACES = regex.compile("  +")
FULL_WIDTH = dict(zip(",.!?;:", "，。！？；：", strict=True))


class Typography:
    """Normalises source text for one model. A SavedModel applies the same table and rules.

    The steps are `rules`, `table`, NFC, one space for several, and Simplified characters.

    Attributes:
        rules: Patterns and their replacements. RE2 takes them too.
        table: Each character's replacement, by code point.
    """

    def __init__(self, lexicon: Lexicon) -> None:
        self._lexicon = lexicon
        may_be_chinese = lexicon.language in ("zh", None)
        is_unspaced = may_be_chinese or lexicon.language == "ja"
        apostrophe = "’" if lexicon.prefers("’", "'") else "'"
        table = _compatibility_forms() | dict.fromkeys(_HYPHENS, "-")
        table |= dict.fromkeys(_APOSTROPHES + "'", apostrophe) | {"…": "..."}
        table |= {wide: narrow for narrow, wide in FULL_WIDTH.items()}
        if lexicon.knows('"'):
            foreign = [quote for quote in "«»「」『』" if not lexicon.knows(quote)]
            table |= dict.fromkeys([*_QUOTES, *foreign], '"')
        native = _JOINERS + "，。！？；：（）…" * is_unspaced
        for character in filter(lexicon.knows, native):
            del table[character]
        self.table = {ord(old): new for old, new in table.items() if old != new}
        self.rules = [(r"(\p{Nd})：(\p{Nd})", r"\1:\2")]
        if "«" in table:
            self.rules += [("«[ \xa0\u202f]", "«"), ("[ \xa0\u202f]»", "»")]
        for narrow, wide in FULL_WIDTH.items():
            if wide in table:  # its space is built in
                self.rules.append((rf"{wide}(\p{{Latin}})", rf"{narrow} \1"))
            else:  # twice, since two matches cannot share a character
                self.rules += [(rf"(\p{{Han}}) ?\{narrow}( +|$|(\p{{Han}}))", rf"\1{wide}\3")] * 2
        self._rules = [(regex.compile(pattern), new) for pattern, new in self.rules]
        self._simplifies = may_be_chinese and lexicon.prefers("们", "們", by=5)

    def __call__(self, text: str) -> str:
        text = self._without_variants(text)
        # Only Traditional text is converted, since 著 and 乾 are also Simplified characters.
        if not text.isascii() and any(ord(character) in self.simplified for character in text):
            text = regex.sub(r"\p{Han}+", lambda run: _converter("tw2s").convert(run[0]), text)
        return text

    def by_character(self, text: str) -> str:
        """As a SavedModel does it, which has no dictionary of Traditional words."""
        text = self._without_variants(text)
        return text if text.isascii() else text.translate(self.simplified)

    def _without_variants(self, text: str) -> str:
        for pattern, replacement in self._rules:
            text = pattern.sub(replacement, text)
        return _SPACES.sub(" ", unicodedata.normalize("NFC", text.translate(self.table)))

    @cached_property
    def simplified(self) -> dict[int, str]:
        """Traditional characters' Simplified forms, if the model knows those better."""
        if not self._simplifies:
            return {}
        han = _characters(0x4E00, 0xA000)
        converted = _converter("t2s").convert(" ".join(han))[::2]
        pairs = zip(han, converted, strict=True)
        return {ord(old): new for old, new in pairs if self._lexicon.prefers(new, old)}


@lru_cache(maxsize=8)
def typography_of(lexicon: Lexicon) -> Typography:
    """A model's `Typography`, which is worked out once."""
    return Typography(lexicon)


def _characters(start: int, stop: int) -> str:
    """A range of code points. A `chr` for each would add 10 MB to the peak of `translate`."""
    return np.arange(start, stop, dtype="<u4").tobytes().decode("utf-32-le")


@cache
def _converter(name: str) -> opencc.OpenCC:
    return opencc.OpenCC(name)


@cache
def _compatibility_forms() -> dict[str, str]:
    """The part of NFKC that keeps meaning (not ² or ½), and nothing for what is invisible."""
    everything = _characters(0xA0, 0xD800) + _characters(0xF900, 0x1D800)
    wanted = r"[\p{dt=Wide}\p{dt=Narrow}\p{dt=Font}ﬀ-ﬆ]"
    table = {old: unicodedata.normalize("NFKC", old) for old in regex.findall(wanted, everything)}
    table |= dict.fromkeys(regex.findall(r"\p{Zs}", everything), " ")
    return table | dict.fromkeys(regex.findall(r"\p{Default_Ignorable_Code_Point}", everything), "")
