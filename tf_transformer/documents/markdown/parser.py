"""markdown-it with GitHub's extensions, made to tell where inline markup stands in the source."""

import re
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

from markdown_it import MarkdownIt
from markdown_it.rules_core import StateCore
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token
from mdit_py_plugins.admon import admon_plugin
from mdit_py_plugins.dollarmath import dollarmath_plugin
from mdit_py_plugins.footnote import footnote_plugin

from tf_transformer.documents.html import TEMPLATE_STATEMENT, TEMPLATE_VALUE
from tf_transformer.errors import InputError

MAX_DEPTH, MAX_TOKENS, MAX_PARAGRAPH = 60, 300_000, 50_000
_URL_CHARACTER = r"""[^\s<>()\[\]`"\u3000-\u303f\uff00-\uff65]"""
_MAILBOX = r"(?<![A-Za-z0-9.+-])[A-Za-z0-9][A-Za-z0-9._+-]{0,63}@"
_BRACES = r"\{(?:[^{}\n]|\{[^{}\n]{0,200}+\}){0,500}+\}"
_TEMPLATE_TAG = rf"\{{\{{[<%](?:(?!\{{\{{).)*?[%>]\}}\}}|{TEMPLATE_STATEMENT}"
_SYMBOL = r"[-=/:+^%@;?!|]"
# Site generators add to CommonMark, each in its own way. So what is not plainly prose stays.
# That is any line that begins with a run of symbols, and the options under it.
LINE_MARKUP = re.compile(
    rf"""[ ]*+(?:
        (?:([=/:+^%@;?!])\1\1|{_SYMBOL}{{2}}(?:{_SYMBOL}|[<>\d])++(?!\S)|\*\[[^\[\]\n]++\]:).*+
        (?:\n[ ]*+:?[a-z][\w-]*+:(?!\S).*+)*+
        |[:~][ \t]++  # a definition, whose text is prose
    )""",
    re.VERBOSE,
)
# Within a line, it is an address, and anything in braces or between doubled symbols.
EXTENSIONS = re.compile(
    rf"""(?P<url>(?<![A-Za-z0-9])(?:(?:https?|ftp)://|www\.)[A-Za-z0-9][A-Za-z0-9.:@%_-]*
        (?:[/?\#](?:{_URL_CHARACTER}|\({_URL_CHARACTER}*+\))*)?(?<![?!.,:;*_~'])
        |{_MAILBOX}[A-Za-z0-9-]+(?:\.[A-Za-z0-9-]+)+)
    |(?P<footnote_ref>\[\^[^\s\[\]\\]++\](?!\())
    |(?P<directive>(?-x:{_TEMPLATE_TAG})
        |(?=\{{(?:[ _]?[\#.:/]|[ _]?[\w-]{{1,40}}[=≈]))(?-x:{_BRACES})  # attributes, or a comment
        |\[![A-Za-z]+\](?![(\[])  # the kind of an alert
        |\[(?:TOC|toc)\](?![(\[]))
    |(?P<value>(?-x:{TEMPLATE_VALUE})
        |\$?(?-x:{_BRACES})(?:`[^`\n]+`)?  # with MyST's roles
        |\[\[[^\[\]\n]{{1,200}}\]\](?![(\[])  # a wiki link
        |(?<![\w+=^])(?P<pair>\+\+|==|\^\^)[^\s=+^][^\n=^]{{0,200}}?(?<!\s)(?P=pair)(?!\w)
        |(?<![\w:]):[a-z+][a-z0-9_+-]{{0,40}}:(?![\w:/]))  # an emoji
    """,
    re.VERBOSE,
)
_IN_BRACES = re.compile(rf"(?!\{{\#\s)(?:{_TEMPLATE_TAG}|{TEMPLATE_VALUE}|{_BRACES})")
_MASK = str.maketrans(" \t\"'|=", "__″′¦≈")
_ATTRIBUTES = re.compile(_BRACES)
_TAKE_ATTRIBUTES = ("link_close", "image", "code_inline", "value")
_MARGIN = 200  # characters
_Rule = Callable[[StateInline, bool], bool]


class Markup(NamedTuple):
    """A token of markdown-it's that is written at `[start:end]`."""

    start: int
    end: int
    token: Token


