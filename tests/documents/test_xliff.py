import re

import pytest
from lxml import etree

from tests.documents.translators import MARKS, always, backwards, identity, run, segments, upper
from tf_transformer.documents.xliff import translate_xliff
from tf_transformer.errors import InputError

STATE = 'state="needs-review-translation" state-qualifier="mt-suggestion"'


def version_1(unit, file='source-language="en" target-language="fr"', attributes=""):
    return (
        '<?xml version="1.0"?>\r\n'
        '<xliff version="1.2" xmlns="urn:oasis:names:tc:xliff:document:1.2">'
        f"<!-- é --><file {file}><body><group{attributes}><trans-unit id='é'>{unit}</trans-unit>"
        "</group></body></file></xliff>"
    )


def version_2(segment, languages='srcLang="en" trgLang="fr"', attributes=""):
    return (
        f'<xliff xmlns="urn:oasis:names:tc:xliff:document:2.0" version="2.0" {languages}>'
        f'<file id="f"><unit id="u"><segment{attributes}>{segment}</segment></unit></file></xliff>'
    )


@pytest.mark.parametrize(
    "target", ["", "<target/>", "<target> </target>", '<target state="new">a &lt; b</target>']
)
def test_version_1_gets_a_target_for_review(target):
    unit = "\n  <source>a &lt; b</source>{}<note>c</note><alt-trans><target>d</target></alt-trans>"
    source = version_1(unit.format(target and f"\n  {target}"), 'source-language="en-US"')
    expected = version_1(
        unit.format(f"\n  <target {STATE}>A &lt; B</target>"),
        'source-language="en-US" target-language="fr"',
    )
    assert run(translate_xliff, source, upper) == expected


def test_version_2_gets_a_target_and_a_state():
    source = version_2("<source><![CDATA[a < b]]></source>", 'srcLang="en"', " state='initial'")
    assert run(translate_xliff, source, upper) == version_2(
        "<source><![CDATA[a < b]]></source><target>A &lt; B</target>",
        attributes=" state='translated' subState=\"tf-transformer:mt\"",
    )


@pytest.mark.parametrize(
    "source",
    [
        version_1("<source>a</source><target>b</target>"),
        version_1("<source>OK</source><target>OK</target>"),
        version_1('<source>a</source><target state="needs-translation">b</target>'),
        version_1('<source>a</source><target state="final"/>'),
        version_1("<source>a</source>", attributes=' translate="no"'),
        version_1("<source/>"),
        version_2("<source>a</source><target>b</target>", attributes=' state="initial"'),
    ],
)
def test_what_is_translated_or_must_not_be_stays(source):
    assert run(translate_xliff, source, upper) == source


@pytest.mark.parametrize(
    ("wrap", "content", "asked"),
    [
        (version_1, 'A <g id="1">red</g>\n  <x id="2"/> car', ["A ⟨red⟩ ◊ car"]),
        (version_1, 'A <bpt id="1">&lt;b></bpt>red<ept id="1">&lt;/b></ept> car', ["A ⟨red⟩ car"]),
        (version_1, 'A <x id="START_LINK_1"/>red<x id="CLOSE_LINK"/> car', ["A ⟨red⟩ car"]),
        (
            version_1,
            'Ask <mrk mtype="protected">Big Co</mrk> or <ph id="1">me</ph>',
            ["Ask ◊ or ◊"],
        ),
        (version_1, 'One<x id="1" ctype="lb"/>Two <bx id="2"/>three', ["One", "Two", "three"]),
        (version_2, 'A <pc id="1">red <ph id="2"/></pc> car', ["A ⟨red ◊⟩ car"]),
        (version_2, 'A <sc id="1"/>red<ec startRef="1"/> car', ["A ⟨red⟩ car"]),
        (version_2, 'Ask <sm id="1" translate="no"/>Big Co<em startRef="1"/> now', ["Ask ◊ now"]),
    ],
)
def test_inline_codes_come_out_once_each(wrap, content, asked):
    source = wrap(f"<source>{content}</source>")
    assert segments(translate_xliff, source) == asked
    root = etree.fromstring(run(translate_xliff, source, backwards).encode())
    before, after = (
        sorted((code.tag, code.items()) for code in root.find(f".//{{*}}{name}").iterdescendants())
        for name in ("source", "target")
    )
    assert before == after


def test_the_target_follows_a_segmented_source_and_keeps_preserved_space():
    sentences = '<mrk mtype="seg" mid="1">{}</mrk>\n<mrk mtype="seg" mid="2">{}</mrk>'
    unit = f"<source>a b</source><seg-source>{sentences.format('a', 'b')}</seg-source>"
    expected = f"{unit}<target {STATE}>{sentences.format('A', 'B')}</target>"
    assert run(translate_xliff, version_1(unit), upper) == version_1(expected)
    source = version_2('<source xml:space="preserve"> One.\n  Two.</source>')
    assert '<target xml:space="preserve"> ONE.\n  TWO.<' in run(translate_xliff, source, upper)


def test_the_translation_stays_text():
    for mark in MARKS:
        translation = run(translate_xliff, version_1("<source>a</source>"), always(f"b{mark}\x01"))
        assert etree.fromstring(translation.encode()).findtext(".//{*}target") == f"b{mark}"


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("<xliff>", "not well-formed XML"),
        ("<tmx/>", "root element is <tmx>"),
        ('<!DOCTYPE xliff [<!ENTITY a "b">]><xliff/>', "entities of its own"),
        (version_1("<g>" * 300), "more than 200 deep"),
        (version_2("<source>a</source>", 'srcLang="de"'), "is written in de"),
        (
            version_2(
                "<source>a</source></segment><segment><source>a</source><target>b</target>",
                'srcLang="en" trgLang="ja"',
            ),
            "holds translations into ja",
        ),
    ],
    ids=lambda value: value[:20],
)
def test_bad_files_are_refused(source, message):
    with pytest.raises(InputError, match=message):
        run(translate_xliff, source, upper)


@pytest.mark.parametrize("name", ["bolt.validators.fr.v20.xlf", "symfony.validators.zh_CN.v12.xlf"])
def test_real_files_stay_and_are_filled_once_emptied(shared_data, name):
    source = (shared_data / "formats" / name).read_text("utf-8")
    target = "zh" if "zh_CN" in name else "fr"
    finished = re.findall(r"<target>.*</target>", source)
    assert (
        re.findall(r"<target>.*</target>", run(translate_xliff, source, upper, target=target))
        == finished
    )
    assert (
        run(translate_xliff, source, identity, target=target).replace(
            STATE, 'state="needs-translation"'
        )
        == source
    )
    emptied = re.sub(r"(?s)\s*<target.*?</target>", "", source)
    root = etree.fromstring(run(translate_xliff, emptied, identity).encode())
    sources, targets = (
        [each.text for each in root.iter(f"{{*}}{tag}")] for tag in ("source", "target")
    )
    assert len(sources) > 100
    assert targets == sources
