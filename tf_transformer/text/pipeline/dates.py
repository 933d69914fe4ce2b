"""Dates that are more than digits, by CLDR's names and patterns."""

from datetime import date
from functools import cache

import regex
from babel import Locale, dates, localedata

from tf_transformer.text.pipeline.marks import Kind, Span, Spans

_CHINESE_DATE = regex.compile(
    r"(?<![\d.])(?:(?P<y>[12]\d{3}) ?年 ?)?(?P<MMMM>\d\d?) ?月份?(?: ?(?P<d>\d\d?) ?[日号號])?"
)
_LEAP_YEAR = 2000


def mark_chinese_dates(text: str, spans: Spans, target_language: str | None) -> str:
    """Marks 1992年8月 as "August 1992", since a copy of its digits would not be a date."""
    if "月" not in text or target_language in ("zh", "ja") or not _is_known(target_language):
        return text

    def mark(found: regex.Match[str]) -> str:
        try:
            day = date(int(found["y"] or _LEAP_YEAR), int(found["MMMM"]), int(found["d"] or 1))
        except ValueError:
            return found[0]
        fields = "".join(name for name, value in found.groupdict().items() if value)
        if fields == "yMMMMd":
            output = dates.format_date(day, "long", target_language)
        else:
            skeletons = Locale(str(target_language)).datetime_skeletons
            pattern = skeletons.get(
                fields, {"yMMMM": "LLLL y", "MMMMd": "d MMMM"}.get(fields, "LLLL")
            )
            output = dates.format_date(day, pattern, target_language)
        return spans.add(Kind.NUMBER, Span(output, written=found[0]))

    return _CHINESE_DATE.sub(mark, text)


@cache
def weekdays(language: str | None) -> list[str]:
    """The days of the week, from Monday."""
    if not _is_known(language):
        return []
    return [name for _, name in sorted(dates.get_day_names("wide", locale=language).items())]


def _is_known(language: str | None) -> bool:
    return language is not None and localedata.exists(language)
