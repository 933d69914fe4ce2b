"""Terms whose translation the user has fixed."""

from collections import defaultdict
from collections.abc import Callable, Mapping

import regex

from tf_transformer.errors import InputError
from tf_transformer.text.pipeline.marks import Kind, Span, Spans
from tf_transformer.text.sentences import SPACED_LETTER, whole_word

_WORD = regex.compile(rf"{SPACED_LETTER}++|\S")


class Glossary:
    """Finds terms as whole words, the longest first. A term in lower case matches in any case."""

    def __init__(self, terms: Mapping[str, str], normalise: Callable[[str], str]) -> None:
        if not isinstance(terms, Mapping):
            raise InputError(f"a glossary is a dict of terms, not a {type(terms).__name__}")
        for pair in terms.items():
            if not all(
                isinstance(term, str) and len(term.strip().splitlines()) == 1 for term in pair
            ):
                raise InputError(f"a glossary's terms must each be one line of text, unlike {pair}")
        self._terms = {normalise(term).strip(): wanted.strip() for term, wanted in terms.items()}
        self._capitals = {term.upper(): wanted.upper() for term, wanted in self._terms.items()}
        # A pattern of all the terms would be slow, so each text gets one of those that it may have.
        self._by_first_word = defaultdict(list)
        for term in filter(None, self._terms):
            self._by_first_word[_WORD.findall(term.lower())[0]].append(term)

    def mark(self, text: str, spans: Spans) -> str:
        """Puts a mark for its translation in place of each term."""
        words = set(_WORD.findall(text.lower())) if self._terms else ()
        terms = [term for word in words for term in self._by_first_word.get(word, ())]
        if not terms:
            return text
        choices = [
            f"(?i:{regex.escape(term)})"
            if term.islower()
            else f"{regex.escape(term)}|{regex.escape(term.upper())}"
            for term in sorted(terms, key=len, reverse=True)
        ]

        def mark(found: regex.Match[str]) -> str:
            term = found[0]
            wanted = self._terms.get(term) or self._capitals.get(term)
            wanted = wanted or self._terms.get(term.lower())
            return spans.add(Kind.TERM, Span(wanted, written=term)) if wanted else term

        return regex.sub(whole_word("|".join(choices)), mark, text)
