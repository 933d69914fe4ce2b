"""Numbers in words: how a language spells them, by CLDR's rules, and how to read them back."""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import regex
from babel.numbers import format_compact_decimal
from unicode_rbnf import FormatPurpose, RbnfEngine
from unicode_rbnf.engine import NoRuleForNumberError

from tf_transformer.translation.languages import is_unspaced, locale_of

_MOST_SPELLINGS = 3
_CHINESE = dict(zip("零一二三四五六七八九两〇", [*range(10), 2, 0], strict=True))
_CHINESE_SCALES = {"十": 1, "百": 2, "千": 3, "万": 4, "亿": 8}
CHINESE_NUMERAL = f"[{''.join([*_CHINESE, *_CHINESE_SCALES])}]"
_NUMERAL_OR_DIGITS = (
    rf"(?<![\d.]|{CHINESE_NUMERAL})([一二两三四五六七八九十]{{1,2}}|\d\d?(?:\.\d)?)"
)
_DISCOUNT = regex.compile(rf"打?{_NUMERAL_OR_DIGITS}折(?![叠断磨腾射])")
_TENTHS = regex.compile(rf"{_NUMERAL_OR_DIGITS}成(半)?(?![员功为立本绩长果年不群])")
_HALF_PAST = regex.compile(rf"{_NUMERAL_OR_DIGITS}(?=点半)")
# With these around it, a number in words is vague, a fraction or a month, and is left to the model.
_NOT_AFTER = regex.compile(r"(?ri)(?:half (?:an? )?|point |[几数点]|[^百]分之|\d ?)$")
_NOT_BEFORE = regex.compile(
    rf"(?i)[多几余来月]|分之|点{CHINESE_NUMERAL}| point| and a half"
    r"|-\pL*(?:th|first|second|third)\b"
)


class Spelled(NamedTuple):
    """A number in words, at its place in a text."""

    start: int
    end: int
    value: int


@cache
def spellings(number: int, language: str | None, ordinal: bool = False) -> tuple[str, ...]:
    """A whole number in words."""
    if (speller := _speller(language)) is None:
        return ()
    try:
        spelled = speller.format_number(number, FormatPurpose.ORDINAL if ordinal else None)
    except (ValueError, NoRuleForNumberError):  # the language's rules have gaps
        return ()
    texts = (text.lower().replace("\xad", "") for text in spelled.text_by_ruleset.values())
    if is_unspaced(language):  # CLDR also has the forms for cheques and for days of the month
        texts = (text for text in texts if regex.fullmatch(f"{CHINESE_NUMERAL}+", text))
    # Finnish has dozens of forms, which would make patterns huge. The plainest are the shortest.
    return tuple(sorted(dict.fromkeys(texts), key=len)[:_MOST_SPELLINGS])


@cache
def small_numbers(language: str | None) -> dict[str, int]:
    """The values of the words for 0 to 99."""
    table = {word: number for number in range(100) for word in spellings(number, language)}
    table |= {word.replace("-et-", " et "): number for word, number in table.items()}
    return table | {word.removesuffix("s"): 80 for word in table if word == "quatre-vingts"}


@cache
def scale_words(language: str | None) -> dict[str, int]:
    """The words that multiply a number, such as million and 万, with their powers of ten."""
    if (locale := locale_of(language)) is None:
        return {}
    table = dict(_CHINESE_SCALES) if is_unspaced(language) else {}
    for text in spellings(100, language) + spellings(200, language):
        word = text.split()[-1]
        table |= {} if is_unspaced(language) or " " not in text else {word: 2}
    table |= {word: 2 for word in spellings(100, language) if word.isascii() and word.isalpha()}
    for power in (3, 4, 6, 8, 9, 12):
        for factor in (1, 2, 5):
            text = format_compact_decimal(factor * 10**power, format_type="long", locale=locale)
            if found := regex.fullmatch(rf"(?:{factor}\s?)?(\D+)", text):
                table[found[1].lower()] = power
    return table


