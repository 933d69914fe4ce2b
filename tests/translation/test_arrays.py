"""Python's shortcuts in matching patterns, with the `re` module as their oracle."""

import random
import re

from tf_transformer.translation.arrays import NUMPY
from tf_transformer.translation.engine import Output
from tf_transformer.translation.segments import LOOPS, problem_with

PATTERNS = ["a", "^b", "(a|é)b", "b+", "(?i)A[^b]", "é ", "([ab]) "]


def random_texts(chance, count):
    return ["".join(chance.choices("abé ", k=chance.randint(0, 8))) for _ in range(count)]


def test_each_rule_sees_what_the_earlier_ones_wrote():
    chance = random.Random(0)
    for _ in range(100):
        rules = [*zip(chance.choices(PATTERNS, k=4), random_texts(chance, 4), strict=True)]
        texts = expected = random_texts(chance, 10)
        for pattern, new in rules:
            expected = [re.sub(pattern, new, text) for text in expected]
        assert NUMPY.replace(NUMPY.texts(texts), *rules).tolist() == expected


def test_matches_are_found_and_surrounded():
    texts = NUMPY.texts(random_texts(random.Random(0), 200))
    for pattern in PATTERNS:
        assert NUMPY.has(texts, pattern).tolist() == [bool(re.search(pattern, t)) for t in texts]
        expected = [re.sub(pattern, r"¦\g<0>¦", text) for text in texts]
        assert NUMPY.surround(texts, pattern, "¦").tolist() == expected


def test_a_stretch_of_any_length_four_times_in_a_row_is_a_loop():
    for length in range(2, 53):
        stretch = "a" + "".join(map(chr, range(0x4E00, 0x4E00 + length - 1)))
        problems = [problem_with("Hi.", Output(f"b{stretch * times}c")) for times in (3, 4)]
        assert problems == [None, LOOPS]
