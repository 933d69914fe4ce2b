"""Numbers: marking them in a source, and knowing them again in a translation."""

from decimal import Decimal
from functools import cache, lru_cache

import regex
from unicode_rbnf import RbnfEngine

from tf_transformer.text.pipeline.marks import NUMBER, WORD_LIKE, Kind, Span, Spans
from tf_transformer.text.sentences import is_unspaced, whole_word

# Symbols of units that are not also words. Micro and ohm each have two code points.
_SYMBOL = (
    r"(?:[\u00b5\u03bc][A-Za-z]{1,3}|[kmM]?[\u03a9\u2126]|[kcmn]?m[²³]?|(?:k|mc?)?g|[mcd][lL]|[mn]s"
    r"|m?mol|kcal|[kKMGT]i?B|[kMG]?Hz|px)"
)
_UNIT = rf"{_SYMBOL}(?:/(?:{_SYMBOL}|[hslL]))?(?![\p{{Latin}}'’])"
# A date, a time or a version is one number. Its sign, currency or unit stays with it.
_NUMBER = regex.compile(
    r"(?P<before>(?:(?<![\p{Latin}\d])[-−+±#])?\p{Sc}?)"
    r"(?P<digits>\d{1,3}(?: \d{3})++(?!\d)|\d++(?:[.,:/–-]\d++)*+)"
    r"(?:(?P<scale>[十百千]?[万亿])|(?P<after> ?(?:[%‰]|°[CF]?|\p{Sc}(?!\d)|" + _UNIT + ")))?"
)
_DECIMAL = regex.compile(r"\d{1,9}(?:,\d{3}){0,3}(?:\.\d{1,9})?")
_POWERS = {"十": 1, "百": 2, "千": 3, "万": 4, "亿": 8}
_LONGEST_TO_SHOW = 24


def mark_numbers(text: str, spans: Spans, target_language: str | None) -> str:
    """Puts a mark in place of each number that is written in digits."""

    def mark(found: regex.Match[str]) -> str:
        digits, scale = found["digits"], found["scale"] or ""
        output = found[0].removesuffix(scale)
        # Outside Chinese and Japanese, 3万 is written with other digits.
        if scale and target_language not in ("zh", "ja") and _DECIMAL.fullmatch(digits):
            value = Decimal(digits.replace(",", "")).scaleb(sum(_POWERS[each] for each in scale))
            digits = f"{value:f}"
            output, scale = found["before"] + digits, ""
        written = digits if len(digits) <= _LONGEST_TO_SHOW else ""
        return spans.add(Kind.NUMBER, Span(output, written)) + scale

    return _NUMBER.sub(mark, text)


@lru_cache(maxsize=1000)
def in_digits(number: str) -> str:
    """A pattern for a number with any language's separators: 9:45 may have become 9 h 45."""
    groups = r"\s?[.,:/h–-]?\s?".join(regex.findall(r"\d+", number))
    if number.isdecimal():
        groups = regex.sub(r"(?<=\d)(?=(?:\d{3})+$)", "[., ]?", number)
    return rf"(?<!\d[.,:]?|(?<!\w)[-−]){groups}(?![.,:]?\d)"


@lru_cache(maxsize=1000)
def in_words(number: str, language: str | None) -> str:
    """A pattern for a number that is spelled out, and is not part of a longer one."""
    spellings = spellings_of(number, language)
    if not spellings:
        return "(?!)"
    other = _number_words(language)
    spelled = "|".join(map(regex.escape, spellings))
    return rf"(?i:(?<!{other}[ -]?){whole_word(spelled)}(?![ -]?{other}))"


def may_gain_digits(source: str, language: str | None) -> bool:
    """Whether digits in a translation go unchecked, since "half past two" may well become 2:30."""
    if regex.search(NUMBER, source):
        return False
    if _speller(language) is None or not regex.search(WORD_LIKE, source):
        return True
    return bool(regex.search(_number_words(language), source.lower()))


def without_invented_numbers(output: str, source: str, source_language: str | None) -> str:
    """A translation less its digits, but for those that the source has in words."""

    def keep(found: regex.Match[str]) -> str:
        is_month = output.startswith(("月", "월"), found.end())
        spellings = spellings_of(found["digits"].replace(",", ""), source_language)
        spelled = whole_word("|".join(map(regex.escape, spellings)) or "(?!)")
        return found[0] if is_month or regex.search(spelled, source.lower()) else ""

    return regex.sub(r" ?(?P<digits>\d++(?:[.,:]\d++)*+)", keep, output)


@cache
def _speller(language: str | None) -> RbnfEngine | None:
    known = language in RbnfEngine.get_supported_languages()
    return RbnfEngine.for_language(str(language)) if known else None


@lru_cache(maxsize=10_000)
def spellings_of(number: str, language: str | None) -> tuple[str, ...]:
    """A whole number in words, by CLDR's rules."""
    speller = _speller(language)
    if speller is None or not regex.fullmatch("[0-9]{1,9}", number):
        return ()
    spelled = speller.format_number(int(number))
    return tuple(dict.fromkeys(text.lower() for text in spelled.text_by_ruleset.values()))


@cache
def _number_words(language: str | None) -> str:
    """A pattern for the words of which numbers are built. One is often just an article."""
    numbers = [*range(2, 20), *range(20, 101, 10), 10**3, 10**4, 10**6]
    texts = " ".join(text for number in numbers for text in spellings_of(str(number), language))
    if is_unspaced(texts):
        return f"[{texts.replace(' ', '')}]"
    words = set(regex.findall(r"\w+", texts)) - set(spellings_of("1", language))
    return whole_word(f"(?:{'|'.join(sorted(words))})s?")
