import html

import pysubs2
import pytest
import webvtt

from tests.documents.translators import MARKS, always, backwards, identity, run, segments, upper
from tf_transformer.documents.subtitles import translate_srt, translate_webvtt
from tf_transformer.errors import InputError

WEBVTT = """WEBVTT - a title
Kind: captions

STYLE
::cue(.loud) { color: red }

NOTE a comment
of two lines

first cue
00:01.000 --> 00:02.000 align:start line:0
<v Mary Ann>{}
<v.loud Bob>{} <c.loud>{}</c></v>

NOTE between

00:00:03.000 --> 00:00:04.000
\x20
{}<00:00:03.500> {}<00:00:03.800> {}

00:00:05.000 --> 00:00:06.000

last cue
00:00:07.000 --> 00:00:08.000
{} &amp; {}"""


def srt(*cues, pause=0):
    times = [
        f"00:{n * pause:02}:{n:02},000 --> 00:{n * pause:02}:{n:02},900" for n in range(len(cues))
    ]
    return "".join(f"{n + 1}\n{times[n]}\n{cue}\n\n" for n, cue in enumerate(cues))


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_only_the_words_of_webvtt_change(newline):
    source, expected = (WEBVTT.replace("{}", word).replace("\n", newline) for word in ("so", "SO"))
    assert run(translate_webvtt, source, upper) == expected
    assert run(translate_webvtt, source, identity) == source


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_only_the_words_of_srt_change(newline):
    cues = [
        '{\\an8}<font color="red">_ _\n_.</font>',
        "- _?\n- _!",
        "",
        "♪ _ ♪",
        "_.\n\n_.",
        "42",
        "_ _",
        "_.",
    ]
    template = srt(*cues).replace("00,900", "00,900  X1:10 X2:20").replace("\n", newline)
    source = template.replace("_", "so")
    assert run(translate_srt, source, upper) == template.replace("_", "SO")
    assert run(translate_srt, source, identity) == source


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (srt("We went <i>to\nParis</i> once."), ["We went ⟨to Paris⟩ once."]),
        (srt("- Who\n- Me"), ["Who", "Me"]),
        (srt("[door slams]\nGo away"), ["[door slams]", "Go away"]),
        (srt("If it rains,", "we will\nstay", "at home."), ["If it rains, we will stay at home."]),
        (srt("If it rains,", "we stay.", pause=1), ["If it rains,", "we stay."]),
        (srt("If it <i>rains</i>,", "we stay."), ["If it ⟨rains⟩,", "we stay."]),
        (srt("<i>If it\nrains,</i>", "<i>we</i>\n<i>stay.</i>"), ["If it rains, we stay."]),
        (srt("<i>We</i>\n<b>stay.</b>"), ["⟨We⟩ ⟨stay.⟩"]),
        (srt("Wait\nOLD MAN: Why?"), ["Wait", "OLD MAN", "Why?"]),
        (srt("no full stop", "in these"), ["no full stop", "in these"]),
    ],
)
def test_a_sentence_is_translated_whole(source, expected):
    assert segments(translate_srt, source) == expected


def test_a_sentence_is_divided_over_its_cues_and_leaves_none_empty():
    source = srt("If it rains,", "we stay\nat home.")
    translation = run(translate_srt, source, always("S'il pleut, nous restons chez nous."))
    assert translation == srt("S'il pleut,", "nous restons\nchez nous.")
    assert run(translate_srt, source, always("Non.")) == srt("Non.", "Non.")


def test_tags_around_each_line_stay_around_each_line():
    source = srt("{\\an8}<i>I have</i>\n<i>books.</i>")
    assert run(translate_srt, source, always("a b")) == srt("{\\an8}<i>a</i>\n<i>b</i>")
    assert run(translate_srt, source, always("有书")) == srt("{\\an8}<i>有书</i>")


def test_times_within_a_cue_stay_in_order():
    source = "WEBVTT\n\n00:01.000 --> 00:04.000\na <00:02.000>b <00:03.000>c"
    assert run(translate_webvtt, source, backwards).endswith("\nc<00:02.000> b<00:03.000> a")


def test_the_translation_stays_text():
    source = srt("one\ntwo", "Three.")
    as_webvtt = "WEBVTT\n\n" + source.replace(",", ".")
    for mark in MARKS:
        text = f"{mark}a b{mark}c>"
        translation = run(translate_srt, source, always(text))
        assert translation.count("-->") == 2
        events = pysubs2.SSAFile.from_string(translation, "srt")
        assert len(events) == 2
        if mark != "{0}":  # a placeholder must stay, although some players hide it
            assert len("".join(events[1].plaintext.split())) == len("".join(text.split()))
        _, cue = webvtt.from_string(run(translate_webvtt, as_webvtt, always(text)))
        assert html.unescape(cue.text).split() == text.split()


@pytest.mark.parametrize(
    ("translate_format", "source", "message"),
    [
        (translate_srt, "Some text", "has no cues"),
        (translate_srt, srt("a") + "2\n00:01 --> soon\nb", "line 6, is not valid SRT"),
        (translate_webvtt, srt("a"), "name it .srt"),
        (translate_webvtt, "WEBVTT\n\n" + srt("a"), "line 4, is not valid WebVTT"),
    ],
)
def test_broken_subtitles_are_refused(translate_format, source, message):
    with pytest.raises(InputError, match=message):
        run(translate_format, source, upper)


def test_substation_tags_cut_no_sentence():
    source = srt(r"{\an8}I {\i1}never{\i0} said {\c&HFF&}that.")
    assert segments(translate_srt, source) == ["I ⟨never⟩ said ⟨⟩that."]
