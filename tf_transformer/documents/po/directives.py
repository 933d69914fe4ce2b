"""The directives of format strings, which `msgfmt --check` compares with the translation's."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import count
from typing import NamedTuple

from tf_transformer.documents import icu
from tf_transformer.documents.inline import Token, TokenKind, translate_tokens, write
from tf_transformer.documents.job import DocumentJob
from tf_transformer.documents.messages import rst_tokens, with_rst_apart
from tf_transformer.documents.plain import column_tokens, translate_lines
from tf_transformer.documents.wrapping import one_line

_PRINTF = (
    r"%%|%(?:\d+\$|\([^()]*\))?[-+ #0'I]*+(?:\*(?:\d+\$)?|\d++)?(?:\.(?:\*(?:\d+\$)?|\d*+))?"
    r"(?:<PRI\w+>|(?:(?:hh|ll|[hlLqjzt])(?=[diouxXfFeEgGcsn]))?[a-zA-Z@])"
)
_BRACES = r"\{\{|\}\}|\{(?:[^{}]|\{[^{}]*\})*\}"
# These have neither a name nor a number, and so take the arguments in turn.
_UNNAMED = re.compile(r"%(?![%m]|\d+(?:\$|\Z)|[({]|<[a-z])|\{[}:!]|~")


class _Syntax(NamedTuple):
    directive: str
    escapes: dict[str, str]  # how text writes the characters that would begin a directive
    can_number: bool = False  # as in `%2$s`


_PERCENT = {"%": "%%"}
_NUMBERED_PRINTF = _Syntax(_PRINTF, _PERCENT, can_number=True)
_SYNTAXES = {
    **dict.fromkeys(
        ("c", "objc", "awk", "php", "perl", "javascript", "java-printf"), _NUMBERED_PRINTF
    ),
    **dict.fromkeys(("python", "lua", "tcl", "elisp", "go"), _Syntax(_PRINTF, _PERCENT)),
    **dict.fromkeys(
        ("python-brace", "csharp", "c++", "rust"), _Syntax(_BRACES, {"{": "{{", "}": "}}"})
    ),
    **dict.fromkeys(("qt", "qt-plural", "kde", "kde-kuit"), _Syntax(r"%L?(?:\d+|n)", {})),
    **dict.fromkeys(("lisp", "scheme"), _Syntax(r"~[\d,:@#']*.", {"~": "~~"})),
    "java": _Syntax(_BRACES + "|''", {"{": "'{'", "}": "'}'", "'": "''"}),
    "perl-brace": _Syntax(r"\{\w+\}", {}),
    "ruby": _Syntax(r"%\{\w+\}|%<\w+>[\d.]*[a-z]|" + _PRINTF, _PERCENT),
    "sh": _Syntax(r"\$\{\w+\}|\$[A-Za-z_]\w*", {"$": "＄"}),
    "gcc-internal": _Syntax(r"%[<>'%]|%(?:\d+\$)?[q+#]*(?:\.\*|ll|[lw])?[a-zA-Z]", _PERCENT),
}


class Directives:
    """Those of one entry, by flags such as `c-format`. Without any, a message is just text."""

    def __init__(self, flags: Iterable[str]) -> None:
        names = [flag.removesuffix("-format") for flag in flags]
        syntaxes = [_SYNTAXES[name] for name in names if name in _SYNTAXES]
        self._pattern = re.compile(f"({'|'.join(each.directive for each in syntaxes) or '(?!)'})")
        self._escapes = {key: new for syntax in syntaxes for key, new in syntax.escapes.items()}
        self._unescapes = {escape: character for character, escape in self._escapes.items()}
        self._can_number = all(syntax.can_number for syntax in syntaxes)

    def arguments(self, message: str) -> list[str]:
        """The directives that a program fills in, in order."""
        return [found for found in self._pattern.findall(message) if found not in self._unescapes]

    def translate(self, message: str, job: DocumentJob) -> str:
        """The translation, which takes the same arguments as `message`."""
        if icu.CHOICE.search(message):  # its line breaks and indentation are only layout
            message = " ".join(message.split())
        is_reordered = False
        numbers = count(1)

        def translate_line(line: str, is_numbered: bool) -> str:
            nonlocal is_reordered
            tokens = list(rst_tokens(self._tokens(line)))
            if is_numbered:
                tokens = [_numbered(token, numbers) for token in tokens]
            translated = translate_tokens(tokens, job.translate)
            is_reordered |= _unnamed(translated) != _unnamed(tokens)
            written = self._write(_in_source_order(translated, tokens))
            return line if written == line else with_rst_apart(written, line)

        translation = translate_lines(message, partial(translate_line, is_numbered=False))
        if is_reordered and self._can_number and "*" not in "".join(self.arguments(message)):
            return translate_lines(message, partial(translate_line, is_numbered=True))
        return translation

    def _tokens(self, line: str) -> Iterator[Token]:
        for index, part in enumerate(self._pattern.split(line)):
            if index % 2 == 0:
                yield from column_tokens(part)
            elif part in self._unescapes:
                yield Token(TokenKind.TEXT, part, self._unescapes[part])
            else:
                yield Token(TokenKind.CODE, part, name=str(index))  # the name tells `%s` from `%s`

    def _write(self, tokens: Sequence[Token]) -> str:
        written = [write([token], self._escape) for token in tokens]
        for index, token in enumerate(tokens[:-1]):
            longer = self._pattern.match(token.source + written[index + 1])
            if token.kind is TokenKind.CODE and longer and longer[0] != token.source:
                written[index] += " "  # else `$file` and `s` would be `$files`
        return "".join(written)

    def _escape(self, text: str) -> str:
        return one_line(text).translate(str.maketrans(self._escapes))


def _is_unnamed(token: Token) -> bool:
    return token.kind is TokenKind.CODE and bool(_UNNAMED.match(token.source))


def _unnamed(tokens: Iterable[Token]) -> list[Token]:
    return list(filter(_is_unnamed, tokens))


def _numbered(token: Token, numbers: Iterator[int]) -> Token:
    """`%s` as `%2$s`, which may stand anywhere."""
    if not _is_unnamed(token):
        return token
    return Token(TokenKind.CODE, f"%{next(numbers)}${token.source[1:]}")


def _in_source_order(translated: Iterable[Token], source: Iterable[Token]) -> list[Token]:
    """Puts unnamed directives back in order: an odd sentence is better than a crash."""
    in_order = iter(_unnamed(source))
    return [next(in_order) if _is_unnamed(token) else token for token in translated]
