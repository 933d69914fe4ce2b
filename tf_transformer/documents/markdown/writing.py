"""Writes translated tokens as Markdown that reads back as those tokens."""

import re
import warnings
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise, product
from typing import Any

from tf_transformer.documents.inline import FORMULA, Token, TokenKind
from tf_transformer.documents.markdown.parser import EXTENSIONS, LINE_MARKUP, inline_markup, parser
from tf_transformer.documents.wrapping import one_line

# The name of a CODE token that is only text to Markdown, as inside `<code>`.
PROTECTED_TEXT = "#text"

_MARKS = re.compile(
    r"""[\\`*\[\]~|]
    |(?<![^\W_])_|_(?![^\W_])  # inside a word it is text
    |\$(?![\d\s])|(?<!\s)\$(?!\d)  # could begin or end a formula
    |(?<![^ ])\#(?=\#*\s*\Z)  # could end a heading
    """,
    re.VERBOSE,
)
_BLOCK_START = re.compile(r"\A(\d{1,9}(?=[.)](?:\s|\Z))|(?=[-+#>]))")
_BEFORE_ADDRESS = re.compile(r"(?:\A|[\s*_~(\[>])\Z")
_AFTER_ADDRESS = re.compile(r"""[?!.,:;)'"*_~]*(?:[\s<\]]|\Z)""")
# Where `_` or `*` is no emphasis, as between Chinese punctuation and a letter, a tag still is.
_EMPHASIS_STYLES = ("as written", "asterisks", "tags")
_ZERO_WIDTH_SPACE = "&#8203;"


def write_inline(tokens: Sequence[Token], definitions: dict[str, Any], is_paragraph: bool) -> str:
    """Tries ever safer spellings, because what a mark means depends on its neighbours.

    If none reads back, the result is empty.
    """
    prefixes = ("", _ZERO_WIDTH_SPACE) if is_paragraph else ("",)
    # Parsers disagree about marks that touch, as in `~~a~~_b_`.
    marks = [token.kind if _is_emphasis(token) else None for token in tokens]
    styles = ("tags",) if (TokenKind.CLOSE, TokenKind.OPEN) in pairwise(marks) else _EMPHASIS_STYLES
    for prefix, is_padded, style in product(prefixes, (False, True), styles):
        written = [_spell(tokens, index, style, is_padded) for index in range(len(tokens))]
        lines = _lines(tokens, _with_addresses_apart(tokens, written), prefix)
        text = "".join(lines)
        is_whole = not is_paragraph or _is_one_paragraph(lines)
        if is_whole and _reads_back(text, tokens, written, definitions):
            return text
    warnings.warn(f"{text[:60]!r} would break its markup, so the source was kept", stacklevel=1)
    return ""


def escape(text: str) -> str:
    """Text as Markdown, away from the start of a line."""
    text = re.sub(r"&(?=#?\w+;)", "&amp;", one_line(text))
    text = _MARKS.sub(_escape_mark, text)
    text = re.sub(r"\\\\\Z", "&#92;", text)  # before the bar of a table, even `\\` escapes it
    text = re.sub(r"<(?! )", "&lt;", text).replace("\xa0", "&nbsp;").replace("{", "&#123;")
    while (defused := EXTENSIONS.sub(_defuse, text)) != text:
        text = defused
    return text


def _escape_mark(mark: re.Match[str]) -> str:
    """MkDocs would show a backslash before these three."""
    return _reference(mark) if mark[0] in "~|$" else f"\\{mark[0]}"


def _defuse(extension: re.Match[str]) -> str:
    if extension["pair"]:
        return re.sub("[+=^]", _reference, extension[0])
    return re.sub(r"[:.\[]", _reference, extension[0], count=1)


def _reference(character: re.Match[str]) -> str:
    return f"&#{ord(character[0])};"


