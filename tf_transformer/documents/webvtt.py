"""WebVTT subtitles, through webvtt-py."""

import html
import re

import webvtt
from webvtt.errors import MalformedCaptionError
from webvtt.models import Timestamp

from tf_transformer.documents.job import Job
from tf_transformer.documents.subtitles import Cue, SubtitleFormat, translate_subtitles
from tf_transformer.documents.wrapping import one_line
from tf_transformer.errors import InputError


def translate_webvtt(text: str, job: Job) -> str:
    """A WebVTT file, translated."""
    if not text.lstrip().startswith("WEBVTT"):
        raise InputError(f"{job.name} does not begin with WEBVTT: if it is SRT, name it .srt")
    return translate_subtitles(text, job, SubtitleFormat("WebVTT", _parse, html.unescape, _escape))


def _parse(text: str) -> list[Cue]:
    # YouTube begins a cue with a line of one space, at which the parser would end it.
    text = re.sub(r"\A(.*\n)[ \t]+\n(?=.)", r"\1", text)
    try:
        captions = webvtt.from_string(f"WEBVTT\n\n{text}").captions
    except MalformedCaptionError:
        return []
    return [Cue(_seconds(cue.start_time), _seconds(cue.end_time), cue.lines) for cue in captions]


def _seconds(time: Timestamp) -> float:
    return time.in_seconds() + time.milliseconds / 1000


def _escape(text: str) -> str:
    return html.escape(one_line(text), quote=False)
