import re

import pytest

from tf_transformer.data.practice.grammar import SHOWCASE, generate_splits


@pytest.fixture(scope="module")
def splits():
    return generate_splits()


@pytest.fixture(scope="module")
def pairs(splits):
    return [pair for split in splits.values() for pair in split]


def test_the_splits_are_repeatable_and_no_sentence_occurs_twice(splits, pairs):
    assert splits == generate_splits()
    assert [len(splits[name]) for name in ("train", "validation", "test")] == [12_000, 300, 300]
    assert len({zh for zh, _ in pairs}) == len({en for _, en in pairs}) == len(pairs)


def test_the_showcase_is_unseen_but_has_many_neighbours(splits):
    assert SHOWCASE == ("我想跑步", "I want to run") and SHOWCASE in splits["test"]
    short = [zh for zh, en in splits["train"] if len(en.split()) <= 5]
    assert sum(zh.startswith("我想") for zh in short) >= 15
    assert sum(zh.endswith("想跑步") for zh in short) >= 15
    assert len(short) > 1500


def test_every_character_and_word_is_seen_in_training(splits, pairs):
    def units(pairs):
        return {unit for zh, en in pairs for unit in [*zh, *en.rstrip("?").split()]}

    assert units(pairs) == units(splits["train"])


def test_sentences_are_short_and_only_questions_have_punctuation(pairs):
    for zh, en in pairs:
        assert re.fullmatch(r"[A-Z][A-Za-z']*( [A-Za-z']+){1,13}\??", en)
        is_inverted = en.split()[0] in ("Do", "Does", "Did", "Can", "Should", "Is")
        assert zh.endswith("吗？") == en.endswith("?") == is_inverted
        assert bool(re.search("[不没]", zh)) == bool(re.search(r"\b(can)?not\b", en))


@pytest.mark.parametrize(
    ("chinese", "english"),
    [
        ("他想游泳", "He wants to swim"),
        ("他们不会.+", "They cannot .+"),
        ("她每天[^早]*看电视", "She watches TV.* every day"),
        ("他(周末|晚上)不在.+", r"He does not \w+ .+ (on weekends|in the evening)"),
        ("我明天想在公园.+", "I want to .+ in the park tomorrow"),
        ("你昨天.+了吗？", r"Did you .+ yesterday\?"),
        ("我买的书很.+", r"The book that I bought is \w+"),
        ("住在北京的那个女孩喜欢[^吗]+", "The girl who lives in Beijing likes to .+"),
    ],
)
def test_reordering_and_agreement(pairs, chinese, english):
    translations = [en for zh, en in pairs if re.fullmatch(chinese, zh)]
    assert translations
    assert [en for en in translations if not re.fullmatch(english, en)] == []