def _spell(tokens: Sequence[Token], index: int, style: str, is_padded: bool) -> str:
    token = tokens[index]
    before = tokens[index - 1] if index else None
    after = tokens[index + 1] if index + 1 < len(tokens) else None
    if token.kind is TokenKind.TRANSLATION:
        return _spell_text(token.text, before, after)
    if _is_emphasis(token) and style == "asterisks":
        return token.source.replace("_", "*")
    if _is_emphasis(token) and style == "tags":
        return f"<{token.name}>" if token.kind is TokenKind.OPEN else f"</{token.name}>"
    if (
        is_padded
        and token.kind in (TokenKind.CODE, TokenKind.ASIDE)
        and token.name != PROTECTED_TEXT
    ):
        left = " " if before and not (before.text or before.source).endswith(" ") else ""
        right = " " if after and not (after.text or after.source).startswith(" ") else ""
        return left + token.source + right
    return token.source


def _spell_text(text: str, before: Token | None, after: Token | None) -> str:
    if before is None or before.kind is TokenKind.BOUNDARY or re.search(r"[\r\n]", before.source):
        text = _BLOCK_START.sub(r"\1\\", escape(text.lstrip(" \t\r\n")))
        if text.startswith(("=", ":")) or LINE_MARKUP.match(text):
            text = re.sub(r"\A(.)\1*", lambda run: re.sub(".", _reference, run[0]), text)
    else:
        text = escape(text)
    if after is None or after.kind in (TokenKind.SPACE, TokenKind.BOUNDARY):
        return text.rstrip(" \t")
    if after.source.startswith("[") and text.endswith("!"):
        return text[:-1] + r"\!"
    return text


def _with_addresses_apart(tokens: Sequence[Token], written: Sequence[str]) -> Iterator[str]:
    """On GitHub a bare address runs to the next space, and `www.` must also follow one."""
    for index, (token, spelling) in enumerate(zip(tokens, written, strict=True)):
        if token.name == "url":
            before = written[index - 1] if index else ""
            after = "".join(written[index + 1 : index + 5])  # past any closing marks
            if spelling.startswith("www.") and not _BEFORE_ADDRESS.search(before):
                spelling = " " + spelling
            if not _AFTER_ADDRESS.match(after) and tokens[index + 1].kind is not TokenKind.TEXT:
                spelling += " "
        yield spelling


def _lines(tokens: Sequence[Token], written: Iterable[str], prefix: str) -> list[str]:
    """The text up to and with each hard line break, after `prefix`."""
    lines = [[prefix]]
    for token, spelling in zip(tokens, written, strict=True):
        lines[-1].append(spelling)
        if token.name == "hardbreak":
            lines.append([prefix])
    return ["".join(line) for line in lines]


def _is_emphasis(token: Token) -> bool:
    return token.kind in (TokenKind.OPEN, TokenKind.CLOSE) and token.source[0] in "*_~"


def _reads_back(
    text: str, tokens: Sequence[Token], written: Sequence[str], definitions: dict[str, Any]
) -> bool:
    """Whether the parser finds just the markup that is meant, and each `*` on its right side."""
    meant = []
    for token, spelling in zip(tokens, written, strict=True):
        if token.name == FORMULA:
            meant += _markup_in(spelling, definitions)
        elif token.kind not in (TokenKind.TEXT, TokenKind.SPACE, TokenKind.TRANSLATION):
            opens = token.kind is TokenKind.OPEN and spelling[0] in "*_~"
            meant += [] if token.name == PROTECTED_TEXT else [(_unquoted(spelling).strip(), opens)]
    return _markup_in(_unquoted(text), definitions) == meant


def _markup_in(text: str, definitions: dict[str, Any]) -> list[tuple[str, bool]]:
    return [
        (text[start:end].strip(), token.type in ("em_open", "strong_open", "s_open"))
        for start, end, token in inline_markup(text, definitions)
    ]


def _is_one_paragraph(lines: Sequence[str]) -> bool:
    """Whether no tag has moved to the start of a line, where it would begin a block."""
    # What follows any other line ending is as in the source, and indentation keeps it harmless.
    indented = (_unquoted(line).strip(" \n").replace("\n", "\n    ") for line in lines)
    blocks = parser().parse("\n".join(indented))
    return [block.type for block in blocks] == ["paragraph_open", "inline", "paragraph_close"]


def _unquoted(text: str) -> str:
    """Without the marks of the quotations and lists that the paragraph stands in."""
    return re.sub(r"(?:\r\n?|\n)(?:[ \t]*>(?=[ \t>]))*[ \t]*", "\n", text)
