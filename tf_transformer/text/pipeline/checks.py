"""Signs that a translation is not whole."""

import re

from tf_transformer.text.pipeline.layout import length
from tf_transformer.text.pipeline.model import Output

# A stretch four times in a row, a word three times, or a letter five times.
_LETTER = r"[^\W\d_]"
_LOOP = re.compile(
    rf"(?=.{{0,3}}{_LETTER})(..{{1,59}}?)\1\1\1"
    rf"|\b({_LETTER}+)(?:[ ,-]+\2\b){{2}}|({_LETTER})\3{{4}}"
)

TRUNCATED, LOOPS, SHORT = "was cut at its length limit", "repeats itself", "is far too short"


def problem_with(source: str, output: Output) -> str | None:
    """What is wrong with a translation, in words that can follow "the translation"."""
    if output.truncated:
        return TRUNCATED
    if _LOOP.search(output.text.lower()) and not _LOOP.search(source.lower()):
        return LOOPS
    if 3 * length(output.text) + 10 < length(source):
        return SHORT
    return None


def warning(source: str, problem: str) -> str:
    """The line that tells the caller of a problem."""
    return f"the translation of {source[:60]!r} {problem}"
