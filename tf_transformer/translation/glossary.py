"""Terms whose translation the user has fixed."""

import os
import re
import warnings
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

import regex

from tf_transformer.errors import InputError
from tf_transformer.translation.languages import UNSPACED
from tf_transformer.translation.lexicon import Lexicon
from tf_transformer.translation.marks import Marks
from tf_transformer.translation.spans import Kind

SPACED_LETTER = rf"[^\W_{UNSPACED}]"  # or digit, of a script that has spaces between words
_WORD = regex.compile(rf"{SPACED_LETTER}++|\S")


def whole_word(pattern: str) -> str:
    """A pattern that does not match inside a word. Each Chinese character counts as a word."""
    edge = rf"(?:(?<!{SPACED_LETTER})|(?!{SPACED_LETTER}))"
    return f"{edge}(?:{pattern}){edge}"


class Glossary:
    """Finds terms as whole words, the longest first. A term in lower case matches in any case."""

    def __init__(self, terms: Mapping[str, str], lexicon: Lexicon) -> None:
        if not isinstance(terms, Mapping):
            raise InputError(f"a glossary is a dict of terms, not a {type(terms).__name__}")
        for pair in terms.items():
            if not all(
                isinstance(term, str) and len(term.strip().splitlines()) == 1 for term in pair
            ):
                raise InputError(f"a glossary's terms must each be one line of text, unlike {pair}")
        # Character for character, so that a match has the same place in the text as it was typed.
        forms = lexicon.replacements.items() if terms else ()
        self._forms = {old: new for old, new in forms if len(new) == 1}
        self._terms = {
            old.translate(self._forms).strip(): new.strip() for old, new in terms.items()
        }
        self._capitals = {term.upper(): wanted.upper() for term, wanted in self._terms.items()}
        # A pattern of all the terms would be slow, so each text gets one of those that it may have.
        self._by_first_word = defaultdict(list)
        for term in filter(None, self._terms):
            self._by_first_word[_WORD.findall(term.lower())[0]].append(term)

    def mark(self, text: str, marks: Marks) -> str:
        """Puts a mark for its translation in place of each term."""
        usual = text.translate(self._forms)
        words = set(_WORD.findall(usual.lower())) if self._terms else ()
        terms = [term for word in words for term in self._by_first_word.get(word, ())]
        if not terms:
            return text
        choices = [
            f"(?i:{regex.escape(term)})"
            if term.islower()
            else f"{regex.escape(term)}|{regex.escape(term.upper())}"
            for term in sorted(terms, key=len, reverse=True)
        ]
        parts, end = [], 0
        for found in regex.finditer(whole_word("|".join(choices)), usual):
            term = found[0]
            wanted = self._terms.get(term) or self._capitals.get(term)
            if wanted := wanted or self._terms.get(term.lower()):
                mark = marks.add(Kind.TERM, wanted)
                marks.terms[mark] = text[found.start() : found.end()]
                parts += [text[end : found.start()], mark]
                end = found.end()
        return "".join(parts) + text[end:]


def read_glossary(path: str | os.PathLike[str], source: str, target: str) -> dict[str, str]:
    """Each term's first translation, from a file in any format of a corpus."""
    from tf_transformer.data.parallel.corpus import read_corpus

    try:
        corpus = read_corpus(Path(path), source, target)
    except InputError as error:  # whose advice may be a flag that only a corpus has
        cause, flags = re.subn(r"[:.][^:.]*?--[a-z].*", "", str(error))
        advice = f": save it in UTF-8, with {source} and {target} above two columns of terms"
        raise InputError(cause + advice if flags else cause) from None
    terms: dict[str, str] = {}
    skipped = corpus.skipped.copy()
    del skipped["empty line"]
    for pair in corpus.pairs:
        term, translation = (" ".join(side.split()) for side in pair)
        if terms.setdefault(term, translation) != translation:
            skipped["a second translation of a term"] += 1
    for line in (*corpus.notes, *(f"skipped {n:,} ({why})" for why, n in skipped.items())):
        warnings.warn(f"in the glossary: {line}", stacklevel=2)
    return terms
