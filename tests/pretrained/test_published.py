"""The hub's real tokenisers, and one real model. `python -m benchmarks.published` checks all."""

import pytest
import tensorflow as tf

from tests.checkpoints import largest_difference, peer, require_hub
from tf_transformer.data.parallel.corpus import read_corpus
from tf_transformer.pretrained.importing import family_of, load_model
from tf_transformer.pretrained.tokenizer_files import read_vocabulary
from tf_transformer.text.published import PublishedTokenizer

AWKWARD = [
    "",
    " ",
    "Naïve café owners in İstanbul can't pay €3.50 😀👩‍👩‍👧!",
    "two  spaces,\ttabs\n\nand lines \n end  ",
    "ΟΔΟΣ Straße ﬁn ½ １２３ ६ no\u00a0break soft\u00adhyphen",
    "``quoted'' (it's) U.S.A. e-mail@example.org ... 我想跑步。",
]


def real_sentences(data):
    """1,000 sentences in four languages, with tweets for their emoji."""
    chinese = read_corpus(data / "tatoeba-zh-en/test.tsv", "zh", "en").pairs[:200]
    european = read_corpus(data / "multi30k/valid", "de", "fr").pairs[:150]
    tweets = (data / "wnut17/test.conll").read_text("utf-8").split("\n\n")
    tweets = [" ".join(line.split("\t")[0] for line in tweet.splitlines()) for tweet in tweets]
    return [text for pair in chinese + european for text in pair] + sorted(tweets, key=str.isascii)[
        :300
    ]


def different_ids(ours, theirs, texts):
    expected = theirs(texts, add_special_tokens=False)["input_ids"]
    return [text for text, a, b in zip(texts, ours.encode(texts), expected, strict=True) if a != b]


NAMES = [
    "google-bert/bert-base-uncased",
    "FacebookAI/roberta-base",
    "albert/albert-base-v2",
    "google-t5/t5-small",
]


@pytest.fixture(scope="module", params=NAMES)
def both(request):
    checkpoint = require_hub(request.param)
    ours = PublishedTokenizer(read_vocabulary(checkpoint, family_of(checkpoint)))
    return ours, peer().AutoTokenizer.from_pretrained(request.param)


def test_the_ids_are_those_of_transformers(both, shared_data):
    assert different_ids(*both, AWKWARD + real_sentences(shared_data)) == []


def test_tokens_know_their_words_in_characters(both):
    text = "😀 Zoë met  Mr Featherstonehaugh in Paris."
    _, starts, ends = (side.to_list()[1] for side in both[0].locate(tf.constant(["", text])))
    words = dict.fromkeys(text[a:b] for a, b in zip(starts, ends, strict=True) if a >= 0)
    assert [*words] == ["😀", "Zoë", "met", "Mr", "Featherstonehaugh", "in", "Paris", "."]


def test_text_that_spells_a_special_token_stays_text(both):
    (ids,) = both[0].encode(["[SEP] </s> [MASK] <mask> <pad>"])
    assert not {*ids} & {*both[1].all_special_ids} - {both[1].unk_token_id}


def test_a_real_models_logits():
    name, transformers = "distilbert/distilgpt2", peer()
    ours, theirs = load_model(require_hub(name)), transformers.GPT2LMHeadModel.from_pretrained(name)
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    assert largest_difference(ours, theirs, tokenizer, AWKWARD[2:4]) < 1e-3
