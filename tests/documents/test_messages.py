import re

import polib
import pytest
from docutils.core import publish_doctree

from tests.documents.test_xliff import version_1, version_2
from tests.documents.translators import always, backwards, run, segments
from tests.translation.fakes import Fake
from tf_transformer.documents.po.document import translate_po
from tf_transformer.documents.xliff import translate_xliff


def catalogue(*messages, language=""):
    file = polib.POFile()
    file.metadata = {"Language": language}
    file.extend(polib.POEntry(msgid=message) for message in messages)
    return str(file)


def translated(message, translate, *others, language="", target="fr"):
    text = run(
        translate_po, catalogue(message, *others, language=language), translate, "en", target
    )
    return polib.pofile(text)[0].msgstr


@pytest.mark.parametrize(
    ("message", "shown", "translation", "expected"),
    [
        ("_Open", "Open", "Ouvrir", "_Ouvrir"),
        ("E&xit", "Exit", "Quitter", "&Quitter"),
        ("Save &As...", "Save As...", "Sauver à part ailleurs...", "Sauver à part &ailleurs..."),
        ("Pre_ferences", "Preferences", "Préférences", "Pré_férences"),
        ("Show hid_den", "Show hidden", "%d <d> a_b", "%d <d> _a__b"),
        ("Cut && &paste", "Cut & paste", "Couper & coller", "Cou&per && coller"),
        ("_Open…", "Open…", "打开…", "打开(_O)…"),
        ("File &name:", "File name:", "文件名：", "文件名(&N)："),
        ("打开(_O)...", "打开...", "Open...", "_Open..."),
    ],
)
def test_a_mnemonic_moves_to_a_letter_of_the_translation(message, shown, translation, expected):
    others = "_Quit", "It is hidden"
    assert segments(translate_po, catalogue(message, *others))[0] == shown
    assert translated(message, always(translation), *others) == expected


@pytest.mark.parametrize(
    "message", ["Bad user_name", "Set MAX_SIZE", "R&D costs", "You & me", "A &amp; b", "Use a&b=1"]
)
def test_what_is_no_mnemonic_reaches_the_pipeline_as_typed(message):
    assert segments(translate_po, catalogue(message, "_Quit"))[0] == message


def test_xliff_has_mnemonics_too():
    source = version_1("<source>E&amp;xit</source>")
    assert ">退出(&amp;X)</target>" in run(translate_xliff, source, always("退出"))


def markup_of(text):
    tree = publish_doctree(
        f"{text}\n\n  code\n\n.. |it| replace:: it", None, settings_overrides={"halt_level": 2}
    )
    return sorted(node.tagname for node in tree.findall() if node.tagname != "#text")


@pytest.mark.parametrize(
    "message",
    [
        "Use :code:`a b` and :pep:`8` here.",
        "See `our site <https://example.org>`_ and |it| now.",
        "The value ``None of it`` is fine::",
    ],
)
@pytest.mark.parametrize("words", ["文字", "）文字（", "word"])
def test_restructured_text_keeps_its_markup_next_to_any_words(message, words):
    translation = translated(message, always(words))
    assert words in translation
    assert markup_of(translation) == markup_of(message)
    assert re.findall("`[^`]+`", translation) == re.findall("`[^`]+`", message)


def test_emphasis_in_chinese_is_still_emphasis():
    translation = translated("It is *empty* now", always("它是*空*的"))
    assert markup_of(translation) == markup_of("It is *empty* now")


@pytest.mark.parametrize(
    ("language", "target", "expected"),
    [
        ("zh_TW", "zh", "開門"),
        ("zh_HK.UTF-8", "zh", "開門"),
        ("zh_CN", "zh-Hant", "开门"),
        ("", "zh-Hant", "開門"),
        ("", "zh", "开門"),
    ],
)
def test_chinese_is_in_the_script_that_the_file_names(language, target, expected):
    assert translated("Open", always("开門"), language=language, target=target) == expected
    tag = language.partition(".")[0].replace("_", "-")
    source = version_2("<source>Open</source>", f'srcLang="en" trgLang="{tag}"')
    assert f">{expected}</target>" in run(translate_xliff, source, always("开門"), "en", target)


@pytest.mark.parametrize("flag", ["no", "yes"])
def test_codes_that_cannot_be_reordered_keep_their_order(flag):
    first = "firstNo" if flag == "no" else flag
    unit = (
        f'<source>a <ph id="1" canReorder="{first}"/> b <ph id="2" canReorder="{flag}"/></source>'
    )
    target = run(translate_xliff, version_2(unit), backwards).partition("<target>")[2]
    assert re.findall(r'id="(\d)"', target) == (["1", "2"] if flag == "no" else ["2", "1"])


def shouting(text):
    return re.sub(r"\b(?:files?|one|no|has|cats?|she)\b", lambda word: word[0].upper(), text)


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        (
            "It has {n, plural, offset:1 =0 {a file} one {# file} other {# files}}.",
            "It HAS {n, plural, offset:1 =0 {a FILE} one {# FILE} other {# FILES}}.",
        ),
        (
            "{g, select, she {It has {n, plural, one {a cat} other {# cats}}} other {It has {x}}}",
            "{g, select, she {It HAS {n, plural, one {a CAT} other {# CATS}}} other {It HAS {x}}}",
        ),
        ("It has {n, plural, one {a '{' cat}}.", "It HAS {n, plural, one {a '{' CAT}}."),
    ],
)
def test_the_branches_of_an_icu_message_are_translated(message, expected):
    assert Fake(shouting)(message).lower() == expected.lower()
    assert re.findall("[A-Z]{2,}", Fake(shouting)(message)) == re.findall("[A-Z]{2,}", expected)


def test_the_singular_is_shown_as_one_and_no_apostrophe_quotes_a_brace():
    model = Fake(lambda text: re.sub(r"(\d+) files?", r"l'\1", text))
    translation = model("{n, plural, one {See # file} other {See # files}}")
    assert translation == "{n, plural, one {See l’#} other {See l’#}}"
    assert "See 1 file" in model.asked


def test_an_icu_message_may_have_lines_and_codes():
    def translate(batch):
        return [Fake(shouting).result(segment).segment for segment in batch]

    message = "{n, plural,\n    one {A file}\n    other {The files}\n}"
    assert translated(message, translate) == "{n, plural, one {A FILE} other {The FILES} }"
    unit = "<source>{N, plural, other {The <x id='a'/> files}}</source>"
    assert "{N, plural, other {The <x id='a'/> FILES}}" in run(
        translate_xliff, version_1(unit), translate
    )
