"""XLIFF 1.2 and 2.0: gives each untranslated unit a target that is marked as machine output."""

import html
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import zip_longest
from typing import NamedTuple

from tf_transformer.data.languages import primary_code
from tf_transformer.documents import icu
from tf_transformer.documents.inline import Token, TokenKind, text_tokens, translate_tokens, write
from tf_transformer.documents.job import DocumentJob
from tf_transformer.documents.messages import Mnemonics, rst_tokens, with_rst_apart
from tf_transformer.documents.splicing import Edit, line_ending, splice, with_attributes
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
    **dict.fromkeys(("bx", "bpt", "sc", "sm"), TokenKind.OPEN),
    **dict.fromkeys(("ex", "ept", "ec", "em"), TokenKind.CLOSE),
    "it": TokenKind.BOUNDARY,  # its other half is in another unit
}
_ANGULAR_TAG = re.compile(r"(START|CLOSE)_(\w+?)(?:_\d+)?")
_NOT_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def translate_xliff(text: str, job: DocumentJob) -> str:
    """An XLIFF file, with its missing targets filled in."""
    root = _parse(text, job.name)
    if root.attributes.get("version", "").startswith("2"):
        return splice(text, _edits(root, _VERSION_2, text, job))
    return splice(text, (e for file in root.children for e in _edits(file, _VERSION_1, text, job)))


def with_units_of(text: str, name: str, template: str, template_name: str) -> str:
    """An XLIFF file as it is written, with the units of a template that it lacks."""
    root, template_root = _parse(text, name), _parse(template, template_name)
    if len({each.attributes.get("version", "")[:1] for each in (root, template_root)}) > 1:
        raise InputError(f"{name} is in another version of XLIFF: choose another name")
    files, new_files = (
        [child for child in each.children if child.name == "file"] for each in (root, template_root)
    )
    by_name = {_name_of(file): file for file in files}
    edits = []
    for new in new_files:
        file = files[0] if len(files) == len(new_files) == 1 else by_name.get(_name_of(new))
        if file is None:
            edits.append(_appended(root, [new], text, template))
            continue
        present = {unit.attributes.get("id"): _sources(unit) for unit in _units(file)}
        missing = [unit for unit in _units(new) if unit.attributes.get("id") not in present]
        for unit in _units(new):
            if present.get(id_ := unit.attributes.get("id"), _sources(unit)) != _sources(unit):
                raise InputError(
                    f"the unit {id_!r} has another source in {name} than in {template_name}: "
                    "merge them with the tool that made them, or choose another name"
                )
        if missing:
            edits.append(_appended(file.child("body") or file, missing, text, template))
    return splice(text, edits)


def _parse(text: str, name: str) -> Element:
    root = parse_xml(text, name)
    if root.name != "xliff":
        raise InputError(f"{name} is not XLIFF: its root element is <{root.name}>")
    return root


def _name_of(file: Element) -> str | None:
    return file.attributes.get("original") or file.attributes.get("id")


def _units(file: Element) -> list[Element]:
    return [element for element in file.descendants() if element.name in ("trans-unit", "unit")]


def _sources(unit: Element) -> str:
    """A unit's source without its layout, which tools change."""
    own = (each for each in unit.descendants() if each.parent and each.parent.name != "alt-trans")
    texts = (
        piece for each in own if each.name == "source" for text in each.texts for piece in text
    )
    return "".join("".join(texts).split())


def _appended(parent: Element, children: list[Element], text: str, template: str) -> Edit:
    """Copies elements of a template to the end of one of the file's own."""
    new = "".join(template[child.start : child.end] + line_ending(text) for child in children)
    if parent.inside == parent.end:  # it closes itself
        return Edit(parent.end - 2, parent.end, f">{new}</{parent.qualified_name}>")
    return Edit(parent.inside_end, parent.inside_end, new)


def _edits(scope: Element, version: _Version, text: str, job: DocumentJob) -> Iterator[Edit]:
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
        target = job.target_tag or _UNDETERMINED
        yield _set_attributes(scope, {version.target_language: target}, text)
    job = job.for_locale(target)
    mnemonics = Mnemonics(_text(unit.child("source")) for unit in units)
    for unit in untranslated:
        yield _set_attributes(unit, version.unit_state, text)
        yield _target(unit, version.target_state, text, mnemonics, job)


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


