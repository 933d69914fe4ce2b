"""markdown-it with GitHub's extensions, made to tell where inline markup stands in the source."""

import re
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

from markdown_it import MarkdownIt
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token
from mdit_py_plugins.admon import admon_plugin
from mdit_py_plugins.dollarmath import dollarmath_plugin
from mdit_py_plugins.footnote import footnote_plugin

from tf_transformer.documents.html import TEMPLATE_STATEMENT, TEMPLATE_VALUE

_URL_CHARACTER = r"""[^\s<>()\[\]`"\u3000-\u303f\uff00-\uff65]"""
_MAILBOX = r"(?<![A-Za-z0-9.+-])[A-Za-z0-9][A-Za-z0-9._+-]{0,63}@"
# CommonMark takes these for text, but GitHub and the site generators do not.
EXTENSIONS = re.compile(
    rf"""(?P<url>(?<![A-Za-z0-9])(?:(?:https?|ftp)://|www\.)[A-Za-z0-9][A-Za-z0-9.:@%_-]*
        (?:[/?\#](?:{_URL_CHARACTER}|\({_URL_CHARACTER}*\))*)?(?<![?!.,:;*_~'])
        |{_MAILBOX}[A-Za-z0-9-]+(?:\.[A-Za-z0-9-]+)+)
    |(?P<directive>(?-x:{TEMPLATE_STATEMENT})
        |\{{\{{[<%].{{0,500}}?[%>]\}}\}}      # a Hugo shortcode
        |\{{(?:[\#.]\w|:)[^{{}}\n]{{0,200}}\}}  # attributes, such as a heading's id
        |(?<![^\n])[ ]*:::.*                # the fence of a container
        |\[![A-Za-z]+\](?![(\[])            # the kind of an alert
        |\[(?:TOC|toc)\](?![(\[]))
    |(?P<value>(?-x:{TEMPLATE_VALUE})
        |\$\{{[^{{}}\n]{{1,200}}\}}
        |\[\[[^\[\]\n]{{1,200}}\]\](?![(\[])  # a wiki link
        |\{{[\w:-]{{1,40}}\}}`[^`\n]+`        # a MyST role
        |(?<![\w:]):[a-z+][a-z0-9_+-]{{0,40}}:(?![\w:/]))  # an emoji
    """,
    re.VERBOSE,
)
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
    markdown.use(footnote_plugin, inline=False, move_to_end=False, always_match_refs=True)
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


def inline_markup(text: str, definitions: dict[str, Any]) -> list[Markup]:
    """The markup in a paragraph, in order. What lies between is text, perhaps with escapes."""
    found = []
    for token in parser().inline.parse(text, parser(), definitions, []):
        if token.type in ("text", "text_special", "softbreak") or "span" not in token.meta:
            continue
        start, end = token.meta["span"]
        # Each `*` was a token, and of the two that make `**`, the inner one is kept.
        start -= token.type == "strong_open"
        end += token.type == "strong_close"
        found.append(Markup(start, end, token))
    return found


def _extension(state: StateInline, silent: bool) -> bool:
    found = EXTENSIONS.match(state.src, state.pos, state.posMax)
    # A silent rule is helping to find the end of a link's text, where brackets must be counted.
    if not found or (silent and "]" in found[0]):
        return False
    if not silent:
        state.push(found.lastgroup or "", "", 0)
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
