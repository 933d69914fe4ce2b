"""What holds whatever the model outputs, on generated text."""

import random
import re
from collections import Counter
from xml.etree import ElementTree

import pytest

from tests.translation.fakes import Fake, hostile
from tf_transformer.documents.markup import Tagged, Verbatim

WORDS = {
    "en-fr": "the red dog sees a house and we Tom thirty Zorblat NOW , , . ? ( ) : ; — \" ' | *",
    "zh-en": '我 想 看 红色 的 房子 汤姆 三十 Zorblat ， ， 。 ？ （ ） ： 、 “ ” "',
}
SPANS = [
    *["https://example.org/a_b?x=1", "www.example.org/w/A_(b)", "help@example.org", "`a <b> c`"],
    *["%s", "%d", "%(name)s", "%1$s", "%.2f", "{0}", "{}", "{{ name }}", "${x}", "%{n}", "$HOME"],
    *["{count, number, integer}", "snake_case", "camelCase", "notes.txt"],
    *["/usr/bin", "--dry-run", "run()", "@ann", "😴", "👩‍👩‍👧", "🇫🇷", "2027-03-14", "9:45", "<br>"],
]
NUMBERS = ["385", "30", "15", "0.2.5", "1.200.5", "7", "7", "1992", "2:30", "-40"]
MODELS = pytest.mark.parametrize("name", WORDS)
SEEDS = range(100)


def mixed(rng, name, extras):
    parts = rng.choices(WORDS[name].split(), k=rng.randrange(1, rng.choice([5, 12, 70]))) + extras
    rng.shuffle(parts)
    return " ".join(parts)


@MODELS
def test_each_span_comes_out_exactly_once(name):
    for seed in SEEDS:
        rng = random.Random(seed)
        spans = rng.sample(SPANS, rng.randrange(1, rng.choice([3, 12])))
        text = mixed(rng, name, spans)
        output = hostile(seed, name)(text, split=seed % 4 > 0)
        assert [output.count(span) for span in spans] == [text.count(span) for span in spans], seed
        assert not re.search("[\n\r\U00040000-\U000cffff\x01-\x15\ufdd2-\ufdd5]", output), seed


@MODELS
@pytest.mark.parametrize("seed", range(4))
def test_a_graph_gives_what_python_gives(name, seed):
    """But for tags, emoji and numbers in words, which only Python treats in its own way."""
    rng, spans = random.Random(seed), [each for each in SPANS if each.isascii()]
    amounts = [
        "$3.5 million",
        "1亿2000万元",
        "7pm",
        "20%",
        "1,500 mg",
        "22nd",
        "1992年8月3日",
        "\n",
        "\t",
    ]
    texts = [
        mixed(rng, name, rng.sample(spans + NUMBERS + amounts, rng.randrange(4))) for _ in range(60)
    ]
    texts = [re.sub(r"thirty|三十|[*]", "", text) for text in texts]
    texts += [text.upper() for text in texts[:5]] + [text.title() for text in texts[:5]] + ["", " "]
    model = hostile(seed, name)
    assert model.in_graph(texts) == [model(text) for text in texts]


@MODELS
def test_no_number_is_lost_changed_or_added_to_a_sentence_that_has_one(name):
    words = [word for word in WORDS[name].split() if word.isalpha() and word not in "thirty 三十"]
    for seed in SEEDS:
        rng = random.Random(seed)
        numbers = rng.choices(NUMBERS, k=rng.randrange(1, 4))
        text = " ".join(f"{rng.choice(words)}{rng.choice(['', ','])} {each}" for each in numbers)
        output = hostile(seed, name)(f"{text} {rng.choice(words)}.")
        found = re.findall(r"(?:(?<!\w)-)?\d+(?:[.,:]\d+)*", output)
        assert Counter(each.lstrip("-") for each in found) == Counter(
            each.lstrip("-") for each in numbers
        ), seed
        assert output.count("-40") == numbers.count("-40"), seed


@MODELS
def test_a_format_string_still_takes_its_arguments(name):
    for seed in SEEDS:
        text = mixed(random.Random(seed), name, ["%s", "%d", "%s", "%.1f"])
        output = hostile(seed, name)(text)
        assert re.findall(r"%(?:\.1)?.?", output) == re.findall(r"%(?:\.1)?.", text), seed


