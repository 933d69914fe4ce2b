"""A language's plural forms, as gettext numbers them."""

import gettext
import re
from typing import NamedTuple

from babel.messages.plurals import DEFAULT_PLURAL, PLURALS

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
