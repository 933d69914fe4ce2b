"""Fills in a catalogue's untranslated entries. polib reads it, and the source is spliced."""

import gettext
import re
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import polib
from babel.messages.plurals import DEFAULT_PLURAL, PLURALS

from tf_transformer.data.formats.po_files import parse_po
from tf_transformer.data.languages import is_traditional, primary_code
from tf_transformer.documents.job import DocumentJob
from tf_transformer.documents.messages import Mnemonics
from tf_transformer.documents.po.directives import Directives
from tf_transformer.documents.splicing import LINE_ENDING, Edit, line_ending, line_starts, splice
from tf_transformer.errors import InputError

# Babel follows CLDR, which has forms that gettext's catalogues lack, such as one for millions.
_GETTEXT_PLURALS = {
    **dict.fromkeys(("fr", "pt_BR"), (2, "(n > 1)")),
    **dict.fromkeys(("ca", "es", "he", "it", "pt"), (2, "(n != 1)")),
    "cs": (3, "(n == 1 ? 0 : n >= 2 && n <= 4 ? 1 : 2)"),
    "sk": (3, "(n == 1 ? 0 : n >= 2 && n <= 4 ? 1 : 2)"),
    "lv": (3, "(n % 10 == 1 && n % 100 != 11 ? 0 : n != 0 ? 1 : 2)"),
}
_DECLARATION = re.compile(r"nplurals\s*=\s*([1-9])\s*;\s*plural\s*=\s*[^A-Z;\s]")


class PluralForms(NamedTuple):
    """How many forms a message has, and which of them is for one thing."""

    declaration: str  # the header's Plural-Forms
    number: int
    singular: int | None  # None in a language with one form
    is_singular_shared: bool  # with 21 or 101, so that it must show the number


def plural_forms(locale: str | None) -> PluralForms:
    """Those of a locale such as `pt_BR`, or of English if it is unknown.

    >>> plural_forms("fr").declaration
    'nplurals=2; plural=(n > 1);'
    """
    table = PLURALS | _GETTEXT_PLURALS
    language = re.split("[_@.-]", locale or "")[0]
    number, expression = table.get(locale or "") or table.get(language, DEFAULT_PLURAL)
    form = gettext.c2py(expression)
    return PluralForms(
        f"nplurals={number}; plural={expression};",
        number,
        form(1) if number > 1 else None,
        form(1) in (form(21), form(101)),
    )


def declared_forms(declaration: str, locale: str | None) -> PluralForms | None:
    """Those that a header declares, unless it has a template's blanks. Its formula is never run."""
    found = _DECLARATION.search(declaration)
    if not found:
        return None
    usual, number = plural_forms(locale), int(found[1])
    if number == usual.number:
        return usual._replace(declaration=declaration)
    return PluralForms(declaration, number, 0 if number > 1 else None, number > 2)


_COMMENTS = r"(?:\s*\#[^\r\n]*)*+\s*+"
_STRINGS = r"""(?:\s*"[^\r\n]*")++"""
_ENTRY = re.compile(
    rf"(?P<comments>{_COMMENTS})(?:msgctxt{_STRINGS}{_COMMENTS})?"
    rf"msgid{_STRINGS}{_COMMENTS}(?:msgid_plural{_STRINGS}{_COMMENTS})?"
    rf"(?P<msgstr>(?:\s*msgstr(?:\[\d+\])?{_STRINGS})++)"
)
_HEADER = re.compile(r"""(?<![^\r\n])msgid[ \t]*""\s*(?P<msgstr>msgstr""" + _STRINGS + ")")
# polib leaves these as they are, and would write them back with a second backslash.
_RARE_ESCAPE = re.compile(
    r"\\(?:\\|(?P<bell>a)|(?P<octal>[01]?[0-7]{1,2})|x(?P<hex>[0-7][\da-fA-F]))"
)
_CONTROL_CHARACTER = re.compile("[\x01-\x1f]")


def translate_po(text: str, job: DocumentJob) -> str:
    """A catalogue or a template, with a fuzzy translation in each entry that had none."""
    catalogue = _parse(text, job.name)
    entries = [entry for entry in catalogue if entry.msgid and not entry.obsolete]
    untranslated = [entry for entry in entries if not _is_translated(entry)]
    if not untranslated:
        return text
    has_translations = len(untranslated) < len(entries)
    fields, forms = _header_fields(catalogue.metadata, has_translations, job)
    job = job.for_locale(re.split("[.@]", fields["Language"])[0])
    mnemonics = Mnemonics(entry.msgid for entry in entries)
    starts, newline = line_starts(text), line_ending(text)
    edits = [_header_edit(text, fields)] if fields != catalogue.metadata else []
    for entry in untranslated:
        written = _ENTRY.match(text, starts[max(entry.linenum, 1) - 1])
        if not written:
            raise InputError(
                f"{job.name}, line {entry.linenum}, is not valid PO: check it with msgfmt"
            )
        msgstr = newline.join(_msgstr(entry, forms, mnemonics, job))
        edits.append(Edit(*written.span("msgstr"), msgstr))
        if not entry.fuzzy:
            edits.append(_fuzzy_edit(written, newline))
    return splice(text, edits)


