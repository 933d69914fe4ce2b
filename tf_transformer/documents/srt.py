"""SubRip subtitles, through pysubs2."""

import re

import pysubs2

from tf_transformer.documents.job import Job
from tf_transformer.documents.subtitles import Cue, SubtitleFormat, translate_subtitles
from tf_transformer.documents.wrapping import one_line
from tf_transformer.errors import InputError

# SRT has no escapes, so what a player would take for markup gets a character that looks alike.
_MARKUP = re.compile(r"<(?= */? *[A-Za-z]|\d[\d:.]*>)|(?<=--)>|\{(?=\\)|\\(?=[Nnh])")
_LOOK_ALIKES = {"<": "＜", ">": "＞", "{": "｛", "\\": "＼"}


def translate_srt(text: str, job: Job) -> str:
    """An SRT file, translated."""
    if text.strip() and "-->" not in text:
        raise InputError(
            f"{job.name} has no cues: SRT times look like 00:00:01,000 --> 00:00:02,000"
        )
    return translate_subtitles(text, job, SubtitleFormat("SRT", _parse, str, _escape))


def _parse(text: str) -> list[Cue]:
    events = pysubs2.SSAFile.from_string(text, "srt", keep_html_tags=True)
    return [Cue(event.start / 1000, event.end / 1000, event.text.split(r"\N")) for event in events]


def _escape(text: str) -> str:
    return _MARKUP.sub(lambda found: _LOOK_ALIKES[found[0]], one_line(text))
