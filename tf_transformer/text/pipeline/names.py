"""Names that a model has never seen, which are better copied than translated into noise."""

from functools import cache

import regex
from babel import Locale, localedata

from tf_transformer.text.pipeline.marks import WORD_LIKE, Kind, Span, Spans
from tf_transformer.text.pipeline.model import Lexicon
from tf_transformer.text.sentences import is_unspaced

_WORD = regex.compile(r"(?V1)(?P<latin>\p{Latin}++)|[\p{L}\p{M}--\p{Latin}]++")
_ENGLISH_VERB = regex.compile(r"['’]s | (?:and [A-Z]|(?:said|went|will|can|had|[a-z]+(?:s|ed))\b)")
_FIRST = regex.compile(rf"""(?r)(?:^|[.!?:] |")(?:(?!{WORD_LIKE})\W)*$""")
_LARGE_VOCABULARY = 20_000  # such a model has had the data to learn to spell names itself
# The most letters per token of a name, by how much its capital says.
_IF_SURE, _IF_LIKELY, _IF_UNSURE = 3.0, 2.5, 1.5


def mark_names(text: str, spans: Spans, lexicon: Lexicon) -> str:
    """Marks the words to copy: rare ones with a capital, and those of a script that is foreign."""
    is_chinese = is_unspaced(text) and lexicon.language in ("zh", "ja", None)

    def is_name(found: regex.Match[str]) -> bool:
        word = found[0]
        if not found["latin"]:
            return not is_chinese and not any(map(lexicon.knows, word.lower()))
        if len(word) < 2 or not (is_chinese or word[0].isupper()):
            return False
        if lexicon.size > _LARGE_VOCABULARY or lexicon.language == "de":  # nouns have capitals
            limit = _IF_UNSURE
        elif is_chinese or word.isupper() or not _FIRST.search(text, endpos=found.start()):
            limit = _IF_SURE
        elif _ENGLISH_VERB.match(text, found.end()):
            limit = _IF_LIKELY
        else:
            limit = _IF_UNSURE if len(word) > 3 else 0  # "Yes" and "Hi" have few letters to share
        is_rare = lexicon.letters_per_token(word) <= limit
        return is_rare and word not in translated_names(lexicon.language)

    def mark(found: regex.Match[str]) -> str:
        word = found[0]
        return spans.add(Kind.NAME, Span(word, written=word)) if is_name(found) else word

    return _WORD.sub(mark, text)


@cache
def translated_names(language: str | None) -> frozenset[str]:
    """CLDR's months, days, countries and languages, which have capitals and yet are translated."""
    if language is None or not localedata.exists(language):
        return frozenset()
    locale = Locale(language)
    calendar = (names["format"]["wide"] for names in (locale.months, locale.days))
    tables = (*calendar, locale.territories, locale.languages)
    return frozenset(name for table in tables for name in table.values())
