"""What a checkpoint says of its tokeniser is honoured, or refused by name."""

import json

import pytest
import tensorflow as tf

from tests.checkpoints import peer, small_tokenizer
from tests.pretrained.test_published import AWKWARD, different_ids
from tf_transformer import InputError
from tf_transformer.pretrained.checkpoint import Checkpoint
from tf_transformer.pretrained.importing import FAMILIES
from tf_transformer.pretrained.tokenizer_files import read_vocabulary
from tf_transformer.text.published import PublishedTokenizer

TEXTS = [*AWKWARD, "The COVID-19 film", "xcovid-19s  <b>Café cafe <b> the", "ａnna…½ 我想 bob"]


def ours_from(folder, family):
    (folder / "config.json").write_text(json.dumps({"model_type": family}))
    vocabulary = read_vocabulary(Checkpoint(folder), FAMILIES[family.lower()])
    return PublishedTokenizer(vocabulary)


def edit(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_bytes()) | changes))


@pytest.mark.parametrize("family", ["Bert", "Roberta", "T5"])
def test_added_tokens(family, tmp_path):
    theirs, token = small_tokenizer(family), peer().AddedToken
    theirs.add_tokens(["covid", "covid-19", "café", token("<b>", lstrip=True, normalized=False)])
    theirs.save_pretrained(tmp_path)
    ours = ours_from(tmp_path, family)
    assert different_ids(ours, theirs, TEXTS) == []
    assert ours.decode(ours.encode(["the covid-19 film"])) == ["the covid-19 film"]
    ids, starts, ends = (side.to_list()[0] for side in ours.locate(tf.constant(["é covid x"])))
    at = ids.index(theirs.convert_tokens_to_ids("covid"))
    assert (starts[at], ends[at]) == (2, 7)


def test_the_older_files_with_added_tokens_and_chinese_words(tmp_path):
    pieces = [*small_tokenizer("Bert").get_vocab(), "我想", "我", "想"]
    (tmp_path / "vocab.txt").write_text("\n".join(pieces))
    (tmp_path / "added_tokens.json").write_text(json.dumps({"covid-19": len(pieces)}))
    (tmp_path / "tokenizer_config.json").write_text('{"tokenize_chinese_chars": false}')
    theirs, ours = peer().BertTokenizer.from_pretrained(tmp_path), ours_from(tmp_path, "bert")
    assert different_ids(ours, theirs, TEXTS) == []
    assert ours.pieces(ours.encode(["我想 COVID-19"])[0]) == ["我想", "covid-19"]


@pytest.mark.parametrize(
    ("family", "steps"),
    [
        ("Bert", ["NFKC", "Lowercase"]),
        ("Bert", []),
        ("GPT2", ["NFKC", "Lowercase"]),
        ("T5", ["NFKC"]),
    ],
)
def test_the_normaliser_in_tokenizer_json(family, steps, tmp_path):
    small_tokenizer(family).save_pretrained(tmp_path)
    normalisers = [{"type": step} for step in steps]
    edit(tmp_path / "tokenizer.json", normalizer={"type": "Sequence", "normalizers": normalisers})
    edit(tmp_path / "tokenizer_config.json", tokenizer_class="PreTrainedTokenizerFast")
    theirs = peer().PreTrainedTokenizerFast(tokenizer_file=str(tmp_path / "tokenizer.json"))
    assert different_ids(ours_from(tmp_path, family), theirs, TEXTS) == []


def test_a_normaliser_that_we_lack_is_named(tmp_path):
    small_tokenizer("Bert").save_pretrained(tmp_path)
    edit(tmp_path / "tokenizer.json", normalizer={"type": "Prepend", "prepend": "x"})
    with pytest.raises(InputError, match="the normaliser Prepend"):
        ours_from(tmp_path, "bert")
