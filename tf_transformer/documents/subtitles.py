"""What SRT and WebVTT share: cues of wrapped lines with tags, in which only the words change."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise
from typing import NamedTuple

from tf_transformer.documents.inline import Kind, Token, text_tokens, translate_tokens, write
from tf_transformer.documents.job import Job
from tf_transformer.documents.plain import line_edits
from tf_transformer.documents.splicing import LINE_ENDING, Edit, splice
from tf_transformer.documents.wrapping import continues_sentence, divide, ends_sentence, join_lines
from tf_transformer.errors import InputError

_TIMING_LINE = re.compile(r"(?<![^\r\n])[ \t]*\d+:\d[^\r\n]*?-->[^\r\n]*")
_TIMESTAMP_TAG = r"<\d[\d:.]*>"
_MARKUP = re.compile(rf"{_TIMESTAMP_TAG}|<(?P<end>/?)(?P<name>[A-Za-z]+)[^<>]*>|\{{\\[^{{}}]*\}}")
_ENCLOSED = re.compile(
    r"(?P<before>(?:<[A-Za-z][^<>]*>|\{\\[^{}]*\})*+) *+(?P<text>[^<>{}]*[^\s<>{}]) *"
    r"(?P<after>(?:</[A-Za-z]+>)*)"
)
# A dash for another speaker, or the notes around a song.
_ORNAMENT = re.compile(r"(\A[-–—] *|\A>> *|[♪♫]+)")
_SPEAKER = re.compile(r"(?:[-–—] *)?[A-Z][A-Z .]+(: +)")
_NEW_SPEAKER = re.compile(rf"[-–—♪♫(\[]|>>|&gt;&gt;|{_SPEAKER.pattern}")
# A sentence is followed over at most so many cues, with pauses of at most so many seconds.
_MAX_CUES = 5
_MAX_PAUSE = 2.0


class Cue(NamedTuple):
    """One subtitle, as a parser gives it."""

    start: float  # seconds
    end: float
    lines: Sequence[str]


@dataclass(frozen=True)
class SubtitleFormat:
    """How a format is read and written."""

    name: str
    parse: Callable[[str], list[Cue]]  # is given a timing line and all up to the next
    unescape: Callable[[str], str]
    escape: Callable[[str], str]


class _Line(NamedTuple):
    text: str
    span: tuple[int, int]
    cue: Cue


def translate_subtitles(text: str, job: Job, format: SubtitleFormat) -> str:
    """Subtitles, translated sentence by sentence, with each cue's share in its place."""
    edits: list[Edit] = []
    for lines in _utterances(list(_lines(text, job, format))):
        source = join_lines([line.text for line in lines])
        tokens = translate_tokens(_tokens(source, format), job.translate)
        translation = _with_timestamps_in_order(write(tokens, format.escape), source)
        if translation != source:
            edits += _edits(translation.strip(), lines)
    return splice(text, edits)


def _lines(text: str, job: Job, format: SubtitleFormat) -> Iterator[_Line]:
    """The parsers keep no offsets, so each line that they give is looked for in the source."""
    timings = list(_TIMING_LINE.finditer(text))
    ends = [*(timing.start() for timing in timings), len(text)][1:]
    for timing, end in zip(timings, ends, strict=True):
        cues = format.parse(LINE_ENDING.sub("\n", text[timing.start() : end]))
        if len(cues) != 1:
            number = len(LINE_ENDING.findall(text, 0, timing.start())) + 1
            raise InputError(
                f"{job.name}, line {number}, is not valid {format.name}: "
                "check the timing of this cue and the next"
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


def _tokens(source: str, format: SubtitleFormat) -> Iterator[Token]:
    def words(text: str) -> Iterator[Token]:
        for index, part in enumerate(_ORNAMENT.split(text)):
            yield from (
                [Token(Kind.BOUNDARY, part)] if index % 2 else text_tokens(part, format.unescape)
            )

    position = 0
    if speaker := _SPEAKER.match(source):
        yield from words(source[: speaker.start(1)])
        yield Token(Kind.BOUNDARY, speaker[1])
        position = speaker.end()
    for markup in _MARKUP.finditer(source):
        yield from words(source[position : markup.start()])
        position = markup.end()
        if markup["name"]:
            yield Token(
                Kind.CLOSE if markup["end"] else Kind.OPEN, markup[0], name=markup["name"].lower()
            )
        else:
            yield Token(Kind.BOUNDARY if markup[0].startswith("{") else Kind.ASIDE, markup[0])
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
