"""Spans: what must come through a translation unchanged, such as an address or `%(name)s`.

A span gives way to a mark, which is one character from Unicode's unassigned planes. Its plane tells
its kind, so a sentence with marks is still a plain text that patterns can search and cut.
"""

from enum import IntEnum
from typing import NamedTuple

from tf_transformer.translation.arrays import Array, Arrays

PLANE = 0x10000
TOO_MANY_SPANS = f"a text has more than {PLANE:,} placeholders, addresses or tags: split it"
# Unicode keeps these characters for a program's own use. Rules leave them for later rules.
CUT, GUARD, JOINT = "\ufdd2", "\ufdd3", "\ufdd4"
SPACE = r"[\s\p{Z}]"


class Kind(IntEnum):
    """How a span gets into the translation. The value is the plane of its marks."""

    COUNT = 4  # The model places it as it would a number: {count}.
    POSITIONAL_COUNT = 5  # The same, but it must keep its order: %d.
    POSITIONAL_NAME = 6  # %s
    NAME = 7  # The model places it as it would a name: a URL, or code.
    TERM = 8  # A glossary's term.
    BREAK = 9  # It stays between texts that are translated apart: a tab.
    FLOATING = 10  # It follows the word that it followed: an emoji.
    OPEN = 11  # It goes around the same words, with the CLOSE mark of the same index.
    CLOSE = 12


def marks(first: Kind, last: Kind | None = None) -> str:
    """The marks of some kinds, as a range for a character class."""
    return f"{chr(first * PLANE)}-{chr(((last or first) + 1) * PLANE - 1)}"


MARKS, WORD_MARKS = marks(Kind.COUNT, Kind.CLOSE), marks(Kind.COUNT, Kind.TERM)
TAG_MARKS = marks(Kind.OPEN, Kind.CLOSE)

_BRACES = r"\{[^{}\n]*\}"
for _ in range(6):  # ICU messages nest
    _BRACES = rf"\{{(?:[^{{}}\n]|{_BRACES})*\}}"
