"""Reads XLIFF 1.2 (a pair for each trans-unit) and 2.0 (a pair for each segment)."""

import re
from collections.abc import Iterator
from functools import cache
from typing import Any

from tf_transformer.data.formats.files import CorpusFile
from tf_transformer.data.formats.reading import Entry, Pair, Reading
from tf_transformer.data.formats.xml_files import elements, has_entity, local_name, plain_text
from tf_transformer.data.parallel.readers.units import is_reversed

# XLIFF 1.2's state-qualifier, or a tool's own word in 2.0's subState.
_SUGGESTION = re.compile(r"(?i)suggest|machine|fuzzy|(?<![a-z])mt(?![a-z])")


def read_xliff(file: CorpusFile, reading: Reading) -> Iterator[Pair]:
    """Yields the finished translations."""
    reading.begin(file)
    return reading.usable(_entries(file, reading))


def _entries(file: CorpusFile, reading: Reading) -> Iterator[Entry]:
    backwards = cache(lambda source, target: is_reversed(source, target, reading))
    for unit in elements(file, ("trans-unit", "unit"), reading):
        reverse = backwards(
            _inherited(unit, "source-language") or _inherited(unit, "srcLang"),
            _inherited(unit, "target-language") or _inherited(unit, "trgLang"),
        )
        for segment in unit.iterfind("{*}segment") if local_name(unit) == "unit" else [unit]:
            sides = segment.find("{*}source"), segment.find("{*}target")
            if reason := _reason_to_skip(segment, sides[1]):
                reading.skip(reason, segment.sourceline)
                continue
            source, target = map(plain_text, sides[::-1] if reverse else sides)
            yield segment.sourceline, source, target


def _inherited(element: Any, attribute: str) -> str | None:
    values = (each.get(attribute) for each in (element, *element.iterancestors()))
    return next(filter(None, values), None)


def _reason_to_skip(segment: Any, target: Any) -> str | None:
    if has_entity(segment):
        return "has an XML entity"
    if _inherited(segment, "translate") == "no":
        return "marked not to translate"
    if target is None or not plain_text(target).strip():
        return "untranslated"
    state = target.get("state") or segment.get("state") or ""
    if state in ("new", "needs-translation", "initial"):
        return "untranslated"
    if state.startswith("needs-"):
        return "fuzzy"
    if segment.get("approved") == "yes" or state in ("final", "signed-off", "reviewed"):
        return None
    qualifier = target.get("state-qualifier") or segment.get("subState") or ""
    if qualifier.startswith("rejected-"):
        return "rejected"
    return "a suggestion that is not approved" if _SUGGESTION.search(qualifier) else None