@MODELS
def test_any_jumble_is_translated_and_keeps_its_placeholders(name):
    pieces = [
        *"ax我.,:/-_=\"'(*|\t 3",
        "  ",
        "Tom",
        "<b>",
        "</b>",
        "😴",
        "Oslo",
        "cart",
        "月",
        "万",
    ]
    for seed in range(400):
        rng = random.Random(seed)
        text = "".join(rng.choices([*pieces, *["{v}"] * 6], k=rng.randrange(20)))
        output = hostile(seed, name)(text, glossary={"cart": "panier"})
        assert [output.count(each) for each in ("{v}", "<b>", "😴")] == [
            text.count(each) for each in ("{v}", "<b>", "😴")
        ], seed


def tree(rng, name, depth=0):
    parts = []
    for _ in range(rng.randrange(1 - bool(depth), 5)):
        kind = rng.choice(["text", "text", "verbatim", "tagged" if depth < 3 else "text"])
        if kind == "text":
            parts.append(rng.choice(["", " "]) + mixed(rng, name, [])[:40] + rng.choice(["", " "]))
        else:
            payload = rng.random()
            is_leaf = kind == "verbatim"
            parts.append(
                Verbatim(payload) if is_leaf else Tagged(payload, tree(rng, name, depth + 1))
            )
    return parts


def payloads(segment):
    for part in segment:
        if not isinstance(part, str):
            yield part.payload
            yield from payloads(getattr(part, "content", []))


@MODELS
def test_a_document_gets_each_payload_back_once(name):
    for seed in SEEDS:
        segment = tree(random.Random(seed), name)
        output = hostile(seed, name).result(segment).segment
        assert sorted(payloads(output)) == sorted(payloads(segment)), seed


@MODELS
def test_tags_keep_their_nesting(name):
    def as_text(segment):
        return "".join(
            part
            if isinstance(part, str)
            else f"<t{part.payload}>{as_text(getattr(part, 'content', ' %s '))}</t{part.payload}>"
            for part in segment
        )

    def parents(text):
        root = ElementTree.fromstring(f"<p>{text}</p>")
        return sorted((child.tag, parent.tag) for parent in root.iter() for child in parent)

    for seed in SEEDS:
        text = as_text(tree(random.Random(seed), name)).replace("*", "")
        assert parents(hostile(seed, name)(text)) == parents(text), seed


@MODELS
def test_a_term_is_always_forced(name):
    glossary = {"cart": "panier", "shopping cart": "chariot", "购物车": "trolley"}
    for seed in SEEDS:
        text = mixed(random.Random(seed), name, [*glossary, "cart"])
        output = hostile(seed, name)(text, glossary=glossary).lower()
        assert [output.count(term) for term in glossary.values()] == [2, 1, 1], seed


@MODELS
def test_indentation_and_lines_without_letters_stay(name):
    for seed in range(40):
        rng = random.Random(seed)
        first, second = (mixed(rng, name, ["dog"]) for _ in "12")
        output = hostile(seed, name)(f"\t {first}  \r\n\xa0１２ ’ -- \n\n\u3000{second}\r")
        assert re.fullmatch("\t [^\r\n]*  \r\n\xa0１２ ’ -- \n\n\u3000[^\r\n]*\r", output), seed


@MODELS
def test_a_translation_begins_with_its_target_prefix(name):
    for seed in range(40):
        text = {"en-fr": "WE see ", "zh-en": "我看"}[name] + mixed(
            random.Random(seed), name, ["%s", "385"]
        )
        assert hostile(seed, name)(text, target_prefix="eh Bien").startswith("eh Bien"), seed


@pytest.mark.parametrize(
    "text",
    [
        "I like <b>red <i>apples</i></b>, and <a href='x.html'>green. Pears</a> too!",
        "  - Run `make` in /usr/src (as root), then see **this [page](a.md)**.",
        "It costs 350, or 20 less than 1200 | 2. Hello %(name)s 😴 bye",
        "A mark of our own: \U00040000 \U00090000.",
    ],
)
def test_a_model_that_copies_changes_nothing(text):
    assert Fake()(text) == text


@pytest.mark.parametrize(
    "unit",
    ["{", "<b>", "</b>", "%", "a@", "*a ", "`", " ", "a.", "1,", "a_", "http://", "[a", "\t"],
)
def test_long_odd_lines_come_through(unit):
    text = "See " + unit * 1500 + " it."
    assert "".join(Fake()(text).split()) == "".join(text.split())
