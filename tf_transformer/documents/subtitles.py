"""SRT and WebVTT: cues of wrapped lines with tags, in which only the words change."""

import html
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise
from typing import NamedTuple

import pysubs2
import turbohtml
import webvtt
from webvtt.errors import MalformedCaptionError
from webvtt.models import Timestamp

from tf_transformer.documents.inline import Token, TokenKind, text_tokens, translate_tokens, write
from tf_transformer.documents.job import DocumentJob
from tf_transformer.documents.plain import line_edits
from tf_transformer.documents.splicing import LINE_ENDING, Edit, splice
from tf_transformer.documents.wrapping import (
    continues_sentence,
    divide,
    ends_sentence,
    join_lines,
    one_line,
)
from tf_transformer.errors import InputError

_TIMING_LINE = re.compile(r"(?<![^\r\n])[ \t]*\d+:\d[^\r\n]*?-->[^\r\n]*")
_TIMESTAMP_TAG = r"<\d[\d:.]*>"
_MARKUP = re.compile(rf"{_TIMESTAMP_TAG}|<(?P<end>/?)(?P<name>[A-Za-z]++)[^<>]*+>|\{{\\[^{{}}]*\}}")
_ENCLOSED = re.compile(
    r"(?P<before>(?:<[A-Za-z][^<>]*>|\{\\[^{}]*\})*+) *+(?P<text>[^<>{}]*[^\s<>{}]) *"
    r"(?P<after>(?:</[A-Za-z]+>|\{\\[^{}]*\})*)"
)
_STYLE = re.compile(r"\{\\([ibus])([01])\}")  # as SubStation Alpha writes `<i>` and `</i>`
# A dash for another speaker, or the notes around a song.
_ORNAMENT = re.compile(r"(\A[-–—] *|\A>> *|[♪♫]+)")
_SPEAKER = re.compile(r"(?:[-–—] *)?[A-Z][A-Z .]+(: +)")
_NEW_SPEAKER = re.compile(rf"[-–—♪♫(\[]|>>|&gt;&gt;|{_SPEAKER.pattern}")
# A sentence is followed over at most so many cues, with pauses of at most so many seconds.
_MAX_CUES = 5
_MAX_PAUSE = 2.0
MAX_CUE_CHARACTERS = 5000  # the parsers' time grows faster than a cue's length
# SRT has no escapes, so what a player would take for markup gets a character that looks alike.
_SRT_MARKUP = re.compile(r"<(?= */? *[A-Za-z]|\d[\d:.]*>)|(?<=--)>|\{(?=\\)|\\(?=[Nnh])")
_LOOK_ALIKES = {"<": "＜", ">": "＞", "{": "｛", "\\": "＼"}


class Cue(NamedTuple):
    """One subtitle, as a parser gives it."""

    start: float  # seconds
    end: float
    lines: Sequence[str]


@dataclass(frozen=True)
class _Format:
    """How a format is read and written."""

    name: str
    parse: Callable[[str], list[Cue]]  # is given a timing line and all up to the next
    unescape: Callable[[str], str]
    escape: Callable[[str], str]


class _Line(NamedTuple):
    text: str
    span: tuple[int, int]
    cue: Cue


def translate_srt(text: str, job: DocumentJob) -> str:
    """An SRT file, translated."""
    if text.strip() and "-->" not in text:
        raise InputError(
            f"{job.name} has no cues: SRT times look like 00:00:01,000 --> 00:00:02,000"
        )
    return _translate(text, job, _Format("SRT", _parse_srt, str, _escape_srt))


def _parse_srt(text: str) -> list[Cue]:
    events = pysubs2.SSAFile.from_string(text, "srt", keep_html_tags=True)
    return [Cue(event.start / 1000, event.end / 1000, event.text.split(r"\N")) for event in events]


def _escape_srt(text: str) -> str:
    return _SRT_MARKUP.sub(lambda found: _LOOK_ALIKES[found[0]], one_line(text))


def translate_webvtt(text: str, job: DocumentJob) -> str:
    """A WebVTT file, translated."""
    if not text.lstrip().startswith("WEBVTT"):
        raise InputError(f"{job.name} does not begin with WEBVTT: if it is SRT, name it .srt")
    return _translate(
        text, job, _Format("WebVTT", _parse_webvtt, turbohtml.unescape, _escape_webvtt)
    )


def _parse_webvtt(text: str) -> list[Cue]:
    # YouTube begins a cue with a line of one space, at which the parser would end it.
    text = re.sub(r"\A(.*\n)[ \t]+\n(?=.)", r"\1", text)
    try:
        captions = webvtt.from_string(f"WEBVTT\n\n{text}").captions
    except MalformedCaptionError:
        return []
    return [Cue(_seconds(cue.start_time), _seconds(cue.end_time), cue.lines) for cue in captions]


def _seconds(time: Timestamp) -> float:
    return time.in_seconds() + time.milliseconds / 1000


def _escape_webvtt(text: str) -> str:
    return html.escape(one_line(text), quote=False)


def _translate(text: str, job: DocumentJob, format: _Format) -> str:
    """Subtitles, translated sentence by sentence, with each cue's share in its place."""
    edits: list[Edit] = []
    for lines in _utterances(list(_lines(text, job, format))):
        source = join_lines([line.text for line in lines])
        tokens = translate_tokens(_tokens(source, format), job.translate)
        translation = _with_timestamps_in_order(write(tokens, format.escape), source)
        if translation != source:
            edits += _edits(translation.strip(), lines)
    return splice(text, edits)


