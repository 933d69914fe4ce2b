import random

import pytest

from tests.documents.structure import parse, structure
from tests.documents.translators import (
    MARKS,
    always,
    backwards,
    identity,
    run,
    segments,
    unruly,
    upper,
)
from tf_transformer.documents.html import translate_html


def translated(text, translate=upper):
    return run(translate_html, text, translate)


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (
            "<!doctype html><title>A <b> &amp; c</title>",
            "<!doctype html><title>A &lt;B&gt; &amp; C</title>",
        ),
        ("<P CLASS=a>\r\n  One\r\n  two\r\n</P>", "<P CLASS=a>\r\n  ONE TWO\r\n</P>"),
        ("<pre>a\n b</pre><script>a<b>c</script><style>a{}</style><textarea>a</textarea>", None),
        ("<svg><text>a</text></svg><math><mi>a</mi></math><!-- a -->", None),
        (
            "<img src=a alt=cat TITLE='a cat' data-alt=\"a\">",
            '<img src=a alt="CAT" TITLE=\'A CAT\' data-alt="a">',
        ),
        ('<a href="?title=a" title="b > c">d</a>', '<a href="?title=a" title="B &gt; C">D</a>'),
        ('<input value="a"><link title="a"><meta content="a"><p label="a">', None),
        ('<input type=submit name=a value="a"><meta name="author" content="a">', None),
        (
            '<input type=reset value=a placeholder="b" aria-label="c"><optgroup label="d">',
            '<input type=reset value="A" placeholder="B" aria-label="C"><optgroup label="D">',
        ),
        ('<meta property="og:title" content="a">', '<meta property="og:title" content="A">'),
        ("<html><p>a", '<html lang="fr"><p>A'),
        ('<html lang=de xml:lang="de">a', '<html lang=fr xml:lang="fr">A'),
        ('<html lang="{{ code }}">a', '<html lang="{{ code }}">A'),
        ('<p lang="en-GB">a <q lang="de">b</q>', '<p lang="fr">A <q lang="de">b</q>'),
        ("<p>a&#" + "9" * 5000, "<p>A\ufffd"),
        (
            '<p translate="no" title="a">b <img alt="c"></p>d',
            '<p translate="no" title="a">b <img alt="c"></p>D',
        ),
        (
            '<p translate=NO>a <b translate="yes">b</b></p>',
            '<p translate=NO>a <b translate="yes">B</b></p>',
        ),
        (
            "<p class='a notranslate'>a<p>b<li translate=no>c<li>d",
            "<p class='a notranslate'>a<p>B<li translate=no>c<li>D",
        ),
        ("<div translate=no><div>a</div>b</div>c", "<div translate=no><div>a</div>b</div>C"),
        ("<code translate=yes>a <b>b</b></code>", None),
        ("<noscript><p class=a>b</p></noscript>", "<noscript><p class=a>B</p></noscript>"),
        ("<b>a <i>b</b> c</i></u>", "<b>A <i>B</b> C</i></u>"),
        ("a&nbsp;b 1 < 2 <a href='c", "A&#160;B 1 &lt; 2 <a href='c"),
        (
            "{% if a > b %}Hi {{ a<b }}<?php echo $a->b; ?>",
            "{% if a > b %}HI {{ a<b }}<?php echo $a->b; ?>",
        ),
        ('<img alt="Of {{ f("a") }}">', '<img alt="OF {{ f("a") }}">'),
        ('<script src="a"/><p>b</p>', '<script src="a"/><p>B</p>'),
        ("", None),
    ],
)
def test_only_prose_changes(source, expected):
    assert translated(source) == (expected or source)
    assert translated(source, identity) == source


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("<p>I like\n  <b>red</b> <code>x</code>.</p>", ["I like ⟨red⟩ ◊."]),
        ("<span>It is </span><span>so.</span>", ["⟨It is ⟩⟨so.⟩"]),
        ("Ask <span translate=no>Big Co</span> now", ["Ask ◊ now"]),
        ('<a href=a><i class="icon"></i> Home</a> <a href=b>Shop</a>', ["Home", "Shop"]),
        ("Mix H<sub>2</sub>SO<sub>4</sub> on 2 km<sup>2</sup>.", ["Mix ◊ on 2 ◊."]),
        (
            "It is long<sup><a href=#n>1</a></sup> and extra&shy;wide",
            ["It is long⟨⟩ and extrawide"],
        ),
        ("是<ruby>学<rp>(</rp><rt>xué</rt>生<rt>shēng</rt></ruby>。", ["是⟨学⟨⟩⟨⟩生⟨⟩⟩。"]),
        ("<td>One<br>Two<td>Three", ["One", "Two", "Three"]),
    ],
)
def test_the_model_sees_whole_sentences_of_plain_text(source, expected):
    assert segments(translate_html, source) == expected


def test_the_translation_stays_text():
    source = "<p title='x'>x<img alt=x></p>"
    for mark in set(MARKS) - {"\n", "\n\n"}:
        text = f"{mark}word{mark}"
        paragraph = parse(translated(source, always(text))).find(".//p")
        assert [paragraph.get("title"), paragraph.text, paragraph[0].get("alt")] == [text] * 3


def generated_element(generator, depth=0):
    leaves = [
        "some words",
        "\n  more\n",
        "&lt;",
        "<br>",
        "<img alt='a cat'>",
        "<code>a</code>",
        "<!--a-->",
    ]
    if depth == 3 or generator.random() < 0.15 * depth:
        return generator.choice(leaves)
    name = generator.choice(["b", "span", "my-tag"] if depth else ["p", "div", "h1"])
    content = " ".join(generated_element(generator, depth + 1) for _ in range(3))
    return f'<{name} id="{generator.random()}">{content}</{name}>'


@pytest.mark.parametrize("seed", range(20))
def test_generated_pages_keep_their_structure(seed):
    source = generated_element(random.Random(seed))
    assert translated(source, identity) == source
    for translate in (backwards, unruly(seed)):
        assert structure(translated(source, translate)) == structure(source)


def test_deep_nesting_is_translated():
    source = "<b>x " * 2000 + "</b>" * 2000
    assert translated(source) == source.replace("x", "X")
