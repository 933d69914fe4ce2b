"""Reads a translation memory in TMX 1.1 to 1.4."""

from collections.abc import Iterator

from tf_transformer.data.formats.files import CorpusFile
from tf_transformer.data.formats.reading import Pair, Reading
from tf_transformer.data.formats.units import Unit, read_units
from tf_transformer.data.formats.xml_files import elements, has_entity, local_name, plain_text
from tf_transformer.data.languages import matching

_XML_LANG = "{http://www.w3.org/XML/1998/namespace}lang"


def read_tmx(file: CorpusFile, reading: Reading) -> Iterator[Pair]:
    """Yields a pair for each unit. Of two variants in one language, the first is taken."""
    reading.begin(file)
    return read_units(_units(file, reading), reading)


def _units(file: CorpusFile, reading: Reading) -> Iterator[Unit]:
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
            if not (reading.source and reading.target):  # the first language is the source
                texts = dict.fromkeys(matching(source_language, list(texts)), "") | texts
            yield element.sourceline, texts
