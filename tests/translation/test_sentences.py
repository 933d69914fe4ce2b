import random
import time

import numpy as np
import pytest

from tf_transformer.translation import sentences
from tf_transformer.translation.arrays import NUMPY
from tf_transformer.translation.spans import CUT, JOINT

PIECES = [
    *"..!?…。！？,，;\"'“”»«)(   \t\u3000\u0301\u200d",
    "Dr",
    "a",
    "The",
    "3",
    "我",
    "说",
    "🙂",
]


def split_sentences(text):
    (cut,) = sentences.split_sentences(NUMPY, NUMPY.texts([text]))
    return [each.strip() for each in cut.split(JOINT + CUT) if each.strip()]


def join_sentences(parts):
    joined = JOINT.join(part.strip() for part in parts if part.strip())
    return sentences.respace(NUMPY, NUMPY.texts([joined]))[0]


def cut_long(text, limit):
    """With a token for each character."""
    parts, _ = sentences.cut_long(NUMPY, NUMPY.texts([text]), np.zeros(1, int), NUMPY.length, limit)
    return tuple(part.replace(JOINT, "").strip() for part in parts)


def random_texts(seed):
    rng = random.Random(seed)
    return ["".join(rng.choices(PIECES, k=rng.randrange(25))) for _ in range(500)]


def visible(text):
    return "".join(text.split())


@pytest.mark.parametrize(
    "marked",
    [
        "It rains. |Do you mind? |Not at all!",
        "Mr. Smith met Dr. Jones and (Prof. Li). |They talked.",
        "J. R. R. Tolkien and H. A. Rey wrote books. |So do I. |They are short.",
        "The U.S. Army left the U.S. |It came back at 5 p.m. on Monday.",
        "See Fig. 3, e.g. Table 2. |I said no. |Apples, pears etc. |The rest is fruit.",
        "It costs $3.50. |He is 25. |Version 1.2.3 is out.",
        "Go to https://example.org/a.Html?Q=1. |Write to A.Li@example.org.",
        "Well... maybe. |Wait… |What?! |Well... I see.",
        '"Stop." |He stopped. |"Why?" she asked. |"Who?" Tom asked. |(Nobody.) |Good.',
        "1. Open the door. |2. Go in.",
        "Am 3. Oktober kommt z. B. Anna. |„Gut.“ |Er geht. |»Warum?« |Darum.",
        "« Bonjour ! » |M. Dupont arrive. |¿Qué tal? |¡Bien!",
        "Great! |🙂 See you.",
        "我想跑步。|你呢？|太好了！！|走吧",
        "他说：“我来了。”|“看啊！”她说道。|我……不知道。",
        '他说："好。"|我走了。|"再见。"',
        "圆周率是3.14。|你好!|我是Tom。|iPhone很贵。",
        "我读过《你好吗？》这本书。",
    ],
)
def test_sentences_end_at_the_bars(marked):
    assert split_sentences(marked.replace("|", "")) == [part.strip() for part in marked.split("|")]


def test_blank_text_has_no_sentences():
    assert split_sentences("") == split_sentences(" \t") == []


@pytest.mark.parametrize("seed", range(4))
def test_splitting_and_joining_lose_no_character(seed):
    for text in random_texts(seed):
        assert visible(join_sentences(split_sentences(text))) == visible(text)


@pytest.mark.parametrize("seed", range(4))
def test_parts_are_short_and_lose_nothing(seed):
    for text in random_texts(seed):
        parts = cut_long(text, 5)
        assert visible("".join(parts)) == visible(text)
        assert max(map(len, parts)) < 5


@pytest.mark.parametrize(
    "marked",
    [
        "We came home; |we ate, we drank and we slept",
        "Yes, one two three four |five six seven",
        "we paid 1,000,000 for |the old farm",
        "如果明天下雨，|我们就待在家里看书",
        "一二三四|五六",
        "abe\u0301|c",
    ],
)
def test_the_best_place_to_cut(marked):
    assert cut_long(marked.replace("|", ""), len(marked) - 1) == tuple(
        map(str.strip, marked.split("|"))
    )


@pytest.mark.parametrize(
    ("parts", "joined"),
    [
        (["Hi.", "", " Bye. "], "Hi. Bye."),
        (["“你好。”", "Tom来了。"], "“你好。”Tom来了。"),
        (["我想跑步", "你呢?", "好"], "我想跑步你呢?好"),
        (["はい。", "そうです。"], "はい。そうです。"),
        (["안녕.", "잘 가."], "안녕. 잘 가."),
        (["Hello.", "你好"], "Hello. 你好"),
        ([], ""),
    ],
)
def test_joining(parts, joined):
    assert join_sentences(parts) == joined


@pytest.mark.parametrize("unit", [".", ". ", "a. ", "A.", '。"', "”", " ", "a", "Mr. X"])
def test_long_lines_take_linear_time(unit):
    text = "a." + unit * 50_000 + "a"
    start = time.process_time()
    join_sentences(split_sentences(text))
    cut_long(text, 1000)
    assert time.process_time() - start < 30  # Quadratic time would take minutes.
