import random
import textwrap

import pytest

from tests.documents.translators import always, identity, run, segments, upper
from tf_transformer.documents.plain import translate_plain
from tf_transformer.documents.wrapping import divide


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("The cat sleeps\non the mat.", ["The cat sleeps on the mat."]),
        ("Last year we went to\nParis by train.", ["Last year we went to Paris by train."]),
        ("Ask Dr.\nLi, or\nme.", ["Ask Dr. Li, or me."]),
        ("Good morning to you\nHow are you?", ["Good morning to you", "How are you?"]),
        (
            "It was late when, after a long day, we saw\nParis.",
            ["It was late when, after a long day, we saw Paris."],
        ),
        ("One line.\nAnother line.", ["One line.", "Another line."]),
        ("Shopping\nWe need milk and some bread.", ["Shopping", "We need milk and some bread."]),
        ("apple\nsweet red pear\nplum", ["apple", "sweet red pear", "plum"]),
        ("- one thing and\n  another\n2. two", ["one thing and another", "two"]),
        ("> It was a\n> long day.\nso it was.", ["It was a long day.", "so it was."]),
        ("Title\n=====\ntext.", ["Title", "text."]),
        ("Name\tPrice     Count", ["Name", "Price", "Count"]),
        ("这句话写了\n两行。", ["这句话写了两行。"]),
        ("\n  \n12\n***\n", []),
    ],
)
def test_wrapped_lines_and_no_others_are_joined(source, expected):
    assert segments(translate_plain, source) == expected


@pytest.mark.parametrize("seed", range(20))
def test_a_translation_of_the_same_length_keeps_the_layout(seed):
    generator = random.Random(seed)
    words = ["the", "cat", "Paris", "sleeps,", "a", "long-winded", "here.", "why?"]
    paragraphs = [
        textwrap.fill(
            " ".join(["So", *generator.choices(words, k=generator.randint(1, 40))]) + ".",
            generator.randint(50, 80),
            initial_indent=generator.choice(["", "\t", "  * ", "> "]),
            subsequent_indent=generator.choice(["", "    ", "> "]),
            break_on_hyphens=False,
        )
        for _ in range(4)
    ]
    source = "\n\n".join(paragraphs).replace("\n", generator.choice(["\n", "\r\n", "\r", " \n"]))
    assert run(translate_plain, source, identity) == source
    assert run(translate_plain, source, upper) == source.upper()


def test_a_translation_with_few_gaps_takes_fewer_lines():
    source = "  It is\n  a long\n  day.\nNext."
    assert run(translate_plain, source, always("Oui")) == "  Oui\nOui"
    assert run(translate_plain, "One.\n", always("a\nb")) == "a b\n"


def test_lines_never_begin_with_closing_punctuation():
    assert divide("Quoi ? Non !", ["a", "b", "c"]) == ["Quoi ?", "Non !"]
    assert divide("我们明天上午去学校，下午去图书馆看书。", ["a" * 9, "b" * 9]) == [
        "我们明天上午去学校，",
        "下午去图书馆看书。",
    ]


@pytest.mark.parametrize(
    "code",
    [
        "    rm -rf build\n    make all",
        "\t# Clean up.\n\tcp a .",
        "  SELECT * FROM users",
        "$ git status",
        "  for book in books:\n      print(book)",
    ],
)
@pytest.mark.parametrize("before", ["Run this:\n", "Run it.\n\n", "- Run this:\n", "Run\n"])
def test_commands_stay_as_typed(before, code):
    translation = run(translate_plain, f"{before}{code}\n\n    Then wait\n    a while.", upper)
    assert translation == f"{before.upper()}{code}\n\n    THEN WAIT\n    A WHILE."