def numbers_in_words(text: str, language: str | None, strict: bool = True) -> Iterator[Spelled]:
    """The numbers that a text spells out. If not `strict`, "hundred" alone is one too.

    >>> [each.value for each in numbers_in_words("two hundred and five of a million", "en")]
    [205, 1000000]
    >>> [each.value for each in numbers_in_words("一万五和两千零三", "zh")]
    [15000, 2003]
    """
    word, run = _patterns(language)
    for found in run.finditer(text):
        if strict and _NOT_AFTER.search(text, endpos=found.start(), pos=max(0, found.start() - 9)):
            continue
        if strict and _NOT_BEFORE.match(text, found.end()):
            continue
        whole = _value(word.findall(found[0].lower()), language, strict)
        if whole is not None:
            yield Spelled(found.start(), found.end(), whole)
        elif (middle := found[0].lower().find(" and ")) > 0:  # two hundred and three hundred
            for start, end in (0, middle), (middle + 5, len(found[0])):
                if value := _value(word.findall(found[0][start:end].lower()), language, strict):
                    yield Spelled(found.start() + start, found.start() + end, value)


def with_chinese_idioms_in_digits(text: str) -> str:
    """Rewrites what a model would take at face value: 八折 is 20% off, and 三成 is 30%.

    >>> with_chinese_idioms_in_digits("打八五折，涨了3成，九点半见")
    '有15%的折扣，涨了30%，9点半见'
    """

    def digits(number: str) -> str:
        value = _value(list(number), "zh", True) if "十" in number else None
        return str(value or "".join(str(_CHINESE.get(each, each)) for each in number))

    def discount(found: regex.Match[str]) -> str:
        paid = digits(found[1]).replace(".", "").ljust(2, "0")
        return (
            f"有{100 - int(paid)}%的折扣"
            if len(paid) == 2 and digits(found[1]) != "10"
            else found[0]
        )

    def tenths(found: regex.Match[str]) -> str:
        if "十" in found[1] or (len(found[1]) == 2 and not found[1].isdecimal()):  # 七八成 is vague
            return found[0]
        return f"{10 * float(digits(found[1])) + (5 if found[2] else 0):g}%"

    text = _TENTHS.sub(tenths, _DISCOUNT.sub(discount, text))
    return _HALF_PAST.sub(lambda found: digits(found[1]), text)


def _value(words: list[str], language: str | None, strict: bool) -> int | None:
    """None unless the words make one number, as "nineteen eighty" and 三四 do not."""
    scales, small = scale_words(language), _digits_of(language)
    if strict and words[0] in scales and words[0] not in ("十", "mille"):
        return None
    terms: list[tuple[int, int]] = []  # each value with its place: what follows must be smaller
    for word in words:
        if word in scales:
            place, factor = 10 ** scales[word], 0
            while terms and terms[-1][1] < place:
                factor += terms.pop()[0]
            term = max(factor, 1) * place, place
        elif small[word] or len(words) == 1:
            term = small[word], 1
        else:
            continue  # the zero of 两千零三
        if terms and term[0] >= terms[-1][1]:
            return None
        terms.append(term)
    if is_unspaced(language) and len(words) > 2 and words[-2] in scales and words[-1] in small:
        terms[-1] = terms[-1][0] * 10 ** (scales[words[-2]] - 1), 1  # 一万五 is 15,000
    return sum(value for value, _ in terms) if terms else None


@cache
def _digits_of(language: str | None) -> dict[str, int]:
    if is_unspaced(language):
        return _CHINESE
    return small_numbers(language) | ({"a": 1} if language == "en" else {})


@cache
def _patterns(language: str | None) -> tuple[regex.Pattern[str], regex.Pattern[str]]:
    """For one word of a number, and for a run of them."""
    if is_unspaced(language):
        return regex.compile(CHINESE_NUMERAL), regex.compile(f"{CHINESE_NUMERAL}{{1,30}}")
    small, scales = list(small_numbers(language)) or ["\0"], list(scale_words(language)) or ["\0"]
    word = r"\b(?:\L<small>|\L<scales>|a(?= \L<scales>\b))\b"
    if language != "en":
        word = r"\b(?:\L<small>|\L<scales>)\b"
    run = rf"(?i){word}(?:(?:[ -]|(?<=\L<scales>) and ){word}){{0,20}}"
    first, second = (regex.compile(each, small=small, scales=scales) for each in (word, run))
    return first, second


@cache
def _speller(language: str | None) -> RbnfEngine | None:
    known = language in RbnfEngine.get_supported_languages()
    return RbnfEngine.for_language(str(language)) if known else None
