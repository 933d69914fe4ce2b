"""XLIFF 1.2 and 2.0: gives each untranslated unit a target that is marked as machine output."""

import html
import re
from collections.abc import Iterator
from itertools import zip_longest
from typing import NamedTuple

from tf_transformer.data.languages import primary_code
from tf_transformer.documents.inline import Kind, Token, text_tokens, translate_tokens, write
from tf_transformer.documents.job import Job
from tf_transformer.documents.splicing import Edit, splice
from tf_transformer.documents.tags import with_attributes
from tf_transformer.documents.xml_tree import Element, parse_xml
from tf_transformer.errors import InputError


class _Version(NamedTuple):
    """The names that a version uses, and the attributes by which it marks machine output."""

    unit: str
    source_language: str
    target_language: str
    unit_state: dict[str, str]
    target_state: dict[str, str]


_VERSION_1 = _Version(
    "trans-unit",
    "source-language",
    "target-language",
    unit_state={},
    target_state={"state": "needs-review-translation", "state-qualifier": "mt-suggestion"},
)
# Version 2 has no such state, and leaves it to each tool to refine one.
_VERSION_2 = _Version(
    "segment",
    "srcLang",
    "trgLang",
    unit_state={"state": "translated", "subState": "tf-transformer:mt"},
    target_state={},
)
_UNDETERMINED = "und"  # the language of a model that does not know its own
_UNTRANSLATED = ("new", "needs-translation", "initial")
_FINISHED = ("final", "signed-off", "reviewed")
# Codes that stand apart but make a pair, such as the two halves of a link.
_PAIRED_CODES = {
    **dict.fromkeys(("bx", "bpt", "sc", "sm"), Kind.OPEN),
    **dict.fromkeys(("ex", "ept", "ec", "em"), Kind.CLOSE),
    "it": Kind.BOUNDARY,  # its other half is in another unit
}
_ANGULAR_TAG = re.compile(r"(START|CLOSE)_(\w+?)(?:_\d+)?")
_NOT_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def translate_xliff(text: str, job: Job) -> str:
    """An XLIFF file, with its missing targets filled in."""
    root = parse_xml(text, job.name)
    if root.name != "xliff":
        raise InputError(f"{job.name} is not XLIFF: its root element is <{root.name}>")
    if root.attributes.get("version", "").startswith("2"):
        return splice(text, _edits(root, _VERSION_2, text, job))
    return splice(text, (e for file in root.children for e in _edits(file, _VERSION_1, text, job)))


def _edits(scope: Element, version: _Version, text: str, job: Job) -> Iterator[Edit]:
    """Fills in the units under `scope`, which is the element that names the languages."""
    units = [element for element in scope.descendants() if element.name == version.unit]
    untranslated = [unit for unit in units if _needs_target(unit, text)]
    if not untranslated:
        return
    source, target = map(scope.attributes.get, (version.source_language, version.target_language))
    has_translations = any(_is_translated(unit, text) for unit in units)
    job.require_languages(source, target if has_translations else None)
    code = primary_code(job.target_language)
    if not target or (code and code != primary_code(target)):
        yield _set_attributes(scope, {version.target_language: code or _UNDETERMINED}, text)
    for unit in untranslated:
        yield _set_attributes(unit, version.unit_state, text)
        yield _target(unit, version.target_state, text, job)


def _content(element: Element | None, text: str) -> str:
    written = text[element.inside : element.inside_end] if element else ""
    return written.replace("<![CDATA[]]>", "").strip()


def _state(unit: Element) -> str | None:
    target = unit.child("target")
    return (target.attributes.get("state") if target else None) or unit.attributes.get("state")


def _is_translated(unit: Element, text: str) -> bool:
    """A copy of the source is a translation too, unless its state says that it is not."""
    source, target = (_content(unit.child(name), text) for name in ("source", "target"))
    return bool(target) and not (target == source and _state(unit) in _UNTRANSLATED)


def _needs_target(unit: Element, text: str) -> bool:
    return bool(_content(unit.child("source"), text)) and not (
        _is_translated(unit, text)
        or unit.inherited("translate") == "no"
        or unit.attributes.get("approved") == "yes"
        or _state(unit) in _FINISHED
    )


def _set_attributes(element: Element, values: dict[str, str], text: str) -> Edit:
    tag = with_attributes(text[element.start : element.inside], values)
    return Edit(element.start, element.inside, tag)


def _target(unit: Element, state: dict[str, str], text: str, job: Job) -> Edit:
    # Where the source has been cut into sentences, the target must follow that.
    source = unit.child("seg-source") or unit.child("source")
    assert source is not None
    content = write(translate_tokens(_tokens(source, text), job.translate), _escape)
    if target := unit.child("target"):
        tag = re.sub(r"\s*/>\Z", ">", with_attributes(text[target.start : target.inside], state))
        return Edit(target.start, target.end, f"{tag}{content}</{target.qualified_name}>")
    name = source.qualified_name.removesuffix(source.name) + "target"
    if source.attributes.get("xml:space") == "preserve":
        state = state | {"xml:space": "preserve"}
    before = text[unit.inside : source.start]
    margin = before[len(before.rstrip()) :]
    tag = with_attributes(f"<{name}>", state)
    return Edit(source.end, source.end, f"{margin}{tag}{content}</{name}>")


def _tokens(element: Element, text: str) -> Iterator[Token]:
    keeps_lines = element.inherited("xml:space") == "preserve"
    protected_until = ""  # the id of the mark at which translation resumes
    for pieces, child in zip_longest(element.texts, element.children):
        for token in text_tokens(_escape("".join(pieces)), html.unescape):
            if protected_until:
                yield Token(Kind.CODE, token.source)
            elif keeps_lines and token.kind is Kind.SPACE and token.source != " ":
                yield Token(Kind.BOUNDARY, token.source)
            else:
                yield token
        if child is None:
            break
        if child.name == "sm" and child.attributes.get("translate") == "no":
            protected_until = protected_until or child.attributes.get("id", "")
        elif child.name == "em" and child.attributes.get("startRef") == protected_until:
            protected_until = ""
        yield from _inline_element(child, text, is_protected=bool(protected_until))


def _inline_element(element: Element, text: str, is_protected: bool) -> Iterator[Token]:
    source, get = text[element.start : element.end], element.attributes.get
    is_protected |= get("translate") == "no" or get("mtype") == "protected"
    if element.name in ("g", "pc", "mrk") and not is_protected:
        is_sentence = get("mtype") == "seg"
        opening, closing = (Kind.BOUNDARY,) * 2 if is_sentence else (Kind.OPEN, Kind.CLOSE)
        yield Token(opening, text[element.start : element.inside], name=element.name)
        yield from _tokens(element, text)
        yield Token(closing, text[element.inside_end : element.end], name=element.name)
    elif element.name in _PAIRED_CODES:
        pair = get("startRef") or get("rid") or get("id") or ""
        yield Token(_PAIRED_CODES[element.name], source, name=f"#{pair}")
    elif tag := _ANGULAR_TAG.fullmatch(get("id", "")):
        yield Token(Kind.OPEN if tag[1] == "START" else Kind.CLOSE, source, name=tag[2])
    elif get("ctype") == "lb" or get("subType") == "xlf:lb":
        yield Token(Kind.BOUNDARY, source)
    else:
        yield Token(Kind.CODE, source)


def _escape(text: str) -> str:
    return html.escape(_NOT_XML.sub("", text), quote=False).replace("\r", "&#13;")
