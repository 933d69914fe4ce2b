"""HTML, through turbohtml's WHATWG tokenizer. Markdown reads its raw HTML here too."""

import html
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import turbohtml
from turbohtml import TokenType

from tf_transformer.data.languages import primary_code
from tf_transformer.documents.inline import Token, TokenKind, text_tokens, translate_tokens, write
from tf_transformer.documents.job import DocumentJob
from tf_transformer.documents.markup import Segment
from tf_transformer.documents.splicing import Edit, attributes, line_starts, splice
from tf_transformer.documents.wrapping import one_line


def _names(names: str) -> frozenset[str]:
    return frozenset(names.split())


# These end a paragraph whose end tag was left out.
_BLOCKS = _names(
    """address article aside blockquote center dd details dialog dir div dl dt fieldset figcaption
    figure footer form h1 h2 h3 h4 h5 h6 header hgroup hr li main menu nav ol p pre search section
    summary table ul"""
)
# No sentence crosses these. Any other element is inline, as it is to a browser.
_BOUNDARIES = _BLOCKS | _names(
    """area audio base body br button canvas caption col colgroup datalist frame frameset head html
    iframe label legend link map meta noembed noframes noscript object optgroup option param
    plaintext script select source style tbody td template textarea tfoot th thead title tr
    track video xmp"""
)
_VOID = _names("area base br col embed frame hr img input link meta param source track wbr")
_NOT_PROSE = _names(
    """code iframe kbd math noembed noframes plaintext pre rp rt samp script style svg textarea
    tt var xmp"""
)
# A start tag, and the open elements that it ends.
_IMPLIED_ENDS = {
    **dict.fromkeys(_BLOCKS, _names("p")),
    **dict.fromkeys(("dt", "dd"), _names("p dt dd")),
    **dict.fromkeys(("td", "th"), _names("p td th")),
    **dict.fromkeys(("tbody", "tfoot"), _names("p td th tr thead tbody caption")),
    "tr": _names("p td th tr caption"),
    "li": _names("p li"),
    **dict.fromkeys(("rp", "rt"), _names("rp rt")),
    "option": _names("option"),
    "optgroup": _names("option optgroup"),
    "body": _names("head"),
}
_MAX_OPEN_ELEMENTS = 512  # as in browsers
_PROSE_ATTRIBUTES = _names(
    """alt title placeholder aria-label aria-description aria-placeholder aria-roledescription
    aria-valuetext"""
)
_PROSE_OF_ELEMENT = {"th": "abbr", **dict.fromkeys(("optgroup", "option", "track"), "label")}
_PROSE_META = re.compile(r"(?i)(?:og:|twitter:)?(?:description|title|keywords|image:alt)")
# The tags of template languages. Escaping would break them, so they are never taken for text.
TEMPLATE_VALUE = r"\{\{\{?[^{}\r\n]{0,500}\}?\}\}"
# None reads past the start of another, so many starts cost no more than one.
TEMPLATE_STATEMENT = r"\{%(?:(?!\{%)[^\r\n])*?%\}|\{\#\s(?:(?!\{\#)[^\r\n])*?\#\}"
_TEMPLATE = re.compile(
    rf"(?P<value>{TEMPLATE_VALUE}|<[%?]=(?:(?!<[%?]).){{0,500}}?[%?]>)"
    rf"|{TEMPLATE_STATEMENT}|<\?php\b.*?(?:\?>|\Z)|<%[ @#-](?:(?!<%).){{0,500}}?%>",
    re.DOTALL,
)
# In XHTML and SVG these may close themselves, but the tokenizer would read on to an end tag.
_EMPTY_RAW_TEXT = re.compile(r"<(script|style|title|textarea|iframe)\b[^<>\r\n]*/>(?![^<]*</\1)")
_UNFINISHED_MARKUP = re.compile(r"<[A-Za-z!/]")


