"""From a format's flat tokens to segments, and from their translations back to tokens."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from itertools import groupby
from typing import TypeAlias

from tf_transformer.documents.job import TranslateSegment
from tf_transformer.documents.markup import Segment, Tagged, Verbatim, joined
from tf_transformer.documents.wrapping import line_joint

# Deeper tags stay in place, so that no file can exhaust the stack.
_MAX_DEPTH = 30
FORMULA, _LONGEST_FORMULA = "#formula", 500
_LAYOUT = re.compile(r"(\A[ \t\r\n]+|[ \t\r\n]{2,}|[\t\r\n]| \Z)")
# What stands beside a subscript or a superscript in a formula: H₂O, NaHCO₃, km², mc².
_SYMBOL_BEFORE = re.compile(r"(?<![A-Za-z])(?:(?:[A-Z][a-z]?){1,6}|[a-z]{1,2})\Z")
_SYMBOL_AFTER = re.compile(r"(?:[A-Z][a-z]?){1,6}(?![A-Za-z])")
_RAISED_OR_LOWERED = ("sub", "sup", "del")  # the last is Markdown's `H~2~O`


class TokenKind(Enum):
    """What a token is to the sentence around it."""

    TEXT = auto()
    SPACE = auto()  # layout, which is read as one space
    CODE = auto()  # a part of the sentence that is not translated
    ASIDE = auto()  # no part of the sentence, such as an image or a comment
    NOTE = auto()  # follows the word before it, as the mark of a footnote does
    OPEN = auto()
    CLOSE = auto()
    BOUNDARY = auto()  # stays in place, and no sentence crosses it
    TRANSLATION = auto()  # new text, which has no source and has yet to be escaped


@dataclass(frozen=True, slots=True)
class Token:
    """A stretch of a document."""

    kind: TokenKind
    source: str  # as it is written
    text: str = ""  # as it is read, without escapes
    name: str = ""  # the same in an opening tag and its closing tag


@dataclass(frozen=True)
class _Element:
    opening: Token
    children: Sequence["_Node"]
    closing: Token


_Node: TypeAlias = Token | _Element


def text_tokens(
    source: str, unescape: Callable[[str], str], masked: str | None = None
) -> Iterator[Token]:
    """Text in which line breaks and runs of spaces are only layout.

    `masked` is `source` with spaces for whatever else is layout, such as the `>` of a quotation.
    """
    start = 0
    for index, part in enumerate(_LAYOUT.split(masked or source)):
        written = source[start : start + len(part)]
        start += len(part)
        if part:
            is_layout = index % 2 == 1
            yield Token(TokenKind.SPACE if is_layout else TokenKind.TEXT, written, unescape(part))


def translate_tokens(tokens: Iterable[Token], translate: TranslateSegment) -> list[Token]:
    """The tokens with their prose translated. Where that changes nothing, they are the same."""
    translated: list[Token] = []
    for is_boundary, nodes in groupby(_nest(_with_formulas(tokens)), _is_boundary):
        run = list(nodes)
        translated += _flatten(run) if is_boundary else _translate_run(run, translate)
    return translated


def write(tokens: Iterable[Token], escape: Callable[[str], str]) -> str:
    """The source of the tokens, in which `escape` keeps new text from being markup."""
    return "".join(
        escape(token.text) if token.kind is TokenKind.TRANSLATION else token.source
        for token in tokens
    )


def _with_formulas(tokens: Iterable[Token]) -> list[Token]:
    """Makes one token of a formula such as `H<sub>2</sub>O`, whose letters are no words."""
    done: list[Token] = []
    for token in tokens:
        if token.kind is TokenKind.TEXT and done and done[-1].name == FORMULA:
            if symbol := _SYMBOL_AFTER.match(token.source):
                done[-1] = Token(TokenKind.CODE, done[-1].source + symbol[0], name=FORMULA)
                token = Token(
                    TokenKind.TEXT, token.source[symbol.end() :], token.text[symbol.end() :]
                )
            if not token.source:
                continue
        done.append(token)
        if token.kind is TokenKind.CLOSE and token.name in _RAISED_OR_LOWERED and len(done) > 3:
            before, opening, index, _ = done[-4:]
            written = opening.source + index.source + token.source
            if (
                opening.kind is not TokenKind.OPEN
                or index.kind is not TokenKind.TEXT
                or len(index.text) > 3
            ):
                continue
            symbol = _SYMBOL_BEFORE.search(before.source[-13:])
            if before.name == FORMULA and len(before.source) < _LONGEST_FORMULA:
                done[-4:] = [Token(TokenKind.CODE, before.source + written, name=FORMULA)]
            elif before.kind is TokenKind.TEXT and symbol and symbol[0]:
                end = -len(symbol[0])
                rest = [Token(TokenKind.TEXT, before.source[:end], before.text[:end])]
                formula = Token(TokenKind.CODE, symbol[0] + written, name=FORMULA)
                done[-4:] = [*(rest if rest[0].source else []), formula]
    return done


def _nest(tokens: Iterable[Token]) -> list[_Node]:
    """Pairs tags into elements. One that has no partner, or a boundary inside, stays single."""
    nodes: list[_Node] = []
    opened: list[tuple[int, Token]] = []
    for token in tokens:
        if token.kind is TokenKind.CLOSE and opened and opened[-1][1].name == token.name:
            start, opening = opened.pop()
            nodes[start:] = [_Element(opening, nodes[start + 1 :], token)]
            continue
        if token.kind in (TokenKind.BOUNDARY, TokenKind.CLOSE):
            opened.clear()
        elif token.kind is TokenKind.OPEN and len(opened) < _MAX_DEPTH:
            opened.append((len(nodes), token))
        elif token.kind is TokenKind.OPEN:
            opened.clear()
        nodes.append(token)
    return nodes


def _flatten(nodes: Iterable[_Node]) -> Iterator[Token]:
    for node in nodes:
        if isinstance(node, _Element):
            yield from (node.opening, *_flatten(node.children), node.closing)
        else:
            yield node


def _is_boundary(node: _Node) -> bool:
    return isinstance(node, Token) and node.kind in (
        TokenKind.BOUNDARY,
        TokenKind.OPEN,
        TokenKind.CLOSE,
    )


def _has_words(node: _Node) -> bool:
    tokens = _flatten([node])
    return any(
        token.kind is TokenKind.TEXT and any(map(str.isalpha, token.text)) for token in tokens
    )


def _is_read(node: _Node) -> bool:
    return any(token.kind in (TokenKind.TEXT, TokenKind.CODE) for token in _flatten([node]))


def _is_note(node: _Node) -> bool:
    if isinstance(node, _Element):
        return node.opening.name in ("sup", "rt", "rp") and not _has_words(node)
    return node.kind is TokenKind.NOTE


def _is_label(element: _Element) -> bool:
    """As `**Note:**` is, which is no part of the sentence after it."""
    return _text([element]).endswith((":", "："))


def _translate_run(run: Sequence[_Node], translate: TranslateSegment) -> Iterator[Token]:
    worded = [node for node in run if _has_words(node)]
    elements = [node for node in worded if isinstance(node, _Element)]
    is_menu = all(element.opening.name == "a" for element in elements)
    if len(elements) == len(worded) and (len(elements) == 1 or is_menu):
        # Tags around all the words, or a row of links, need not pass through the model.
        for node in run:
            if isinstance(node, _Element):
                yield from (node.opening, *_translate_run(node.children, translate), node.closing)
            else:
                yield node
        return
    if run[0] is worded[0] and isinstance(run[0], _Element) and _is_label(run[0]):
        yield from _translate_run(run[:1], translate)
        run = run[1:]  # which has words too, or the label would be the only element
    read = [index for index, node in enumerate(run) if _is_read(node)]
    start, end = read[0], read[-1] + 1
    segment = _segment(run[start:end])
    translation = translate(segment)
    yield from _flatten(run[:start])
    yield from _flatten(run[start:end]) if translation is segment else _tokens(translation)
    yield from _flatten(run[end:])


def _segment(nodes: Sequence[_Node]) -> Segment:
    parts: list[str | Verbatim | Tagged] = []
    for index, node in enumerate(nodes):
        if isinstance(node, _Element) and _has_words(node):
            parts.append(Tagged(node, _segment(node.children)))
        elif _is_note(node):
            parts.append(Tagged(node, []))
        elif isinstance(node, _Element) or node.kind in (TokenKind.CODE, TokenKind.ASIDE):
            parts.append(Verbatim(node))
        elif node.kind is TokenKind.TEXT:
            parts.append(node.text)
        elif node.text.strip(" \t"):
            before, after = nodes[max(index - 1, 0) : index], nodes[index + 1 : index + 2]
            parts.append(line_joint(_text(before), _text(after)))
        else:
            parts.append(" ")
    return joined(parts)


def _text(nodes: Sequence[_Node]) -> str:
    return "".join(token.text for token in _flatten(nodes) if token.kind is TokenKind.TEXT)


def _tokens(segment: Segment) -> Iterator[Token]:
    for part in joined(segment):
        if isinstance(part, str):
            yield Token(TokenKind.TRANSLATION, "", part)
        elif isinstance(part, Verbatim) or _is_note(part.payload):
            yield from _flatten([part.payload])
        else:
            yield from (part.payload.opening, *_tokens(part.content), part.payload.closing)
