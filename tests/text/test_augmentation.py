import random
import re

from tf_transformer.text.augmentation import Augmenter, learn_terms
from tf_transformer.text.pipeline.stand_ins import NAMES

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
            "new name": name.istitle() and name not in dict(each[:2] for each in NAMES),
            "stand-in": noun == "Mary",
            "term": noun[::-1] in NOUNS,
        }
        seen |= {kind for kind, is_there in kinds.items() if is_there}
    assert seen == set(kinds)


def test_chinese_gets_the_stand_ins_that_the_pipeline_expects():
    pairs = augmented(CHINESE_PAIRS)
    assert all(("mary" in source.lower()) == ("玛丽" in target) for source, target in pairs)
    assert any("Mary" in source for source, _ in pairs)
    assert any(source[-3:-1] in CHINESE.values() for source, _ in pairs)


def test_a_chinese_source_cannot_ask_for_capitals():
    pairs = augmented([pair[::-1] for pair in CHINESE_PAIRS])
    assert not any(target.isupper() or target.islower() for _, target in pairs)