def translate_html(text: str, job: DocumentJob) -> str:
    """A page or a fragment of HTML, translated."""
    is_changed = False

    def translate(segment: Segment) -> Segment:
        nonlocal is_changed
        translation = job.translate(segment)
        is_changed |= translation is not segment
        return translation

    tokens = HtmlReader(text, replace(job, translate=translate)).read(text)
    translation = write(translate_tokens(tokens, translate), escape)
    return translation if is_changed else text  # and then it keeps its `lang` too


def unescape(text: str) -> str:
    """HTML as text. A soft hyphen would cut its word in two."""
    return turbohtml.unescape(text).replace("\xad", "")


def escape(text: str) -> str:
    """Text as HTML."""
    escaped = html.escape(one_line(text), quote=False)
    escaped = escaped.replace("\xa0", "&#160;")  # XHTML lacks &nbsp;
    return re.sub(r"\{(?=[{%#])", "&#123;", escaped)


class _OpenElement(NamedTuple):
    name: str
    is_prose: bool  # not inside code
    is_allowed: bool  # by the nearest `translate` or `lang` attribute


class HtmlReader:
    """Makes tokens of a document's HTML, which may come in several pieces.

    Attributes that readers see are translated on the way, and `lang` becomes the target's.
    """

    def __init__(self, document: str, job: DocumentJob) -> None:
        self.open_elements = [_OpenElement("", is_prose=True, is_allowed=True)]
        self._job = job
        self._ever_closed = {name.lower() for name in re.findall(r"</([^\s<>/]+)", document)}

    @property
    def is_translating(self) -> bool:
        """Whether text is translated at the point that has been reached."""
        return self.open_elements[-1].is_prose and self.open_elements[-1].is_allowed

    def read(self, source: str, masked: str | None = None) -> Iterator[Token]:
        """The tokens of the next piece. `masked` is as for `text_tokens`."""
        masked = _TEMPLATE.sub(lambda tag: "_" * len(tag[0]), masked or source)
        masked = _EMPTY_RAW_TEXT.sub(lambda tag: "<br".ljust(len(tag[0]) - 1) + ">", masked)
        lines = line_starts(masked)
        tokens = list(turbohtml.tokenize(masked))
        starts = [lines[token.line - 1] + token.col for token in tokens]
        if skipped := source[: starts[0]] if starts else source:  # such as `</>`
            yield Token(TokenKind.BOUNDARY, skipped)
        for token, (start, end) in zip(tokens, pairwise([*starts, len(source)]), strict=True):
            piece = source[start:end], masked[start:end]
            if token.type is TokenType.START_TAG:
                yield self._start_tag(token, *piece)
            elif token.type is TokenType.END_TAG:
                yield self._end_tag(token.tag or "", piece[0])
            elif token.type is not TokenType.TEXT:
                yield Token(TokenKind.ASIDE, piece[0])
            elif self.open_elements[-1].name == "noscript" and "<" in piece[1]:
                yield from self._noscript(*piece)
            elif self.is_translating:
                yield from self._text(*piece)
            else:
                yield Token(TokenKind.CODE, piece[0])

    def _noscript(self, source: str, masked: str) -> Iterator[Token]:
        """The tokenizer leaves its content unread, as a browser that runs scripts would."""
        outside = self.open_elements
        self.open_elements = [outside[-1]._replace(name="")]
        yield from self.read(source, re.sub("(?i)<noscript", "<no-cript", masked))
        self.open_elements = outside

    def _text(self, source: str, masked: str) -> Iterator[Token]:
        is_title = self.open_elements[-1].name == "title"
        markup = None if is_title else _UNFINISHED_MARKUP.search(masked)
        end = markup.start() if markup else len(source)
        yield from _text_with_templates(source[:end], masked[:end])
        if markup:  # CDATA, or a tag that the end of the file cut off
            yield Token(TokenKind.BOUNDARY, source[end:])

    def _start_tag(self, token: turbohtml.Token, source: str, masked: str) -> Token:
        name = token.tag or ""
        while self.open_elements[-1].name in _IMPLIED_ENDS.get(name, ()):
            self.open_elements.pop()
        parent = self.open_elements[-1]
        is_allowed = self._is_allowed(token, parent.is_allowed)
        if is_allowed and parent.is_prose and name not in ("link", "style"):
            source = self._with_attributes_translated(token, source, masked)
        # An inline tag that is never closed is mostly a word in angle brackets: `<name>`.
        is_stray = name not in _BOUNDARIES and name not in self._ever_closed
        is_empty = name in _VOID or token.self_closing or is_stray
        if not is_empty and len(self.open_elements) < _MAX_OPEN_ELEMENTS:
            is_prose = parent.is_prose and name not in _NOT_PROSE
            self.open_elements.append(_OpenElement(name, is_prose, is_allowed))
        if name in _BOUNDARIES:
            return Token(TokenKind.BOUNDARY, source)
        return Token(TokenKind.ASIDE if is_empty else TokenKind.OPEN, source, name=name)

    def _end_tag(self, name: str, source: str) -> Token:
        for depth in range(len(self.open_elements) - 1, 0, -1):
            if self.open_elements[depth].name == name:
                del self.open_elements[depth:]
                break
        return Token(
            TokenKind.BOUNDARY if name in _BOUNDARIES else TokenKind.CLOSE, source, name=name
        )

    def _with_attributes_translated(self, token: turbohtml.Token, tag: str, masked: str) -> str:
        edits, own, language = [], _own_prose_attribute(token), self._job.target_tag
        if token.tag == "html" and language and token.attr("lang") is None:
            edits.append(Edit(len("<html"), len("<html"), f' lang="{language}"'))
        for name, start, end, quote in attributes(masked):
            if name.lower() in ("lang", "xml:lang"):
                if language and re.fullmatch("[A-Za-z0-9-]+", masked[start:end]):  # no template
                    edits.append(Edit(start, end, language))
            elif name.lower() in _PROSE_ATTRIBUTES or name.lower() == own:
                words = _text_with_templates(tag[start:end], masked[start:end])
                tokens = translate_tokens(words, self._job.translate)
                value = write(tokens, partial(_escape_attribute, quote=quote or '"'))
                if value != tag[start:end]:
                    edits.append(Edit(start, end, value if quote else f'"{value}"'))
        return splice(tag, edits)

    def _is_allowed(self, tag: turbohtml.Token, inherited: bool) -> bool:
        if "notranslate" in (tag.attr("class") or "").split():
            return False
        # A page's own `lang` is often only its template's, but a quotation's is meant.
        own = None if tag.tag in ("html", "body") else primary_code((tag.attr("lang") or "")[:40])
        if own and primary_code(self._job.source_language) not in (own, None):
            return False
        choice = str(tag.attr("translate")).lower()
        return {"no": False, "yes": True, "": True}.get(choice, inherited)


def _own_prose_attribute(tag: turbohtml.Token) -> str | None:
    if tag.tag == "meta" and _PROSE_META.fullmatch(tag.attr("name") or tag.attr("property") or ""):
        return "content"
    # A button that has a name sends its value to the server.
    is_button = (tag.attr("type") or "").lower() in ("button", "reset", "submit")
    if tag.tag == "input" and is_button and not tag.attr("name"):
        return "value"
    return _PROSE_OF_ELEMENT.get(tag.tag or "")


def _text_with_templates(source: str, masked: str) -> Iterator[Token]:
    start = 0
    for tag in _TEMPLATE.finditer(source):
        yield from text_tokens(source[start : tag.start()], unescape, masked[start : tag.start()])
        yield Token(TokenKind.CODE if tag["value"] else TokenKind.BOUNDARY, tag[0])
        start = tag.end()
    yield from text_tokens(source[start:], unescape, masked[start:])


def _escape_attribute(text: str, quote: str) -> str:
    # A bar would end the cell of a Markdown table that holds the tag.
    return escape(text).replace(quote, html.escape(quote)).replace("|", "&#124;")
