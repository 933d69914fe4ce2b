import random
from pathlib import Path

import pytest
import yaml

from tests.documents.structure import parse, render, structure
from tests.documents.translators import (
    MARKS,
    always,
    backwards,
    each_string,
    identity,
    run,
    segments,
    unruly,
    upper,
)
from tf_transformer.documents.markdown.document import translate_markdown

ROOT = Path(__file__).resolve().parents[2]


def translated(text, translate=upper):
    return run(translate_markdown, text, translate)


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("# Title #\n\nText\n====\n", "# TITLE #\n\nTEXT\n====\n"),
        ("Run `make all` in *this* __folder__.", "RUN `make all` IN *THIS* __FOLDER__."),
        ("```sh\nmake all\n```\n\n    make all\n", None),
        ('See [it](a/b_c.md "The guide").', 'SEE [IT](a/b_c.md "THE GUIDE").'),
        (
            "See [it], [it][] or [so][it].\n\n[it]: a.md",
            "SEE [IT][it], [IT][it] OR [SO][it].\n\n[it]: a.md",
        ),
        (
            "![A *cat*](cat.png) ![cat]\n\n[cat]: c.png",
            "![A *CAT*](cat.png) ![CAT][cat]\n\n[cat]: c.png",
        ),
        (
            "See <https://a.org>, https://a.org/_b_?c=*d or me@a.org.",
            "SEE <https://a.org>, https://a.org/_b_?c=*d OR me@a.org.",
        ),
        (
            "> - [x] one and\r\n>   two\r\n>\r\n> 1. three\r\n",
            "> - [x] ONE AND TWO\r\n>\r\n> 1. THREE\r\n",
        ),
        ("> One  \n> two\\\n> three", "> ONE  \n> TWO\\\n> THREE"),
        (
            "| a | a \\| b |\n|---|--:|\n| `x\\|y` | | extra |",
            "| A | A &#124; B |\n|---|--:|\n| `x\\|y` | | extra |",
        ),
        ("So.[^note]\n\n[^note]: A note.", "SO.[^note]\n\n[^note]: A NOTE."),
        ("Let $a_i$ cost $5 or $6.\n\n$$\na b\n$$", "LET $a_i$ COST $5 OR $6.\n\n$$\na b\n$$"),
        (
            "Press <kbd>esc</kbd> <b>now</b>. <!-- why -->",
            "PRESS <kbd>esc</kbd> <b>NOW</b>. <!-- why -->",
        ),
        ('> <p title="Hi"\n> >Some *text*</p>', '> <p title="HI"\n> >SOME *TEXT*</p>'),
        (
            '<div translate="no">\n\nA *name*\n\n</div>\n\nText',
            '<div translate="no">\n\nA *name*\n\n</div>\n\nTEXT',
        ),
        ("Use a <code> tag.\n\nOr `</code>` here.", "USE A <code> tag.\n\nOR `</code>` HERE."),
        ("> [!NOTE]\n> Take care :smile:", "> [!NOTE]\n> TAKE CARE :smile:"),
        ("## Set up {#set-up}\n\n::: tip\nSo\n:::", "## SET UP {#set-up}\n\n::: tip\nSO\n:::"),
        ('!!! note "Title"\n\n    Some text\n', '!!! note "Title"\n\n    SOME TEXT\n'),
        (
            "{% if a < b %}Hi {{ user_ }}, see [[Home]]{% endif %}",
            "{% if a < b %}HI {{ user_ }}, SEE [[Home]]{% endif %}",
        ),
        ("---\n\ntitle: a\n\n---\n", "---\n\nTITLE: A\n\n---\n"),
        ('+++\ntitle = "Home"\n+++\nText', '+++\ntitle = "Home"\n+++\nTEXT'),
        (
            "---\ntitle: Home # why\nslug: home\n---\nText",
            "---\ntitle: HOME # why\nslug: home\n---\nTEXT",
        ),
    ],
)
def test_only_prose_changes(source, expected):
    assert translated(source) == (expected or source)
    assert translated(source, identity) == source


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("> A **long**\n> sentence with `code`.", ["A ⟨long⟩ sentence with ◊."]),
        ("这句话\n很长。", ["这句话很长。"]),
        (r"A \*star\* &amp; more", ["A *star* & more"]),
        ("**Note:** it is *so*.", ["Note:", "it is ⟨so⟩."]),
        ("**All of it.**", ["All of it."]),
        ("[Home](a) | [About us](b)", ["Home", "About us"]),
        ("Copy it to <folder> first.", ["Copy it to ◊ first."]),
        ("`a` 12\n\n---\n\n![](a.png)", []),
    ],
)
def test_the_model_sees_whole_sentences_of_plain_text(source, expected):
    assert segments(translate_markdown, source) == expected


