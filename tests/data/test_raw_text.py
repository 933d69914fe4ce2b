"""Running text, from files to ids."""

import gzip
import zipfile

import pytest
import tensorflow as tf

from tf_transformer import InputError
from tf_transformer.data.raw_text import END, RawText, token_stream
from tf_transformer.text.published import PublishedTokenizer
from tf_transformer.text.vocabulary import learn_vocabulary

TEXT = "Café au lait.\n\n  我想跑步。\tYes\n"


def opened(*sources, feature=None):
    return RawText.open(sources, None, feature, "train")


def test_a_folder_a_zip_and_a_list_give_the_same_documents(tmp_path):
    files = {
        "a.txt": TEXT.replace("\n", "\r\n").encode("utf-16"),
        "sub/b.txt.gz": gzip.compress(b"B"),
    }
    with zipfile.ZipFile(tmp_path / "all.zip", "w") as archive:
        for name, content in (files | {"photo.jpg": b"\0", ".git/x.txt": b"no"}).items():
            (path := tmp_path / "all" / name).parent.mkdir(exist_ok=True)
            path.write_bytes(content)
            if ".git" not in name:
                archive.write(path, name)
    for sources in (["all"], ["all.zip"], ["all/a.txt", "all/sub/b.txt.gz"]):
        text = opened(*(tmp_path / source for source in sources))
        assert list(text) == [*TEXT.splitlines(True), END, "B\n", END]


def test_the_last_tenth_is_held_out_even_from_one_line(tmp_path):
    (path := tmp_path / "one.txt").write_text("x" * 90 + "y" * 9)
    assert [list(part) for part in opened(path).held_out()] == [["x" * 90], ["y" * 9 + "\n", END]]


@pytest.mark.parametrize(
    ("name", "cause"),
    [("blank.txt", "has no text"), ("empty", "no .txt files"), ("absent", "cannot read")],
)
def test_what_has_no_text_is_refused(tmp_path, name, cause):
    (tmp_path / "blank.txt").write_text(" \n\n")
    (tmp_path / "empty").mkdir()
    with pytest.raises(InputError, match=cause):
        opened(tmp_path / name)


def test_a_tfds_row_is_a_document():
    from tf_transformer.data.parallel.corpus import read_corpus

    name = "tfds:practice_zh_en:test[:3]"
    expected = [part for _, en in read_corpus(name).pairs for part in (f"{en}\n", END)]
    assert list(opened(name, feature="en")) == expected
    with pytest.raises(InputError, match="give --feature"):
        opened(name)


@pytest.mark.parametrize("characters", [False, True])
def test_a_learned_vocabulary_loses_nothing_and_text_cannot_spell_a_mask(tmp_path, characters):
    vocabulary = learn_vocabulary([TEXT] * 9, None, characters, has_decoder=False, sentinels=2)
    tokenizer, unseen = PublishedTokenizer(vocabulary), TEXT + " 🍜 ▁ [MASK] <0> </s> <0x41>\n"
    (path := tmp_path / "a.txt").write_text(unseen, "utf-8")
    ids = token_stream(opened(path, path), tokenizer, tmp_path).tolist()
    assert ids[len(ids) // 2 - 1] == ids[-1] == tokenizer.id_of("last")
    assert (ids.count(ids[-1]), max(ids) < tokenizer.id_of("mask")) == (2, True)
    assert tokenizer.detokenize(tf.constant([ids]))[0].numpy().decode() == 2 * unseen
    assert (len(tokenizer.encode(["au lait"])[0]) == 7) == characters
    _, starts, ends = tokenizer.locate(tf.constant(["🍜 Café"]))
    assert {*zip(*starts.to_list(), *ends.to_list(), strict=True)} - {(-1, -1)} == {(0, 1), (2, 6)}
