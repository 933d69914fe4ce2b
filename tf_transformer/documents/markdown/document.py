"""Finds each paragraph, heading and table cell in the source of a Markdown document."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple
from urllib.parse import unquote

from markdown_it.common.utils import unescapeAll

from tf_transformer.documents import html
from tf_transformer.documents.inline import Token, TokenKind, text_tokens, translate_tokens, write
from tf_transformer.documents.job import DocumentJob
from tf_transformer.documents.markdown.front_matter import FRONT_MATTER, front_matter_edits
from tf_transformer.documents.markdown.not_prose import is_code, without_code_between_tags
from tf_transformer.documents.markdown.parser import block_tokens, inline_markup, with_braces_masked
from tf_transformer.documents.markdown.writing import PROTECTED_TEXT, escape, write_inline
from tf_transformer.documents.splicing import Edit, line_starts, splice

_TAG_OF_MARKUP = {"em": "em", "strong": "strong", "s": "del", "link": "a"}
_KIND_OF_MARKUP = {
    "hardbreak": TokenKind.BOUNDARY,
    "directive": TokenKind.BOUNDARY,
    "footnote_ref": TokenKind.NOTE,
}
_TAB = re.compile(r'(?<![^\r\n])([ >]*+)===[ +!][ "]')
_LINK_TITLE = re.compile(r"""\s(["'])((?:\\.|(?!\1)[^\\\r\n])*)\1\s*\)\Z""")


class _Block(NamedTuple):
    type: str  # "html_block", or what holds the text: "paragraph_open", "td_open", ...
    start: int
    end: int
    quote_depth: int
    heading: str  # its tag, such as "h2", if it is one


def translate_markdown(text: str, job: DocumentJob) -> str:
    """A Markdown document, translated."""
    front_matter = FRONT_MATTER.match(text)
    if not front_matter:
        return _Body(text, job).translated()
    head = splice(front_matter[0], front_matter_edits(front_matter, job))
    return head + _Body(text[front_matter.end() :], job).translated()


class _Body:
    def __init__(self, text: str, job: DocumentJob) -> None:
        self._text = text
        self._job = job
        self._html = html.HtmlReader(text, job)
        self._definitions: dict[str, Any] = {}  # of links and footnotes
        self._linked = {unquote(each) for each in re.findall(r"""[(<"'\s]#([^\s()<>"']+)""", text)}
        self._headings: Counter[tuple[str, str]] = Counter()

    def translated(self) -> str:
        edits = []
        for block in self._blocks():
            source = self._text[block.start : block.end]
            masked = _masked(source, block.quote_depth)
            if block.type == "html_block":
                translation = self._html_block(source, masked)
            else:
                translation = self._inline(source, masked, block.type == "paragraph_open")
            if block.heading:
                translation = self._anchors(block.heading, masked, translation) + translation
            edits.append(Edit(block.start, block.end, translation))
        return splice(self._text, edits)

    def _blocks(self) -> Iterator[_Block]:
        """markdown-it gives a block's lines and its content, which is looked for in them."""
        text = with_braces_masked(without_code_between_tags(self._text.replace("\0", "\ufffd")))
        text = _TAB.sub(r"\1!!! _", text)  # its content is indented as that of a box is
        lines, parent, heading, depth, end = line_starts(text), "", "", 0, 0
        for token in block_tokens(text, self._definitions, self._job.name):
            depth += {"blockquote_open": 1, "blockquote_close": -1}.get(token.type, 0)
            content = token.content.strip(" \t\n")
            is_prose = token.type == "inline" and parent != "admonition_title_open"
            if (is_prose or token.type == "html_block") and content and token.map:
                first, last = token.map[0], token.map[1] - 1
                if parent in ("th_open", "td_open"):
                    written = content.replace("|", r"\|")
                    start = text.index(written, max(end, lines[first]))
                    end = start + len(written)
                else:
                    head, tail = (
                        content.partition("\n")[0],
                        content.rpartition("\n")[2].lstrip(" \t"),
                    )
                    start = text.rindex(head, lines[first], lines[first + 1])
                    end = text.rindex(tail, start, lines[last + 1]) + len(tail)
                kind = parent if is_prose else token.type
                may_be_code = kind == "html_block" or (
                    kind == "paragraph_open" and token.level == 1
                )
                if heading or not (may_be_code and is_code(self._text[start:end], kind)):
                    yield _Block(kind, start, end, depth, heading)
            heading = token.tag if token.type == "heading_open" else ""
            is_underlined = token.type == "heading_open" and token.markup in ("=", "-")
            parent = "paragraph_open" if is_underlined else token.type  # it begins a line too

    def _anchors(self, tag: str, heading: str, translation: str) -> str:
        """Keeps the ids that a heading had, as GitHub and MkDocs make them, for links to it."""
        old, new = (self._slugs(each) for each in (heading, translation))
        ids = []
        for joint, slug in old.items():  # a second heading of one text gets a number
            earlier = self._headings[joint, slug]
            self._headings[joint, slug] += 1
            if slug and (slug != new[joint] or earlier) and translation != heading:
                ids.append(f"{slug}{joint}{earlier}" if earlier else slug)
        # Other pages link to a page, and not to its title.
        ids = [each for each in dict.fromkeys(ids) if tag != "h1" or each in self._linked]
        has_id = re.search(r"\{[^{}]*#[^{}]*\}\Z", heading)
        return "" if has_id else "".join(f'<a id="{each}"></a>' for each in ids)

    def _slugs(self, heading: str) -> dict[str, str]:
        """GitHub's and MkDocs's, by the character that each puts before a number."""
        words, position = [], 0
        for start, end, token in inline_markup(heading, self._definitions):
            words += [unescapeAll(heading[position:start])]
            words += [token.content] if token.type == "code_inline" else []
            position = end
        text = ("".join(words) + unescapeAll(heading[position:])).strip().lower()
        in_ascii = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()
        return {
            "-": re.sub(r"[^\w -]", "", text).replace(" ", "-"),
            "_": re.sub(r"[-\s]+", "-", re.sub(r"[^\w\s-]", "", in_ascii).strip()),
        }

    def _html_block(self, source: str, masked: str) -> str:
        tokens = list(self._html.read(source, masked))
        # An inline tag begins a block of HTML only while it is alone on its line.
        if len(tokens) > 1 and tokens[1].kind is TokenKind.SPACE:
            tokens[1] = Token(TokenKind.BOUNDARY, tokens[1].source)
        return write(translate_tokens(tokens, self._job.translate), html.escape)

    def _inline(self, source: str, masked: str, is_paragraph: bool) -> str:
        depth = len(self._html.open_elements)
        tokens = list(self._tokens(source, masked))
        # A tag that is only mentioned must not affect the next paragraph.
        del self._html.open_elements[depth:]
        tokens = translate_tokens(tokens, self._job.translate)
        if all(token.kind is not TokenKind.TRANSLATION for token in tokens):
            return write(tokens, escape)
        tokens = list(map(_with_label, tokens))
        return write_inline(tokens, self._definitions, is_paragraph) or source

    def _tokens(self, source: str, masked: str) -> Iterator[Token]:
        position = link_start = 0
        has_title = False
        for start, end, token in inline_markup(masked, self._definitions):
            yield from self._text_tokens(source[position:start], masked[position:start])
            position, written = end, source[start:end]
            name, _, side = token.type.rpartition("_")
            if token.type == "html_inline":
                yield from self._html.read(written, masked[start:end])
            elif token.type == "image":
                yield self._image(
                    written, masked[start:end], len(token.content), "title" in token.attrs
                )
            elif token.type == "link_close":
                written = self._with_title_translated(written) if has_title else written
                yield Token(TokenKind.CLOSE, written, source[link_start:start], "a")
            elif name in _TAG_OF_MARKUP:
                if name == "link":
                    link_start, has_title = end, "title" in token.attrs
                yield Token(
                    TokenKind.OPEN if side == "open" else TokenKind.CLOSE,
                    written,
                    name=_TAG_OF_MARKUP[name],
                )
            else:
                yield Token(
                    _KIND_OF_MARKUP.get(token.type, TokenKind.CODE), written, name=token.type
                )
        yield from self._text_tokens(source[position:], masked[position:])

    def _text_tokens(self, source: str, masked: str) -> Iterator[Token]:
        if self._html.is_translating:
            yield from text_tokens(source, unescapeAll, masked)
        elif source:
            yield Token(TokenKind.CODE, source, name=PROTECTED_TEXT)

    def _image(self, source: str, masked: str, alt_length: int, has_title: bool) -> Token:
        alt = slice(len("!["), len("![") + alt_length)
        if "![" in source[alt]:  # each image within an image would be parsed once more
            return Token(TokenKind.ASIDE, source)
        translation = self._inline(source[alt], masked[alt], is_paragraph=False)
        target = source[alt.stop :]
        closing = Token(
            TokenKind.CLOSE,
            self._with_title_translated(target) if has_title else target,
            source[alt],
            "a",
        )
        if translation != source[alt]:
            closing = _with_label(closing)
        return Token(TokenKind.ASIDE, f"![{translation}{closing.source}")

    def _with_title_translated(self, target: str) -> str:
        title = _LINK_TITLE.search(target)
        if not title:
            return target
        tokens = translate_tokens(self._text_tokens(title[2], title[2]), self._job.translate)
        translation = write(tokens, lambda text: escape(text).replace(title[1], "\\" + title[1]))
        return splice(target, [Edit(*title.span(2), translation)])


def _with_label(token: Token) -> Token:
    """`[text]` finds its target by its text, so its translation must be `[texte][text]`."""
    end, brace, attributes = token.source.partition("{")
    if token.kind is TokenKind.CLOSE and end in ("]", "][]"):
        return Token(TokenKind.CLOSE, f"][{token.text}]{brace}{attributes}", name="a")
    return token


def _masked(source: str, quote_depth: int) -> str:
    """What the parser sees of a block, at the same offsets: the `>` of quotations are spaces."""
    margin = re.compile(rf"(?:\r\n?|\n)(?:[ \t]*>){{0,{quote_depth}}}")
    return margin.sub(lambda found: "\n".ljust(len(found[0])), source)