@pytest.mark.parametrize(
    "source", ["x", "# x", "- x", "x\n---", "|x|\n|-|", "1  \nx", "**x**", "[x](b)", "<b>\nx</b> x"]
)
def test_the_translation_stays_text(source):
    source += "\n\n[a]: b"
    for mark in set(MARKS) - {"\n", "\n\n"}:
        for text in (f"{mark} word {mark}", f"{mark}word{mark}"):
            html = render(translated(source, always(text)))
            assert structure(html) == structure(render(source)), text
            assert text.strip() in parse(html).text_content()


@pytest.mark.parametrize(
    ("source", "words", "expected"),
    [
        ("a _b_ c", {"a ": "我", "b": "很", " c": "好"}, "我*很*好"),
        ("**a** b", {"a": "注意：", " b": "很好"}, "<strong>注意：</strong>很好"),
        ("a https://a.org b", {"a ": "见", " b": "。好"}, "见https://a.org 。好"),
        ("~~a~~_b_ c", {"a": "a", "b": "b", " c": "."}, "<del>a</del><em>b</em>."),
        ("a", {"a": " $ or $x"}, "&#36; or &#36;x"),
        ("a [b](c)", {"a ": "Oh!", "b": "b"}, r"Oh\![b](c)"),
        ("a", {"a": "snake_case & R&D < $5"}, "snake_case & R&D < $5"),
    ],
)
def test_the_plainest_spelling_that_works_is_chosen(source, words, expected):
    assert translated(source, each_string(words.get)) == expected


@pytest.mark.parametrize("value", ["Home", "'Home'", '"Home"', ">\n  Home\n  page", "Home\n  page"])
@pytest.mark.parametrize("text", ["a: b # c", "yes", 'it\'s "so"', "- 中文"])
def test_front_matter_stays_valid(value, text):
    page = translated(f"---\ndescription: {value}\nlayout: page\n---\n", always(text))
    data = yaml.safe_load(page.removesuffix("---\n"))
    assert (data.pop("description").strip(), data) == (text, {"layout": "page"})


def generated_document(generator):
    inlines = [
        *["some words", "and more", "it", "(so)", "`a*b`", "``a`b``", "*one two*", "_one_"],
        *["**one *two* three**", "~~gone~~", "[a link](x_y.md)", "[a]", "[**b** c][a]", "&amp;"],
        *[
            "![a cat](c.png)",
            "<https://a.org>",
            "https://a.org/b",
            "<i>so</i>",
            "<!-- c -->",
            r"\*",
        ],
    ]

    def line():
        return " ".join(["Word", *generator.choices(inlines, k=generator.randint(0, 4))])

    blocks = [
        "{}\n{}",
        "## {}",
        "{}\n===",
        "> {}\n> {}  \n> {}",
        "- {}\n  {}\n  1. {}",
        "> - {}\n{}",
        "|{}|{}|\n|-|-|\n|{}|",
        "```\n{}\n```",
    ]
    chosen = [block.format(line(), line(), line()) for block in generator.choices(blocks, k=4)]
    return "\n\n".join([*chosen, "[a]: a.md"]).replace("\n", generator.choice(["\n", "\r\n"]))


@pytest.mark.parametrize("seed", range(30))
def test_generated_documents_keep_their_structure(seed, recwarn):
    source = generated_document(random.Random(seed))
    assert translated(source, identity) == source
    for translate in (backwards, unruly(seed)):
        assert structure(render(translated(source, translate))) == structure(render(source))
    assert "Word" not in parse(render(translated(source))).xpath("string(//p)")
    assert not recwarn


@pytest.mark.parametrize("name", ["README.md", "README.zh.md"])
def test_the_readmes_keep_their_structure(name):
    source = (ROOT / name).read_text("utf-8")
    assert translated(source, identity) == source
    translation = translated(source, backwards)
    assert translation != source
    assert structure(render(translation)) == structure(render(source))


def test_markup_that_cannot_be_written_leaves_the_source_and_a_warning():
    def link_inside_link(batch):
        [[_, outer, _, inner]] = batch
        return [[type(outer)(outer.payload, ["x", inner])]]

    source = "See [a](b) and [c](d)"
    with pytest.warns(UserWarning, match="the source was kept"):
        assert translated(source, link_inside_link) == source
