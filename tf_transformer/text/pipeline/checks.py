"""Signs that a translation is not whole."""

import regex

from tf_transformer.text.pipeline.layout import length
from tf_transformer.text.pipeline.model import Output

# A stretch four times in a row, a word three times, or a letter five times.
_LOOP = regex.compile(
    r"(?i)(?=.{0,3}\p{L})(.{2,60}?)\1{3}|\b(\p{L}+)(?:[ ,-]+\2\b){2}|(\p{L})\3{4}"
)

TRUNCATED, LOOPS, SHORT = "was cut at its length limit", "repeats itself", "is far too short"


def problem_with(source: str, output: Output) -> str | None:
    """What is wrong with a translation, in words that can follow "the translation"."""
    if output.truncated:
        return TRUNCATED
    if _LOOP.search(output.text) and not _LOOP.search(source):
        return LOOPS
    if 3 * length(output.text) + 10 < length(source):
        return SHORT
    return None


def warning(source: str, problem: str) -> str:
    """The line that tells the caller of a problem."""
    return f"the translation of {source[:60]!r} {problem}"
