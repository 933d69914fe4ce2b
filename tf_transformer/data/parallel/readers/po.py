"""Reads the pairs of a gettext catalogue."""

import gettext
import re
from collections.abc import Iterator
from itertools import islice

import polib

from tf_transformer.data.formats.files import CorpusFile
from tf_transformer.data.formats.po_files import parse_po
from tf_transformer.data.formats.reading import Entry, Pair, Reading
from tf_transformer.data.formats.rows import SAMPLE_ROWS
from tf_transformer.data.parallel.readers.units import is_reversed


def read_po(file: CorpusFile, reading: Reading) -> Iterator[Pair]:
    """Yields each message with its translation."""
    reading.begin(file)
    head = "\n".join(islice(file.peek(reading.hints.encoding), SAMPLE_ROWS))
    declared = re.search(r"charset=([\w-]+)", head)
    catalogue = parse_po(file.lines(reading.decoding(declared[1] if declared else None)), str(file))
    languages = (catalogue.metadata.get(key) or None for key in ("X-Source-Language", "Language"))
    source, target = (language and re.split("[.@]", language)[0] for language in languages)
    backwards = is_reversed(source, target, reading)
    for pair in reading.usable(_entries(catalogue, reading)):
        yield (pair[1], pair[0]) if backwards else pair


def _entries(catalogue: polib.POFile, reading: Reading) -> Iterator[Entry]:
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
