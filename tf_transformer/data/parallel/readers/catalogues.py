"""Reads the pairs of the files that translators keep: gettext catalogues, TMX and XLIFF."""

import gettext
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from functools import cache, lru_cache
from itertools import chain, islice
from typing import Any

import polib

from tf_transformer.data.formats.files import CorpusFile
from tf_transformer.data.formats.po_files import parse_po
from tf_transformer.data.formats.reading import SAMPLE_ROWS, Entry, Pair, Reading
from tf_transformer.data.formats.xml_files import elements, has_entity, local_name, plain_text
from tf_transformer.data.languages import canonical, choose_languages, matching, primary
from tf_transformer.errors import InputError

Unit = tuple[int, Mapping[str, str]]  # its line or row, and its texts by language, source first


def read_units(units: Iterable[Unit], reading: Reading) -> Iterator[Pair]:
    """Yields the pairs of the units that have both languages, and counts the others."""
    units = iter(units)
    sample = list(islice(units, SAMPLE_ROWS))
    # The first language is the source, unless the user says. A unit that is skipped has no say.
    in_order = sorted((texts for _, texts in sample), key=lambda texts: len(texts) < 2)
    labels = list(dict.fromkeys(canonical(label) for texts in in_order for label in texts))
    if labels and not (reading.source and reading.target):
        if len(labels) > 2 and all(len(texts) <= 2 for _, texts in sample):
            labels = list(dict.fromkeys(map(primary, labels)))  # zh here, and zh-CN there
        reading.settle(*choose_languages(labels, reading.source, reading.target, reading.name))
    return reading.usable(_units_entries(chain(sample, units), reading))


def _units_entries(units: Iterable[Unit], reading: Reading) -> Iterator[Entry]:
    source, target = reading.source or "", reading.target or ""
    seen: dict[str, None] = {}
    used: tuple[set[str], set[str]] = (set(), set())

    @lru_cache(256)
    def choose(labels: tuple[str, ...]) -> tuple[str, str] | None:
        seen.update(dict.fromkeys(labels))
        if len(labels) < 2 or not (matching(source, labels) and matching(target, labels)):
            return None
        chosen = choose_languages(labels, source, target, reading.name)
        for side, label in zip(used, chosen, strict=True):
            side.add(canonical(label))
        return chosen

    for number, texts in units:
        if chosen := choose(tuple(texts)):
            yield number, texts[chosen[0]], texts[chosen[1]]
        else:
            reading.skip("lacks one of the languages", number)
    if seen and not used[0]:
        choose_languages(list(seen), source, target, reading.name)  # names the missing one
    for language, side in zip((source, target), used, strict=True):
        if len(side) > 1:
            reading.notes.append(
                f"{reading.name}: {' and '.join(sorted(side))} were all read as {language}"
            )


def is_reversed(source: str | None, target: str | None, reading: Reading) -> bool:
    """Whether a bilingual file runs against the direction asked for. It may name no language."""
    if source and target and canonical(source) != canonical(target):
        chosen = choose_languages([source, target], reading.source, reading.target, reading.name)
        reading.settle(*map(canonical, chosen))
        return chosen[0] == target
    named = [label for label in (source, target) if label]
    asked = [
        bool(wanted and matching(wanted, named)) for wanted in (reading.source, reading.target)
    ]
    if named and reading.source and reading.target and not any(asked):
        raise InputError(
            f"{reading.name} has the language {named[0]}, which is neither {reading.source} nor "
            f"{reading.target}: check --source and --target"
        )
    backwards = asked[1] and not asked[0] if source else asked[0] and not asked[1]
    if len(named) == 1 and not any(asked):  # then the one asked for is the one it does not name
        backwards = bool(reading.source if source else reading.target)
    labels = [label and canonical(label) for label in (source, target)]
    reading.settle(*(labels[::-1] if backwards else labels))
    return backwards