def _lines(text: str, job: DocumentJob, format: _Format) -> Iterator[_Line]:
    """The parsers keep no offsets, so each line that they give is looked for in the source."""
    timings = list(_TIMING_LINE.finditer(text))
    ends = [*(timing.start() for timing in timings), len(text)][1:]
    for timing, end in zip(timings, ends, strict=True):
        written = re.sub(r"\n{3,}", "\n\n", LINE_ENDING.sub("\n", text[timing.start() : end]))
        is_long = len(written) > MAX_CUE_CHARACTERS
        cues = [] if is_long else format.parse(written)
        if len(cues) != 1:
            number = len(LINE_ENDING.findall(text, 0, timing.start())) + 1
            fault = f"is not valid {format.name}"
            if is_long:
                fault = f"has a cue of over {MAX_CUE_CHARACTERS:,} characters"
            raise InputError(
                f"{job.name}, line {number}, {fault}: check the timing of this cue and the next"
            )
        position = timing.end()
        for line in filter(None, map(str.strip, cues[0].lines)):
            start = text.index(line, position)
            position = start + len(line)
            yield _Line(line, (start, position), cues[0])


def _utterances(lines: Sequence[_Line]) -> Iterator[list[_Line]]:
    """Groups the lines over which one sentence is wrapped, within a cue or over several."""
    group = list(lines[:1])
    for line, following in pairwise(lines):
        if not _runs_on(line, following):
            yield from _whole_or_by_cue(group)
            group = []
        group.append(following)
    if group:
        yield from _whole_or_by_cue(group)


def _runs_on(line: _Line, following: _Line) -> bool:
    words, next_words = (_MARKUP.sub("", each.text).strip() for each in (line, following))
    if ends_sentence(words) or words.endswith(("]", ")", "♪", "♫")):
        return False
    if _NEW_SPEAKER.match(next_words) or re.match(r"<v[ .]", following.text):
        return False
    if line.cue is following.cue:
        return True
    is_soon = 0 <= following.cue.start - line.cue.end <= _MAX_PAUSE
    return is_soon and continues_sentence(words, next_words)


def _by_cue(lines: Sequence[_Line]) -> list[list[_Line]]:
    return [list(group) for _, group in groupby(lines, lambda line: id(line.cue))]


def _whole_or_by_cue(lines: list[_Line]) -> list[list[_Line]]:
    """A tag cannot span two cues, and captions without full stops are no one sentence."""
    cues = [_inside_tags(cue) for cue in _by_cue(lines)]
    lines = [line for cue in cues for line in cue]
    has_tags = any(_MARKUP.search(line.text) for line in lines)
    is_sentence = len(cues) <= _MAX_CUES and ends_sentence(lines[-1].text)
    return [lines] if is_sentence and not has_tags else cues


def _inside_tags(lines: list[_Line]) -> list[_Line]:
    """Leaves out tags that go around all the lines, or alike around each, so that they stay."""
    found = [match for line in lines if (match := _ENCLOSED.fullmatch(line.text))]
    if len(found) < len(lines):
        return lines
    for line, following in pairwise(found):
        closing, opening = line["after"], following["before"]
        is_alike = (
            closing == found[-1]["after"] and opening and found[0]["before"].endswith(opening)
        )
        if (closing or opening) and not is_alike:
            return lines
    return [
        _Line(
            match["text"],
            (line.span[0] + match.start("text"), line.span[0] + match.end("text")),
            line.cue,
        )
        for line, match in zip(lines, found, strict=True)
    ]


def _tokens(source: str, format: _Format) -> Iterator[Token]:
    def words(text: str) -> Iterator[Token]:
        for index, part in enumerate(_ORNAMENT.split(text)):
            yield from (
                [Token(TokenKind.BOUNDARY, part)]
                if index % 2
                else text_tokens(part, format.unescape)
            )

    position = 0
    if speaker := _SPEAKER.match(source):
        yield from words(source[: speaker.start(1)])
        yield Token(TokenKind.BOUNDARY, speaker[1])
        position = speaker.end()
    for markup in _MARKUP.finditer(source):
        yield from words(source[position : markup.start()])
        position = markup.end()
        if markup["name"]:
            yield Token(
                TokenKind.CLOSE if markup["end"] else TokenKind.OPEN,
                markup[0],
                name=markup["name"].lower(),
            )
        elif style := _STYLE.fullmatch(markup[0]):
            yield Token(
                TokenKind.OPEN if style[2] == "1" else TokenKind.CLOSE, markup[0], name=style[1]
            )
        else:
            yield Token(TokenKind.NOTE, markup[0])
    yield from words(source[position:])


def _with_timestamps_in_order(translation: str, source: str) -> str:
    """Words may move, but the times within a cue must still rise."""
    timestamps = iter(re.findall(_TIMESTAMP_TAG, source))
    return re.sub(_TIMESTAMP_TAG, lambda found: next(timestamps, found[0]), translation)


def _edits(translation: str, lines: Sequence[_Line]) -> Iterator[Edit]:
    cues = _by_cue(lines)
    sources = [join_lines([line.text for line in cue]) for cue in cues]
    shares = divide(translation, sources, however_short=True)
    shares += shares[-1:] * (len(cues) - len(shares))  # a short one stays on the screen
    for cue, share in zip(cues, shares, strict=True):
        yield from line_edits(
            [line.span for line in cue], divide(share, [line.text for line in cue])
        )
