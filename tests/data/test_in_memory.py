"""Pairs from a list or a `tf.data.Dataset`."""

import numpy as np
import pytest
import tensorflow as tf

from tf_transformer.data.parallel.corpus import read_corpus, read_training_data

PAIRS = [(f"page {n}", f"第{n}页") for n in range(40)]
ENGLISH, CHINESE = map(list, zip(*PAIRS, strict=True))
slices = tf.data.Dataset.from_tensor_slices

FORMS = {
    "list": lambda: PAIRS,
    "lists": lambda: tuple(map(list, PAIRS)),
    "iterator": lambda: zip(ENGLISH, CHINESE, strict=True),
    "array": lambda: np.array(PAIRS),
    "dicts": lambda: [{"zh": zh, "id": 1, "en": en} for en, zh in PAIRS],
    "dataset of tuples": lambda: slices((ENGLISH, CHINESE)),
    "dataset of rows": lambda: slices(PAIRS),
    "dataset of dicts": lambda: slices({"zh": CHINESE, "n": range(40), "en": ENGLISH}),
    "dataset of nested dicts": lambda: slices({"translation": {"zh": CHINESE, "en": ENGLISH}}),
    "dataset without shapes": lambda: tf.data.Dataset.from_generator(
        lambda: PAIRS, output_signature=(tf.TensorSpec(None, tf.string),) * 2
    ),
    "tensors": lambda: list(slices((ENGLISH, CHINESE))),
    "bytes": lambda: slices((ENGLISH, CHINESE)).as_numpy_iterator(),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_is_split_as_the_same_pairs_in_a_file_are(form, write):
    file = write("a.tsv", "".join(f"{en}\t{zh}\n" for en, zh in [("en", "zh"), *PAIRS]))
    assert read_training_data(FORMS[form](), None, "en", "zh") == read_training_data(file)
    assert read_training_data(file, FORMS[form]())[1].pairs == PAIRS


def test_pairs_are_trimmed_and_counted_as_a_files_are():
    corpus = read_corpus([(" two\nlines ", "b"), ("a", ""), (b"\xff", "b")])
    assert (corpus.pairs, corpus.source) == ([("two lines", "b")], "source")
    assert corpus.skipped == {"one side is empty": 1, "not valid Unicode": 1}


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (lambda: slices(PAIRS).batch(2), "batched"),
        (lambda: slices((ENGLISH, CHINESE)).batch(2, drop_remainder=True), "batched"),
        (lambda: slices({"en": ENGLISH, "zh": CHINESE}).batch(8), "batched"),
        (lambda: slices(PAIRS).repeat().shuffle(9), "never ends"),
        (lambda: slices(([[1, 2]], [[3]])), "pairs of strings"),
        (lambda: slices(ENGLISH), "pairs of strings"),
        (lambda: slices(PAIRS).take(0), "no sentence pairs"),
        (lambda: [], "no sentence pairs"),
        (lambda: [("a", "b"), ("a", "b", "c")], "item 2 of the data is ('a', 'b', 'c')"),
        (lambda: [("a", "b"), "ab"], "item 2"),
        (lambda: [(1, 2)], "item 1"),
        (lambda: [{"en": "a", "zh": "b"}, 3], "item 2"),
        (lambda: ["a.tsv", ("a", "b")], "mixes paths"),
        (lambda: dict(PAIRS), "type dict"),
        (lambda: None, "type NoneType"),
    ],
)
def test_anything_else_gets_one_line(data, cause, refusal):
    assert cause in refusal(read_training_data, data())
