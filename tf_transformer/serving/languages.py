"""Language codes as LibreTranslate's clients write them, and language detection."""

from collections.abc import Mapping

import langcodes

from tf_transformer.data.language_detection import language_odds
from tf_transformer.data.languages import in_script, is_traditional, primary_code
from tf_transformer.errors import printable

SIMPLIFIED, TRADITIONAL = CHINESE = ("zh-Hans", "zh-Hant")
_OLD_CODES = {"zt": "zh", "pb": "pt"}  # LibreTranslate's own
_CHARACTERS_TO_JUDGE = 2000
_SURE = 0.9


def code_of(label: str | None) -> str | None:
    """A language's code without its region, or None. Only Chinese keeps its script.

    >>> [code_of(label) for label in ("en-GB", "zh", "zh_TW", "zt", "zh-Hans-HK", "source")]
    ['en', 'zh-Hans', 'zh-Hant', 'zh-Hant', 'zh-Hans', None]
    """
    label = printable((label or "")[:40])
    if (code := _OLD_CODES.get(label) or primary_code(label)) != "zh":
        return code
    return TRADITIONAL if label == "zt" or is_traditional(label) else SIMPLIFIED


def name_of(code: str) -> str:
    """A language's name in English."""
    return langcodes.get(code).display_name()


def detect(text: str, prior: Mapping[str, float]) -> tuple[str, float]:
    """A text's language and its probability.

    A few words fit many languages, so it is one of those in `prior` unless it surely is not.
    """
    sample = text[:_CHARACTERS_TO_JUDGE]
    odds = language_odds(sample)
    odds[SIMPLIFIED] = odds.pop("zh")
    likely = {code: (odds[code] + 1e-9) * prior[code] for code in prior if code in odds}
    if max(odds.values()) > _SURE or not likely:
        likely = odds
    best = max(likely, key=likely.__getitem__)
    has_traditional = best == SIMPLIFIED and in_script(sample, SIMPLIFIED) != sample
    return TRADITIONAL if has_traditional else best, likely[best] / sum(likely.values())
