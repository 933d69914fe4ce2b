import random

import pytest
import sentencepiece

from tf_transformer import InputError
from tf_transformer.text.subwords import END_ID, PAD_ID, START_ID
from tf_transformer.text.tokenizer import Tokenizer

CORPUS = ["I want to run.", "Do you want to swim?", "我想跑步。", "你想游泳吗？"] * 5
AWKWARD = [
    "",
    " ",
    "  two  spaces  ",
    "A cat",
    "UPPER lower Ｆｕｌｌ ﬁ ½",
    "“看啊！”，她说……",
    "👩‍👩‍👧 🍜",
    "e\u0301 é",
    "tab\tline\nbreak\r\u2028\u00a0\u3000\ufeff",
    "▁ ▁a▁ \ufdd0\ufdd1\ufdd0",
    "<s></s><unk><pad><0x41>",
    "\x00\ufffd",
]


@pytest.fixture(scope="module")
def tokenizer():
    return Tokenizer.learn(CORPUS, 330)


def test_awkward_text_comes_back_unchanged(tokenizer):
    assert tokenizer.decode(tokenizer.encode(AWKWARD)) == AWKWARD


def test_random_text_comes_back_unchanged(tokenizer):
    generator = random.Random(0)
    codes = [*range(0x250), *generator.sample(range(0xE000, 0x110000), 300), *range(0x4E00, 0x4E40)]
    alphabet = [*map(chr, codes), *" ▁\ufdd0\ufdd1" * 60]
    texts = ["".join(generator.choices(alphabet, k=generator.randrange(12))) for _ in range(2000)]
    assert tokenizer.decode(tokenizer.encode(texts)) == texts


def test_the_graph_gives_the_ids_of_sentencepiece(tokenizer):
    peer = sentencepiece.SentencePieceProcessor(model_proto=tokenizer.model)
    assert tokenizer.encode(CORPUS + AWKWARD) == [peer.encode(text) for text in CORPUS + AWKWARD]


def test_special_ids_leave_no_text(tokenizer):
    ids = [START_ID, *tokenizer.encode(["I run"])[0], END_ID, PAD_ID]
    assert tokenizer.decode([ids]) == ["I run"]


def test_the_same_corpus_gives_the_same_file(tokenizer):
    assert Tokenizer.learn(CORPUS, 330).model == tokenizer.model


def test_labels_show_characters_that_are_spelled_in_bytes(tokenizer):
    assert tokenizer.labels(tokenizer.encode(["want猫"])[0]) == ["want", "猫", "…", "…"]


def test_too_small_a_vocabulary_is_refused():
    with pytest.raises(InputError, match="at least"):
        Tokenizer.learn(CORPUS, 261)


def test_a_sample_of_alternating_languages_has_both(monkeypatch):
    monkeypatch.setattr("tf_transformer.text.subwords._MAX_SENTENCES_TO_LEARN_FROM", 60)
    tokenizer = Tokenizer.learn(["run", "跑步"] * 50, 300)
    assert [len(ids) for ids in tokenizer.encode(["run", "跑步"])] == [1, 1]


def test_it_learns_from_very_long_lines():
    assert len(Tokenizer.learn(["run " * 5000], 300).encode(["run"])[0]) == 1
