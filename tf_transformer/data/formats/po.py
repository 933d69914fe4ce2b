"""Reads a gettext catalogue through polib. A catalogue is small, and is parsed whole."""

import re
import tempfile
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import polib

from tf_transformer.data.formats.files import CorpusFile
from tf_transformer.data.formats.reading import Entry, Pair, Reading
from tf_transformer.data.formats.text_files import known_encoding
from tf_transformer.data.formats.units import is_reversed
from tf_transformer.errors import InputError

_ONE_TO_ONE_PLURALS = 2


def read_po(file: CorpusFile, reading: Reading) -> Iterator[Pair]:
    """Yields each message with its translation."""
    reading.begin(file)
    catalogue = _parse(file, reading)
    languages = (catalogue.metadata.get(key) or None for key in ("X-Source-Language", "Language"))
    source, target = (language and re.split("[.@]", language)[0] for language in languages)
    backwards = is_reversed(source, target, reading)
    for pair in reading.usable(_entries(catalogue, reading)):
        yield (pair[1], pair[0]) if backwards else pair


def _parse(file: CorpusFile, reading: Reading) -> polib.POFile:
    declared = re.search(r"charset=([\w-]+)", "\n".join(islice(file.undecoded_lines(), 200)))
    legacy = reading.hints.encoding or known_encoding(declared[1] if declared else None)
    lines = file.lines((reading.source, reading.target), reading.notes, legacy)
    # Given a string, polib would also end a line at U+2028 and at a form feed.
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, "catalogue.po")
        with copy.open("w", encoding="utf-8") as out:
            for number, line in enumerate(map(str.strip, lines), 1):
                if line and not line.startswith("#") and not line.endswith('"'):
                    # polib would drop the last character, taking it for the closing quote.
                    raise InputError(f"{file}, line {number}, is not valid PO: a quote is missing")
                out.write(line.replace("\r", " ") + "\n")
        try:
            return polib.pofile(str(copy), encoding="utf-8", autodetect_encoding=False)
        except (OSError, ValueError, IndexError) as error:
            found = re.search(r"\(line (\d+)\)", str(error))
            place = f"{file}, line {found[1]}," if found else file
            raise InputError(f"{place} is not valid PO: check it with msgfmt") from None


def _entries(catalogue: polib.POFile, reading: Reading) -> Iterator[Entry]:
    for entry in catalogue:
        number = max(entry.linenum, 1)
        forms = [form for _, form in sorted(entry.msgstr_plural.items())] or [entry.msgstr]
        if entry.obsolete or entry.fuzzy or not any(forms):
            reason = "obsolete" if entry.obsolete else "fuzzy" if entry.fuzzy else "untranslated"
            reading.skip(reason, number)
            continue
        # Arabic's six forms begin with the one for zero.
        yield number, entry.msgid, forms[1] if len(forms) == 6 else forms[0]
        if entry.msgid_plural and len(forms) <= _ONE_TO_ONE_PLURALS:
            yield number, entry.msgid_plural, forms[-1]
        elif entry.msgid_plural:
            reading.skip("a plural with several translations", number)
