import random
import re

from tf_transformer.text.subwords import NAME_PLACEHOLDERS, NUMBER_PLACEHOLDERS, PLACEHOLDERS
from tf_transformer.training.translation.augmentation import Augmenter, learn_terms

# Generated words. In French each is spelled backwards, and in Chinese it is two characters.
NOUNS = [f"{a}o{b}ix" for a in "bcdfghjklm" for b in "npqrstvwyz"]
CHINESE = {noun: chr(0x5000 + n) + chr(0x6000 + n) for n, noun in enumerate(NOUNS)}
FRENCH_PAIRS = [
    (f"Tom has {n} red {noun}.", f"Tom a {n} {noun[::-1]} rouges.")
    for n in range(21, 26)
    for noun in NOUNS
]
CHINESE_PAIRS = [
    (f"Tom {verb} the {noun}.", f"汤姆{chinese}{CHINESE[noun]}。")
    for verb, chinese in zip(["has", "sees", "buys", "wants"], "有看买要", strict=True)
    for noun in NOUNS
]


def augmented(pairs, seed=0):
    augment, rng = Augmenter(pairs), random.Random(seed)
    return [augment(pair, rng) for pair in pairs * 4]


def test_the_seed_decides():
    assert augmented(FRENCH_PAIRS) == augmented(FRENCH_PAIRS) != augmented(FRENCH_PAIRS, seed=1)


def test_terms_are_the_content_words_that_translate_each_other():
    assert learn_terms(FRENCH_PAIRS) == {noun: noun[::-1] for noun in NOUNS}
    assert learn_terms([]) == {}


def test_a_changed_pair_is_still_a_translation():
    seen = set()
    for source, target in augmented(FRENCH_PAIRS):
        name, number, noun, stop = re.fullmatch(
            r"(?i)(\w+) has (\d+) red (\w+)(\.?)", source
        ).groups()
        wanted = noun.lower()[::-1] if noun.lower() in NOUNS else noun
        assert target.lower() == f"{name} a {number} {wanted} rouges{stop}".lower()
        assert (source.isupper(), source.islower()) == (target.isupper(), target.islower())
        kinds = {
            "upper": source.isupper(),
            "lower": source.islower(),
            "title": source.istitle(),
            "no stop": not stop,
            "long number": len(number) > 3,
            "new name": name.istitle() and name != "Tom",
            "term": noun[::-1] in NOUNS,
        }
        seen |= {kind for kind, is_there in kinds.items() if is_there}
    assert seen == set(kinds)


def test_placeholders_take_the_place_of_the_same_thing_on_both_sides():
    augment, rng, seen = Augmenter(FRENCH_PAIRS), random.Random(0), set()
    for pair in FRENCH_PAIRS * 4:
        source, target = augment.with_placeholders(pair, rng)
        name, number, noun = re.fullmatch(r"(\S+) has (\S+) red (\S+)\.", source).groups()
        assert target == f"{name} a {number} {noun[::-1]} rouges."
        assert number.isdecimal() or number in NUMBER_PLACEHOLDERS
        assert all(word.isalpha() or word in NAME_PLACEHOLDERS for word in (name, noun))
        assert len({name, number, noun}) == 3
        seen |= set(source)
    assert seen >= set(PLACEHOLDERS)


def test_numbers_in_words_teach_digits_and_placeholders():
    pair, rng = ("I have twelve cats.", "我有十二只猫。"), random.Random(0)
    augment = Augmenter([], ("en", "zh"))
    changed = {f(pair, rng) for f in (augment, augment.with_placeholders) for _ in range(100)}
    numbers = [[re.findall(r"[\d\x01-\x08]+", side) for side in each] for each in changed]
    assert all(source == target for source, target in numbers)
    assert {source[0].isdecimal() for source, _ in numbers if source} == {True, False}


def test_chinese_gets_target_terms_in_its_source():
    assert any(source[-3:-1] in CHINESE.values() for source, _ in augmented(CHINESE_PAIRS))


def test_a_chinese_source_cannot_ask_for_capitals():
    pairs = augmented([pair[::-1] for pair in CHINESE_PAIRS])
    assert not any(target.isupper() or target.islower() for _, target in pairs)
