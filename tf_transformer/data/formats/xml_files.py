"""What TMX and XLIFF share: streaming XML with entities off, and the rule for inline markup."""

import re
from collections.abc import Collection, Iterator
from typing import Any

from lxml import etree

from tf_transformer.data.formats.files import CorpusFile
from tf_transformer.data.formats.reading import Reading
from tf_transformer.errors import InputError

_DECLARED_ENCODING = re.compile(rb"""<\?xml[^>]*encoding\s*=\s*["']([\w.-]+)""")
_DECLARATION = re.compile(r"\A[\ufeff\s]*<\?xml[^>]*>")
# XML forbids these, but translation tools copy them in from Word all the same.
_CONTROL = re.compile(
    r"[\x01-\x08\x0b\x0c\x0e-\x1f]|&#(?:x0?[bBcC]|x1[0-9a-fA-F]|1[124-9]|2\d|3[01]);"
)
_UNFINISHED_REFERENCE = re.compile(r"&(?:#\w{0,4})?\Z")
# These hold the original document's codes, such as HTML tags. Other inline elements hold text.
_CODES = {"bpt", "ept", "it", "ut", "bx", "ex", "sc", "ec", "sm", "em"}
_PLACEHOLDERS = {"ph", "x"}
_GAP = "\0"
_GAP_IN_A_WORD = re.compile(r"(?<=[^\s\u2e80-\uffff])\0+(?=[^\W\u2e80-\uffff])")
_PAST_THE_PARSERS_LIMIT = re.compile("(?i)huge (text|input)|too (long|big)|size limit")
_LAYOUT = re.compile(r"[ \t\r\n]{2,}|[\r\n]")


def elements(file: CorpusFile, names: Collection[str], reading: Reading) -> Iterator[Any]:
    """Yields the elements of these names, each whole. They are then freed."""
    parser = etree.XMLPullParser(
        tag=[f"{{*}}{name}" for name in names],
        resolve_entities=False,
        load_dtd=False,
        no_network=True,
        remove_comments=True,
        remove_pis=True,
    )
    try:
        for text in _texts(file, reading):
            parser.feed(text.encode())
            for _, element in parser.read_events():
                yield element
                element.clear()
                while element.getprevious() is not None:
                    del element.getparent()[0]
        parser.close()
    except etree.XMLSyntaxError as error:
        if _PAST_THE_PARSERS_LIMIT.search(error.msg):  # which is ten times ours
            raise reading.too_long(error.lineno) from None
        raise InputError(f"{file} is not well-formed XML ({error.msg}): export it again") from None


def _texts(file: CorpusFile, reading: Reading) -> Iterator[str]:
    """Decoded here, because an editor that saves in another encoding keeps the declaration."""
    with file.open() as stream:
        declared = _DECLARED_ENCODING.search(stream.read(200))
    chunks = file.chunks(reading.decoding(declared[1].decode() if declared else None))
    start = next(chunks) + next(chunks, "")  # the first may be only blank lines
    text = _DECLARATION.sub(lambda found: "\n" * found[0].count("\n"), start)
    for chunk in chunks:
        cut = found.start() if (found := _UNFINISHED_REFERENCE.search(text)) else len(text)
        yield _CONTROL.sub(" ", text[:cut])
        text = text[cut:] + chunk
    yield _CONTROL.sub(" ", text)


def local_name(element: Any) -> str:
    """The tag without its namespace."""
    return element.tag.rpartition("}")[2]


def has_entity(element: Any) -> bool:
    """Whether it refers to an entity of its own, whose text is never read."""
    return next(element.iter(etree.Entity), None) is not None


def plain_text(element: Any) -> str:
    """The text without codes. A placeholder between two words, such as a break, leaves a space."""
    if element is None:
        return ""
    text = _GAP_IN_A_WORD.sub(" ", "".join(_parts(element))).replace(_GAP, "")
    return _LAYOUT.sub(" ", text)


def _parts(element: Any) -> Iterator[str]:
    yield element.text or ""
    for child in element:
        name = local_name(child)
        if name in _PLACEHOLDERS or name == "cp":  # XLIFF 2's cp is a control character
            yield _GAP
        elif name not in _CODES:
            yield from _parts(child)
        yield child.tail or ""
