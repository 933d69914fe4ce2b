"""Which language a text is in, by py3langid."""

from collections import Counter
from functools import cache

from py3langid.langid import MODEL_FILE, LanguageIdentifier

_VARIETIES = {"yue": "zh", "wuu": "zh", "nb": "no", "nn": "no"}
_CHARACTERS_TO_JUDGE = 2000
_STRETCHES, _LEAST_BYTES, _MOST_CHARACTERS = 20, 100, 400
_SURE, _IMPOSSIBLE = 0.9, 1e-3


def language_odds(text: str) -> dict[str, float]:
    """The probability of each language that can be detected, from the start of a text."""
    odds: dict[str, float] = {}
    for label, probability in _identifier().rank(text[:_CHARACTERS_TO_JUDGE]):
        code = _VARIETIES.get(label, label)
        odds[code] = odds.get(code, 0) + probability
    del odds["zxx"]  # "no language", such as code, which any model would leave as it is
    return odds


def other_language(text: str, expected: str) -> str | None:
    """The language of a text, if that is clearly not the expected one in any part of it."""
    words = " ".join(word for word in text.split() if any(map(str.isalpha, word)))
    if len(words.encode()) < _LEAST_BYTES:
        return None
    count = min(_STRETCHES, -(-len(words) // _MOST_CHARACTERS))
    found: Counter[str] = Counter()
    for number in range(count):
        start, end = (len(words) * n // count for n in (number, number + 1))
        odds = language_odds(words[start:end][:_MOST_CHARACTERS])
        if odds.get(_VARIETIES.get(expected, expected), 1) > _IMPOSSIBLE:
            return None
        found.update(code for code, probability in odds.items() if probability > _SURE)
    return next((code for code, votes in found.items() if 2 * votes > count), None)


@cache
def _identifier() -> LanguageIdentifier:
    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
