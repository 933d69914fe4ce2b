"""Where the attributes stand in a start tag of HTML or XML, which their parsers do not tell."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from tf_transformer.documents.splicing import Edit, splice

_TAG_NAME = re.compile(r"<[^\s/>]*")
_ATTRIBUTE = re.compile(r"""([^\s/>][^\s/>=]*)(?:\s*=\s*(?:"([^"]*)"|'([^']*)'|([^\s>]*)))?""")
_QUOTE_OF_GROUP = {2: '"', 3: "'", 4: ""}


class Attribute(NamedTuple):
    """An attribute whose value is `tag[start:end]`."""

    name: str
    start: int
    end: int
    quote: str


def attributes(tag: str) -> Iterator[Attribute]:
    """The attributes that have a value."""
    name = _TAG_NAME.match(tag)
    for found in _ATTRIBUTE.finditer(tag, name.end() if name else 0):
        if (group := found.lastindex or 1) > 1:
            yield Attribute(found[1], *found.span(group), _QUOTE_OF_GROUP[group])


def with_attributes(tag: str, values: dict[str, str]) -> str:
    """An XML start tag with these attributes set. Their values must need no escaping."""
    present = {attribute.name: attribute for attribute in attributes(tag)}
    end = len(tag.rstrip("/> \t\r\n"))
    edits = (
        Edit(present[name].start, present[name].end, value)
        if name in present
        else Edit(end, end, f' {name}="{value}"')
        for name, value in values.items()
    )
    return splice(tag, edits)