def with_entries_of(text: str, name: str, template: str, template_name: str) -> str:
    """A catalogue as it is written, and after it the entries of a template that it lacks."""
    newline, present = line_ending(text), {_identity(entry) for entry in _parse(text, name)}
    obsolete = {each[:2] for each in present if each[2]}
    added = []
    for entry in _parse(template, template_name):
        if entry.msgid and not entry.obsolete and _identity(entry) not in present:
            if _identity(entry)[:2] in obsolete:  # gettext refuses an entry that stands twice
                raise InputError(
                    f"{name} has {entry.msgid[:40]!r} as an obsolete entry: "
                    f"update it with `msgmerge -U` first"
                )
            added.append(str(entry).replace("\n", newline))
    return newline.join([text.rstrip("\r\n") + newline, *added]) if added else text


def _identity(entry: polib.POEntry) -> tuple[str | None, str, bool]:
    return entry.msgctxt, entry.msgid, bool(entry.obsolete)


def _parse(text: str, name: str) -> polib.POFile:
    return parse_po((_RARE_ESCAPE.sub(_unescape, line) for line in LINE_ENDING.split(text)), name)


def _is_translated(entry: polib.POEntry) -> bool:
    return bool(entry.msgstr) or any(entry.msgstr_plural.values())


def _header_fields(
    old: dict[str, str], has_translations: bool, job: DocumentJob
) -> tuple[dict[str, str], PluralForms]:
    """The header for the target language. What existing translations rely on is kept."""
    locale = old.get("Language", "")
    language = re.split("[.@]", locale)[0]
    job.require_languages(old.get("X-Source-Language"), language if has_translations else None)
    code = primary_code(job.target_language)
    is_another_language = code is not None and code != primary_code(language)
    if is_another_language:
        region = re.search(r"[-_]([A-Za-z]{2})\Z", job.target_language)
        locale = f"{code}_{region[1].upper()}" if region else str(code)
        if locale == "zh" and is_traditional(job.target_language):
            locale = "zh_TW"
    forms = declared_forms(old.get("Plural-Forms", ""), locale)
    if forms is None or (is_another_language and not has_translations):
        forms = plural_forms(locale)
    needed = {
        "Language": locale,
        "MIME-Version": "1.0",
        "Content-Transfer-Encoding": "8bit",
        "Plural-Forms": forms.declaration,
    }
    if "charset=utf-8" not in old.get("Content-Type", "").lower():
        needed["Content-Type"] = "text/plain; charset=UTF-8"
    return old | needed, forms


def _header_edit(text: str, fields: dict[str, str]) -> Edit:
    newline = line_ending(text)
    header = "".join(f"{key}: {value}\n" for key, value in fields.items())
    msgstr = newline.join(_field("msgstr", header))
    first = _ENTRY.match(text)
    if first and (written := _HEADER.match(text, first.end("comments"))):
        return Edit(*written.span("msgstr"), msgstr)
    return Edit(0, 0, f'msgid ""{newline}{msgstr}{newline}{newline}')


def _fuzzy_edit(entry: re.Match[str], newline: str) -> Edit:
    """Flags stand before the previous message, if there is one, and after the other comments."""
    start, comments = entry.start("comments"), entry["comments"]
    if flags := re.search(r"(?<![^\r\n])#,(?=[ \t]*\w)", comments):
        return Edit(start + flags.end(), start + flags.end(), " fuzzy,")
    previous = re.search(r"(?<![^\r\n])#\|", comments)
    position = start + (previous.start() if previous else len(comments))
    return Edit(position, position, f"#, fuzzy{newline}")


def _msgstr(
    entry: polib.POEntry, forms: PluralForms, mnemonics: Mnemonics, job: DocumentJob
) -> Iterator[str]:
    directives = Directives(entry.flags)
    translate = partial(mnemonics.translate, translate=partial(directives.translate, job=job))
    if not entry.msgid_plural:
        yield from _field("msgstr", translate(entry.msgid))
        return
    one, many = (directives.arguments(message) for message in (entry.msgid, entry.msgid_plural))
    for form in range(forms.number):
        is_singular = form == forms.singular and (one == many or not forms.is_singular_shared)
        message = entry.msgid if is_singular else entry.msgid_plural
        yield from _field(f"msgstr[{form}]", translate(message))


def _field(keyword: str, message: str) -> list[str]:
    """As gettext writes it: a message of several lines begins with an empty string."""
    lines = re.findall(r"[^\n]*\n|[^\n]+", message)
    first, *others = [f'"{_escape(line)}"' for line in (lines if len(lines) == 1 else ["", *lines])]
    return [f"{keyword} {first}", *others]


def _escape(text: str) -> str:
    return _CONTROL_CHARACTER.sub(lambda found: f"\\{ord(found[0]):03o}", polib.escape(text))


def _unescape(escape: re.Match[str]) -> str:
    if escape.lastgroup is None:
        return escape[0]
    code = 7 if escape["bell"] else int(escape[escape.lastgroup], 8 if escape["octal"] else 16)
    return polib.escape(chr(code))
