"""Our own parsers, and inputs for each that Hypothesis makes from the marks of its format.

An input is `(head, unit, tail)`. `tools/fuzz.py` repeats the unit, to find what is not linear.
"""

import tempfile
import warnings
from contextlib import suppress
from functools import partial
from pathlib import Path

from hypothesis import strategies

from tests.documents.translators import backwards, identity
from tests.translation.fakes import Fake
from tf_transformer.data.parallel.corpus import read_corpus
from tf_transformer.documents.files import translate_document
from tf_transformer.errors import InputError


def marks(text, *others):
    return [*text.split(), *others]


COMMON = marks(
    r"""a B 0 1 . , : ; ! ? - _ * & % $ # @ = + / \ | ~ ^ ' " ` ( ) [ ] { } < > 中 。 é 😀""",
    *[" ", "  ", "    ", "\t", "\n", "\n\n", "\r", "\r\n", "\0", "\xa0", "\u2028", "The door. "],
)
SPANS = marks(
    r"""%s %d %( )s {0} {{ }} {% %} ${ <b> </b> <!-- --> &# &amp; http:// www. a@b ** `` ](
    :ref:` `_ {n,plural, {g,select, one{ other{ 1,000 万 million 9:30 pm Mr. “ ” ... a_b --x"""
)
HTML = marks(
    r"""<p> </p> <a </a> <b> </b> <br> <sub> </sub> <sup> </sup> <rt> <ruby> <script> </script>
    <title> <noscript> <svg/> <!-- --> <![CDATA[ <? ?> <% %> <?php {{ }} {% %} {# #} &# &#x &amp;
    <script/> <html <meta charset= lang= alt=" translate=no <li> <td> H""",
    *["<img ", "<html ", "<meta ", "<script ", " title='"],
)
MARKDOWN = marks(
    r"""** __ ~~ `` ``` ![ ]( ][ ]: [^ $$ --- === +++ ::: /// ++ == {{< >}} {. |-| http:// www.
    a@b.c \u title: \ud83d --8<-- *[ <Tab""",
    *["- ", "> ", "# ", "## ", "1. ", "!!! a\n", '=== "a"\n', "|a|\n|-|\n", "---\n", "  \n"],
    *["{% a %}\n", "{% enda %}\n", "import ", "[a]: b\n", "title: ", ":   ", "&a ", "*a "],
)
SUBTITLES = marks(
    r"--> 00:00 <i> </i> {\i1} {\i0} {\an8} \N <00:01.000> <v ♪ NOTE &# &gt;",
    *["\n\n2\n00:00:03,000 --> 00:00:04,000\n", "\n\n00:03.000 --> 00:04.000\n", "JO: "],
)
PO = marks(
    r"""%s %1$s %0 %* %. %< {0} {{ ~a \n \" \\ \x4 \07 _O &O (_O) :: msgid msgstr[0] #~ #| #,""",
    *['"\n"', '"\nmsgid_plural "', '"\nmsgstr ""\n\nmsgid "', '\nmsgctxt "', "\n#, c-format\n"],
)
XLIFF = marks(
    r"""<x/> <g> </g> <ph/> <mrk> </mrk> &lt; &#10; <![CDATA[ ]]> <!--a--> <bx/> <ex/> _O &amp;O""",
    *['<ph canReorder="no"/>', '<sm translate="no" id="1"/>', '<em startRef="1"/>', "<g>a</g>"],
    *["</source></trans-unit><trans-unit><source>", "</source><target>a</target><source>"],
)
TABLE = marks('"" sep= en fr', "a\tb\n", "a,b\n", '"a"', '\t"', '"\t', ',"', '",', '"\n', "\ufeff")
CUE = "00:00:01{0}000 --> 00:00:02{0}000\n"


def document(suffix, frame, text):
    """Whatever is not refused comes out, and is the same file if the model changes nothing."""
    with tempfile.TemporaryDirectory() as folder:
        source, out = Path(folder, f"in{suffix}"), Path(folder, f"out{suffix}")
        source.write_bytes(frame.replace("§", text).encode())
        translate_document(source, out, backwards, "source", "fr")
        gains_a_language = suffix in (".po", ".xlf") or "<html" in text.lower()
        if not gains_a_language and len(text) < 1000:
            translate_document(source, out, identity, "source", "fr")
            assert out.read_bytes() == source.read_bytes()


def sentence(name, text):
    assert Fake(name=name)(text).count("\n") == text.count("\n")


def table(suffix, header, text):
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, f"table{suffix}")).write_bytes((header + text).encode())
        assert all(old and new for old, new in read_corpus(path, "en", "fr").pairs)


def catalogue(flags):
    return partial(document, ".po", f'#, {flags}\nmsgid "§"\nmsgstr ""\n')


UNIT = "<trans-unit><source>§</source></trans-unit>"
PARSERS = {
    "plain": (partial(document, ".txt", "§"), ["- ", "> ", "$ ", "1.", "# "]),
    "markdown": (partial(document, ".md", "§"), MARKDOWN),
    "markdown with HTML": (partial(document, ".md", "§"), MARKDOWN + HTML),
    "front matter": (partial(document, ".md", "---\ntitle: §\n---\n"), MARKDOWN),
    "html": (partial(document, ".html", "§"), HTML),
    "srt": (partial(document, ".srt", f"1\n{CUE.format(',')}§"), SUBTITLES),
    "vtt": (partial(document, ".vtt", f"WEBVTT\n\n{CUE.format('.')}§"), SUBTITLES),
    "po": (catalogue("c-format"), PO + SPANS),
    "po with braces": (catalogue("python-brace-format, lisp-format, ruby-format"), PO + SPANS),
    "xliff": (partial(document, ".xlf", f"<xliff><file>{UNIT}</file></xliff>"), XLIFF),
    "spans in English": (partial(sentence, "en-fr"), SPANS),
    "spans in Chinese": (partial(sentence, "zh-en"), SPANS + marks("一 十 百 点 成 第 年 月 ，")),
    "tsv": (partial(table, ".tsv", "en\tfr\n"), TABLE),
    "csv": (partial(table, ".csv", ""), TABLE),
}


def inputs(name):
    mark = strategies.sampled_from(PARSERS[name][1]) | strategies.sampled_from(COMMON)
    head, unit, tail = (
        strategies.lists(mark, min_size=least, max_size=most).map("".join)
        for least, most in ((0, 3), (1, 3), (0, 3))
    )
    return strategies.tuples(head, unit, tail)


def parse(name, text):
    """Fails on anything but a result or a refusal."""
    with suppress(InputError), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        PARSERS[name][0](text)
