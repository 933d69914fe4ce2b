"""Reads a translation memory in TMX 1.1 to 1.4."""

from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice

from tf_transformer.data.formats.files import CorpusFile
from tf_transformer.data.formats.reading import Pair, Reading
from tf_transformer.data.formats.rows import SAMPLE_ROWS
from tf_transformer.data.formats.xml_files import elements, has_entity, local_name, plain_text
from tf_transformer.data.languages import canonical, matching
from tf_transformer.data.parallel.readers.units import read_units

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
