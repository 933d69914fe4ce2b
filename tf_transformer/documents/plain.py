"""Plain text: keeps every line's place, and translates a wrapped sentence whole."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import groupby, pairwise

from tf_transformer.documents.inline import Token, TokenKind, translate_tokens, write
from tf_transformer.documents.job import DocumentJob
from tf_transformer.documents.splicing import Edit, splice
from tf_transformer.documents.wrapping import (
    continues_sentence,
    divide,
    ends_sentence,
    join_lines,
    line_joint,
    one_line,
)

_LINE = re.compile(
    r"(?P<margin>(?:[^\S\r\n]|>)*+)"
    r"(?P<bullet>(?:[-*+•–]|\#{1,6}|\(?(?:\d{1,3}|[a-z])\)|(?:\d{1,3}\.)+)[ \t]+)?"
    r"(?P<text>(?:[^\r\n]*\S)?)[^\S\r\n]*(?:\r\n?|\n|\Z)"
)
_COLUMN_GAP = re.compile(r"(\t\s*| {4,})")
_MAY_BE_CODE = re.compile(r"(?<![^\r\n])[ \t$>]")
_PROMPT = re.compile(r"[ \t]*(?:\$|>>>) \S")
_COMMAND = re.compile(r"[a-z./~<\[{@-]")
_CODE_SIGN = re.compile(r"=| \* |\w\(\)|^[\w-]+ -[A-Za-z]|[{}]\Z")
_FULL_STOP = re.compile(r"""[^\s./]\.?[.!?。！？][)"'”’]?\Z""")
# Text is wrapped at a width between these. Other lines were ended by their writer.
_MIN_WIDTH, _MAX_WIDTH = 40, 132
# Some writers wrap before the margin, to keep the lines even.
_FULL = 0.85


def translate_plain(text: str, job: DocumentJob) -> str:
    """A text file, translated."""
    edits, start = [], 0
    for code_start, code_end in [*_code_blocks(text), (len(text), len(text))]:
        prose = translate_lines(text[start:code_start], partial(_translate_line, job=job))
        edits.append(Edit(start, code_start, prose))
        start = code_end
    return splice(text, edits)


def _code_blocks(text: str) -> Iterator[tuple[int, int]]:
    """The spans of commands after a prompt, and of indented blocks that are not plainly prose."""
    lines, index = list(_LINE.finditer(text)) if _MAY_BE_CODE.search(text) else [], 0
    while index < len(lines):
        first, end = lines[index], index + 1
        if _begins_block(first, lines[index - 1] if index else None):
            while end < len(lines) and lines[end]["text"] and _indent(lines[end]) >= _indent(first):
                end += 1
            if not _is_prose(lines[index:end]):
                yield first.start(), lines[end - 1].end()
        elif _PROMPT.match(first[0]):
            yield first.span()
        index = end


def _begins_block(line: re.Match[str], before: re.Match[str] | None) -> bool:
    if not line["text"] or _indent(line) < 2:
        return False
    if before is None or not before["text"]:
        return True
    is_wrapped = before["bullet"] or _width(before) >= _MIN_WIDTH
    hangs = is_wrapped and not before["text"].endswith((":", "："))
    return _indent(line) > _indent(before) and not hangs


def _is_prose(block: list[re.Match[str]]) -> bool:
    """A comment's mark looks like a bullet, so the first line that has none decides."""
    first = next((line for line in block if line["bullet"] != "# "), block[0])
    if _PROMPT.match(first[0]) or _CODE_SIGN.search(first["text"]):
        return False
    is_sentence = _FULL_STOP.search(block[-1]["text"][-20:])
    return bool(first["bullet"] or is_sentence or not _COMMAND.match(first["text"]))


def _indent(line: re.Match[str]) -> int:
    return len(line["margin"].partition(">")[0].expandtabs(4))


def _translate_line(line: str, job: DocumentJob) -> str:
    return write(translate_tokens(column_tokens(line), job.translate), one_line)


def column_tokens(line: str) -> Iterator[Token]:
    """A line's text. No sentence crosses a tab or a wide gap."""
    for index, part in enumerate(_COLUMN_GAP.split(line)):
        if part:
            yield Token(TokenKind.BOUNDARY if index % 2 else TokenKind.TEXT, part, part)


def translate_lines(text: str, translate_line: Callable[[str], str]) -> str:
    """Translates each line without its indentation and bullet, and wrapped lines as one."""
    edits = []
    for has_words, lines in groupby(_LINE.finditer(text), _has_words):
        for wrapped in _wrapped_together(list(lines)) if has_words else ():
            texts = [line["text"] for line in wrapped]
            source = join_lines(texts)
            if (translation := translate_line(source)) != source:
                edits += line_edits(
                    [line.span("text") for line in wrapped], divide(translation, texts)
                )
    return splice(text, edits)


def line_edits(spans: Sequence[tuple[int, int]], pieces: Sequence[str]) -> list[Edit]:
    """Puts a piece on each line. The last piece also takes the place of any lines left over."""
    edits = [Edit(*span, piece) for span, piece in zip(spans, pieces, strict=False)]
    return [*edits[:-1], edits[-1]._replace(end=spans[-1][1])]


def _has_words(line: re.Match[str]) -> bool:
    return any(map(str.isalnum, line["text"]))


def _wrapped_together(paragraph: list[re.Match[str]]) -> Iterator[list[re.Match[str]]]:
    """Groups a paragraph's lines. A list of words or titles must not pass for a sentence."""
    width = max(map(_width, paragraph))
    stretch = paragraph[:1]
    for line, following in pairwise(paragraph):
        if _may_be_wrapped(line, following):
            stretch.append(following)
        else:
            yield from _split_stretch(stretch, width)
            stretch = [following]
    yield from _split_stretch(stretch, width)


def _may_be_wrapped(line: re.Match[str], following: re.Match[str]) -> bool:
    return not (
        ends_sentence(line["text"])
        or following["bullet"]
        or (line["bullet"] or "").startswith("#")
        or line["margin"].count(">") != following["margin"].count(">")
        or _width(line) > _MAX_WIDTH
        or _COLUMN_GAP.search(line["text"])
        or _COLUMN_GAP.search(following["text"])
    )


def _split_stretch(lines: list[re.Match[str]], width: int) -> Iterator[list[re.Match[str]]]:
    """Joins a line that is full or runs on, if a full stop follows or it hangs from a bullet."""
    is_prose = ends_sentence(lines[-1]["text"])
    group = lines[:1]
    for line, following in pairwise(lines):
        runs_on = continues_sentence(line["text"], following["text"])
        hangs = bool(group[0]["bullet"]) and len(following["margin"]) > len(group[0]["margin"])
        if (is_prose or hangs) and (runs_on or _is_full(line, following, width)):
            group.append(following)
        else:
            yield group
            group = [following]
    yield group


def _is_full(line: re.Match[str], following: re.Match[str], width: int) -> bool:
    """Whether the next word would hardly have fitted on the line."""
    next_word = following["text"].split()[0]
    is_spaced = bool(line_joint(line["text"], next_word))
    needed = _width(line) + (1 + len(next_word) if is_spaced else 1)
    return needed > _FULL * width and (width >= _MIN_WIDTH or not is_spaced)


def _width(line: re.Match[str]) -> int:
    return line.end("text") - line.start()