def _target(
    unit: Element, state: dict[str, str], text: str, mnemonics: Mnemonics, job: DocumentJob
) -> Edit:
    # Where the source has been cut into sentences, the target must follow that.
    source = unit.child("seg-source") or unit.child("source")
    assert source is not None
    content = _translated(source, text, mnemonics, job)
    if target := unit.child("target"):
        if "xml:lang" in target.attributes:  # it may be left over from another language's file
            state = state | {"xml:lang": _language_of(unit, job)}
        tag = with_attributes(text[target.start : target.inside], state).rstrip("/> \t\r\n") + ">"
        return Edit(target.start, target.end, f"{tag}{content}</{target.qualified_name}>")
    name = source.qualified_name.removesuffix(source.name) + "target"
    if source.attributes.get("xml:space") == "preserve":
        state = state | {"xml:space": "preserve"}
    before = text[unit.inside : source.start]
    margin = before[len(before.rstrip()) :]
    tag = with_attributes(f"<{name}>", state)
    return Edit(source.end, source.end, f"{margin}{tag}{content}</{name}>")


def _translated(source: Element, text: str, mnemonics: Mnemonics, job: DocumentJob) -> str:
    """The content of a source's target."""

    def translate(message: str) -> str:
        tokens = list(rst_tokens(_text_tokens(message, source, str)))
        translation = write(translate_tokens(tokens, job.translate), str)
        return message if translation == message else with_rst_apart(translation, message)

    if not source.children:
        return _escape(mnemonics.translate(_text(source), translate))
    tokens = list(_tokens(source, text))
    translation = translate_tokens(tokens, job.translate)
    if any(each.attributes.get("canReorder", "yes") != "yes" for each in source.descendants()):
        # With each code as a boundary none can move, but the text around them reads worse.
        fixed = [
            replace(each, kind=TokenKind.BOUNDARY) if _is_code(each) else each for each in tokens
        ]
        in_place = translate_tokens(fixed, job.translate)
        if [*filter(_is_code, translation)] != [*filter(_is_code, tokens)]:
            translation = in_place
    return write(translation, _escape)


def _is_code(token: Token) -> bool:
    return token.kind in (TokenKind.CODE, TokenKind.OPEN, TokenKind.CLOSE)


def _text(element: Element | None) -> str:
    return "".join(piece for pieces in element.texts for piece in pieces) if element else ""


def _text_tokens(text: str, element: Element, unescape: Callable[[str], str]) -> Iterator[Token]:
    keeps_lines = element.inherited("xml:space") == "preserve" and not icu.CHOICE.search(text)
    for token in text_tokens(text, unescape):
        is_kept = keeps_lines and token.kind is TokenKind.SPACE and token.source != " "
        yield Token(TokenKind.BOUNDARY, token.source) if is_kept else token


def _language_of(unit: Element, job: DocumentJob) -> str:
    """The file's target language, with its region, if that is the model's."""
    code = primary_code(job.target_language)
    declared = unit.inherited("target-language") or unit.inherited("trgLang") or ""
    is_plain = re.fullmatch(r"[\w-]+", declared) and code in (None, primary_code(declared))
    return declared if is_plain else job.target_tag or _UNDETERMINED


def _tokens(element: Element, text: str) -> Iterator[Token]:
    protected_until = ""  # the id of the mark at which translation resumes
    for pieces, child in zip_longest(element.texts, element.children):
        for token in _text_tokens(_escape("".join(pieces)), element, html.unescape):
            yield Token(TokenKind.CODE, token.source) if protected_until else token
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
        opening, closing = (
            (TokenKind.BOUNDARY,) * 2 if is_sentence else (TokenKind.OPEN, TokenKind.CLOSE)
        )
        yield Token(opening, text[element.start : element.inside], name=element.name)
        yield from _tokens(element, text)
        yield Token(closing, text[element.inside_end : element.end], name=element.name)
    elif element.name in _PAIRED_CODES:
        pair = get("startRef") or get("rid") or get("id") or ""
        yield Token(_PAIRED_CODES[element.name], source, name=f"#{pair}")
    elif tag := _ANGULAR_TAG.fullmatch(get("id", "")):
        yield Token(TokenKind.OPEN if tag[1] == "START" else TokenKind.CLOSE, source, name=tag[2])
    elif get("ctype") == "lb" or get("subType") == "xlf:lb":
        yield Token(TokenKind.BOUNDARY, source)
    else:
        yield Token(TokenKind.CODE, source)


def _escape(text: str) -> str:
    return html.escape(_NOT_XML.sub("", text), quote=False).replace("\r", "&#13;")