@cache
def parser() -> MarkdownIt:
    """The parser, which keeps no state."""
    options = {"html": True, "tasklists": True, "strikethrough_single_tilde": True}
    markdown = MarkdownIt("js-default", options)
    markdown.validateLink = lambda url: True  # type: ignore[method-assign]  # nothing is rendered
    markdown.use(footnote_plugin, inline=False, move_to_end=False)
    markdown.disable("footnote_ref")  # its time is quadratic, so `_extension` finds these
    markdown.use(
        dollarmath_plugin,
        allow_space=False,
        allow_digits=False,
        double_inline=True,
        allow_blank_lines=False,
    )
    markdown.use(admon_plugin)
    markdown.disable("inline")  # `inline_markup` does that, on the source as it is written

    inline = markdown.inline
    inline.ruler.before("text", "extension", _extension)
    # Plain text ends at punctuation, and must now also end where an address begins.
    address = rf"(?:https?|ftp)://|www\.|{_MAILBOX}"
    inline.terminator_re = re.compile(f"{inline.terminator_re.pattern}|{address}")
    names, rules = inline.ruler.get_active_rules(), inline.ruler.getRules("")
    for name, rule in zip(names, rules, strict=True):
        if name != "text":
            inline.ruler.at(name, _recording(name, rule))
    return markdown


class _BoundedTokens(list[Token]):
    """markdown-it would drop what is nested deeply, and pad short rows of a table without end."""

    def __init__(self, name: str, most: int) -> None:
        self._name, self._most = name, most

    def append(self, token: Token) -> None:
        if token.level > MAX_DEPTH:
            raise InputError(f"{self._name} nests over {MAX_DEPTH // 2} lists or quotations")
        if len(self) > self._most:
            raise InputError(f"{self._name} has too many paragraphs or cells of tables: split it")
        super().append(token)


def block_tokens(text: str, definitions: dict[str, Any], name: str) -> list[Token]:
    """The blocks of a document. `name` stands for it in errors."""
    tokens = _BoundedTokens(name, min(2 * len(text) + 10_000, MAX_TOKENS))
    state = StateCore(text, parser(), definitions)
    state.tokens = tokens
    parser().core.process(state)
    for token in tokens:  # markdown-it copies the rest of a paragraph at each `<`
        if token.type == "inline" and token.map and len(token.content) > MAX_PARAGRAPH:
            raise InputError(
                f"{name} has a paragraph of over {MAX_PARAGRAPH:,} characters: split it"
            )
    return tokens


def with_braces_masked(text: str) -> str:
    """A text of the same length, in which what stands in braces cuts no address, tag or cell."""
    return _IN_BRACES.sub(lambda found: found[0].translate(_MASK), text)


def inline_markup(text: str, definitions: dict[str, Any]) -> list[Markup]:
    """The markup in a paragraph, in order. What lies between is text, perhaps with escapes."""
    found: list[Markup] = []
    text = with_braces_masked(text)
    for token in parser().inline.parse(text, parser(), definitions, []):
        if token.type in ("text", "text_special", "softbreak") or "span" not in token.meta:
            continue
        start, end = token.meta["span"]
        # Each `*` was a token, and of the two that make `**`, the inner one is kept.
        if token.type == "strong_open":
            start -= 1
        elif token.type == "strong_close":
            end += 1
        is_attached = found and found[-1].end == start and found[-1].token.type in _TAKE_ATTRIBUTES
        if is_attached and _ATTRIBUTES.fullmatch(text, start, end):  # `[a](b){ .button }`
            found[-1] = found[-1]._replace(end=end)
        else:
            found.append(Markup(start, end, token))
    return found


def _extension(state: StateInline, silent: bool) -> bool:
    place = state.src, state.pos, state.posMax
    is_line_start = (
        not state.src[max(state.pos - _MARGIN, 0) : state.pos].rpartition("\n")[2].strip(" ")
    )
    found = (is_line_start and LINE_MARKUP.match(*place)) or EXTENSIONS.match(*place)
    # A silent rule is helping to find the end of a link's text, where brackets must be counted.
    if not found or (silent and "]" in found[0]):
        return False
    if not silent:
        state.push(found.lastgroup or "directive", "", 0)
    state.pos = found.end()
    return True


def _recording(name: str, rule: _Rule) -> _Rule:
    """The rule, which now notes in each token's `meta` the span that it was made from."""

    def record(state: StateInline, silent: bool) -> bool:
        start, count = state.pos, len(state.tokens)
        is_match = rule(state, silent)
        if not is_match or len(state.tokens) == count:
            return is_match
        end, last = state.pos, state.tokens[-1]
        if name == "emphasis":
            for position, token in enumerate(state.tokens[start - end :], start):
                token.meta["span"] = position, position + 1
        elif name == "link":
            opening = next(token for token in state.tokens[count:] if token.type == "link_open")
            opening.meta["span"] = start, start + 1
            last.meta["span"] = state.md.helpers.parseLinkLabel(state, start), end
        elif name == "autolink":
            last.type, last.meta["span"] = "autolink", (start, end)
        elif last.type == "hardbreak" and name == "newline":
            spaces = start
            while state.src[spaces - 1] == " ":
                spaces -= 1
            last.meta["span"] = spaces, end
        else:
            last.meta["span"] = start, end
        return True

    return record