def read_po(file: CorpusFile, reading: Reading) -> Iterator[Pair]:
    """Yields each message with its translation."""
    reading.begin(file)
    head = "\n".join(islice(file.peek(reading.hints.encoding), SAMPLE_ROWS))
    declared = re.search(r"charset=([\w-]+)", head)
    catalogue = parse_po(file.lines(reading.decoding(declared[1] if declared else None)), str(file))
    languages = (catalogue.metadata.get(key) or None for key in ("X-Source-Language", "Language"))
    source, target = (language and re.split("[.@]", language)[0] for language in languages)
    backwards = is_reversed(source, target, reading)
    for pair in reading.usable(_po_entries(catalogue, reading)):
        yield (pair[1], pair[0]) if backwards else pair


def _po_entries(catalogue: polib.POFile, reading: Reading) -> Iterator[Entry]:
    stated = _plural_forms(catalogue.metadata.get("Plural-Forms", ""))
    for entry in catalogue:
        number, forms = max(entry.linenum, 1), entry.msgstr_plural or {0: entry.msgstr}
        if entry.obsolete or entry.fuzzy or not any(forms.values()):
            reason = "obsolete" if entry.obsolete else "fuzzy" if entry.fuzzy else "untranslated"
            reading.skip(reason, number)
        elif not entry.msgid_plural:
            yield number, entry.msgid, forms[min(forms)]
        else:
            # Without a rule, the singular comes first, but Arabic's six forms begin with zero.
            one, others = stated or (int(len(forms) == 6), {*forms} - {0})
            yield number, entry.msgid, forms.get(one, "")
            if len(others) <= 1:
                yield number, entry.msgid_plural, forms.get(max(others, default=one), "")
            else:
                reading.skip("a plural with several translations", number)


def _plural_forms(header: str) -> tuple[int, set[int]] | None:
    """Which `msgstr[n]` is for a count of one, and which others are in use."""
    rule = re.search(r"\bplural\s*=([^;]+)", header)
    try:
        form_of = gettext.c2py(rule[1] if rule else "")  # which takes only arithmetic on n
        return form_of(1), {form_of(count) for count in range(200)} - {form_of(1)}
    except (ValueError, ArithmeticError):  # a template has "plural=EXPRESSION"
        return None


_XML_LANG = "{http://www.w3.org/XML/1998/namespace}lang"


def read_tmx(file: CorpusFile, reading: Reading) -> Iterator[Pair]:
    """Yields a pair for each unit. Of two variants in one language, the first is taken."""
    reading.begin(file)
    units = _units(file, reading)
    sample = list(islice(units, SAMPLE_ROWS))
    # A corpus has one direction: by default, that of most units. It goes first in each.
    votes = Counter(canonical(source) for _, source, _ in sample if source not in ("", "*all*"))
    first = votes.most_common(1)[0][0] if votes and len(reading.asked) < 2 else ""
    in_order = (
        (number, dict.fromkeys(matching(first, list(texts)), "") | texts if first else texts)
        for number, _, texts in chain(sample, units)
    )
    return read_units(in_order, reading)


def _units(file: CorpusFile, reading: Reading) -> Iterator[tuple[int, str, dict[str, str]]]:
    """Each unit's line, its `srclang` or else the header's, and its texts by language."""
    source_language = ""
    for element in elements(file, ("header", "tu"), reading):
        if local_name(element) == "header":
            source_language = element.get("srclang", "")
        elif has_entity(element):
            reading.skip("has an XML entity", element.sourceline)
        else:
            texts: dict[str, str] = {}
            for variant in element.iterfind("{*}tuv"):
                language = variant.get(_XML_LANG) or variant.get("lang") or "unnamed"
                if language in texts:
                    reading.skip("a further variant in one language", variant.sourceline)
                texts.setdefault(language, plain_text(variant.find("{*}seg")))
            yield element.sourceline, element.get("srclang") or source_language, texts


# XLIFF 1.2's state-qualifier, or a tool's own word in 2.0's subState.
_SUGGESTION = re.compile(r"(?i)suggest|machine|fuzzy|(?<![a-z])mt(?![a-z])")


def read_xliff(file: CorpusFile, reading: Reading) -> Iterator[Pair]:
    """Yields the finished translations."""
    reading.begin(file)
    return reading.usable(_xliff_entries(file, reading))


def _xliff_entries(file: CorpusFile, reading: Reading) -> Iterator[Entry]:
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