PLACEHOLDER = "|".join(
    [
        rf"[$#%]?{_BRACES}(?:(?:px|pt|em|[kKMGT]i?B|ms)\b)?",  # {0}, {{ name }}, ${x}
        r"<%[^<>\n]*%>|\$\(\w+\)|\B\$[A-Za-z_]\w*|%[A-Za-z_]{2,}%|%%",
        r"%(?:\([^()\s]+\)|\d\d?\$)?[-+#0]{0,3}[\d*]{0,4}(?:\.[\d*]{1,4})?[hlz]{0,2}[a-zA-Z@]",
        r"%\d\d?\b|\B:[a-z_]{3,}\b:?",
    ]
)
# A Chinese sentence goes on without a space, so only a path or a query may hold its characters.
_NOT_IN_URL = rf"\s\p{{Z}}\p{{Cc}}<>\"`()\p{{Han}}\p{{So}}‘’“”«»…、-ヿ！-￮{MARKS}"
_IN_URL = rf"[/=]\p{{Han}}+|\([^\s()]*\)|[^{_NOT_IN_URL}"
_ADDRESS = (
    rf"\b(?:[A-Za-z][a-z0-9+]{{1,15}}://|www\.|mailto:)(?:{_IN_URL}])*(?:{_IN_URL}.,;:!?'*])"
    r"|[\wÀ-ɏ][\wÀ-ɏ.+-]{0,63}@[\wÀ-ɏ-]+(?:\.[\wÀ-ɏ-]+)+"
)
_CODE = r"```[^`\n]+```|``[^`\n]+``|`[^`\n]+`|<code>[^<\n]*</code>|<kbd>[^<\n]*</kbd>"
TAG = r"</?(?:[A-Za-z][\w:.-]*|\d\d?)(?:\s[^<>\n]*)?/?>"
LINK_END, REFERENCE = r"\]\([^\s()]+\)", r"&#?\w{2,10};"
_COLOUR_CODE = r"\x1b\[[\d;]*m"  # of a terminal
_MARKUP = rf"{TAG}|<!--[^<>\n]*-->|{LINK_END}|{REFERENCE}|\\[nrt](?:\b|\\[nrt])|{_COLOUR_CODE}"
_BREAK = rf"{_MARKUP}|[\p{{Cc}}\p{{Zl}}\p{{Zp}}]"
NOT_PROSE = f"{_CODE}|{_ADDRESS}|{PLACEHOLDER}|{_MARKUP}"
# A glossary does not look inside these. A mark that a user typed is a span like any other.
PROTECTED = f"{NOT_PROSE}|{_BREAK}|[{MARKS}]"
# These keep a pattern from matching where only the characters around it say that it should not.
GUARDS = [
    (f"[{CUT}{GUARD}{JOINT}]", ""),
    (r"((?:^|[^%\d])\d+%)(\w)", rf"\1{GUARD}\2"),  # 50%off
    (r"(\p{Sc}[\d.,]+)([KMB])\b", rf"\1{GUARD}\2"),  # $5M is an amount, unlike 5G
    (r"(\\[nrt])([A-Z\d])", rf"\1{GUARD}\2"),  # \nNext, unlike \new
    (r"([À-ɏ\pM])([-/@#])", rf"\1{GUARD}\2{GUARD}"),  # allé/venu: to \B, é is no letter
]
_PART = r"(?:[./&+=-]|::)"
_SIGN_OF_CODE = (  # a_b, aB, B12, F-16, a.txt, a::b, a=b, a/b/c
    r"_|[a-z][A-Z]|[A-Za-z]\d|[A-Z]-\d|[A-Za-z]{2}\.[a-z]{1,5}\b|[A-Za-z](?:::|[&+=])\w"
    r"|[a-z]/\w+/\w"
)
# Code that stands bare in prose.
IDENTIFIER = "|".join(
    [
        r"(?:\b[A-Za-z]:|\B(?:~|\.\.?)?)(?:[/\\]\.?\w(?:[.-]?\w)*)+/?",  # /usr/bin, C:\Users
        r"\B--?[A-Za-z](?:-?\w)*(?:=[!-~]*\w)?|\B[@#][A-Za-z_]\w*",  # --flag, @user, #topic
        rf"\b(?:[A-Za-z](?:{_PART}?\w)*{_PART}?)?(?:{_SIGN_OF_CODE})\w*(?:{_PART}\w+)*(?:\(\))?",
        r"\b[A-Za-z]\w*\(\)|\b[A-Z](?:\+\+|#)",
        r"\b\d+(?:[.,]\d+)*(?:[A-Z]\b|[A-Za-z_]+\d\w*)",  # 4K, 0x1F
        r"\b(?:YYYY|MM|DD|HH)(?:[/.:-](?:YYYY|YY|MM|DD|SS|mm|ss)){1,2}\b",
    ]
)
_POSITIONAL = r"^(?:%[-+#\d*.]*[hlz]*[a-zA-Z@]|\{(?:[:!][^{}]*)?\})$"
_COUNT = (
    r"(?i)^%(?:\(.*\)|\d+\$)?[^a-z(]*[hlz]*[diuf]$|, *(?:number|plural)|:[\d.,]*[df]\}"
    r"|[^a-z](?:n|num|number|count|total|min|max|limit|size|length|amount)(?:[^a-z]|$)"
)


class Pieces(NamedTuple):
    """Texts cut into spans and the prose between them."""

    text: Array
    row: Array  # the index of the text that each piece is from
    is_span: Array


def find(ops: Arrays, texts: Array, pattern: str) -> Pieces:
    """Cuts texts around each match of a pattern."""
    pieces, rows = ops.split(ops.surround(texts, pattern, CUT), CUT)
    return Pieces(pieces, rows, ops.occurrence(rows) % 2 == 1)


def kinds(ops: Arrays, spans: Array) -> Array:
    """The `Kind` of each span."""
    is_placeholder = ops.has(spans, f"^(?:{PLACEHOLDER})$")
    is_count, is_positional = is_placeholder & ops.has(spans, _COUNT), ops.has(spans, _POSITIONAL)
    count = ops.where(is_positional, int(Kind.POSITIONAL_COUNT), int(Kind.COUNT))
    name = ops.where(is_positional, int(Kind.POSITIONAL_NAME), int(Kind.NAME))
    is_break = ops.has(spans, f"^(?:{_BREAK})$") & ~is_placeholder
    return ops.where(is_break, int(Kind.BREAK), ops.where(is_count, count, name))


def without_guards(ops: Arrays, texts: Array) -> Array:
    return ops.replace(texts, (GUARD, ""))
