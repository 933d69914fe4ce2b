"""Typed text and the options of `Translator`, on the shipped models. None expects exact words."""

import io
import math
import random
import re
import sys
from functools import cache
from itertools import pairwise

import keras
import numpy as np
import pytest
import tensorflow as tf

from tests.formulas import log_softmax
from tests.tiny import number_pairs
from tf_transformer import InputError, Translator
from tf_transformer.cli.main import main
from tf_transformer.export.folders import find_saved_model
from tf_transformer.text import Tokenizer
from tf_transformer.text.subwords import END_ID, PLACEHOLDER_IDS
from tf_transformer.translation.arrays import NUMPY
from tf_transformer.translation.graph_arrays import TENSORFLOW
from tf_transformer.translation.lexicon import lexicon_of

shipped = cache(Translator.load)
saved_model = cache(lambda name: tf.saved_model.load(str(find_saved_model(name))))
pytestmark = pytest.mark.end_to_end


@pytest.fixture
def run(capsys, monkeypatch):
    """Runs a command on en-fr, without loading it again."""
    translator = shipped("en-fr")
    monkeypatch.setattr(Translator, "load", lambda _: translator)

    def run(command, *arguments, stdin=None):
        if stdin is not None:
            monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(stdin.open("rb")))
        status = main([command, "en-fr", *map(str, arguments)])
        return (status, *capsys.readouterr())

    return run


@pytest.mark.parametrize(
    ("name", "typed", "plain", "styled"),
    [
        ("en-fr", "PLEASE CLOSE THE DOOR.", "Please close the door.", str.upper),
        ("en-fr", "This\xa0is\xa0im\xadpor\xadtant.", "This is important.", str),
        ("en-fr", "    I am here.\r\n", "I am here.", "    {}\r\n".format),
        ("en-fr", '"Thanks for the gift!"', "Thanks for the gift!", '"{}"'.format),
        ("en-fr", "(Please wait here.)", "Please wait here.", "({})".format),
        ("en-fr", "Size", "Size", str),
        ("en-zh", "I’m hungry.", "I'm hungry.", str),
        ("zh-en", "我有３本书。", "我有3本书。", lambda text: text.replace("three", "3")),
        ("zh-en", "我們明天去學校。", "我们明天去学校。", str),
    ],
)
def test_typed_text_gets_the_translation_of_its_plain_form(name, typed, plain, styled):
    assert shipped(name).translate(typed) == styled(shipped(name).translate(plain, raw=True))


@pytest.mark.parametrize(
    ("name", "typed", "kept"),
    [
        ("en-fr", "I am tired. 😴 I want to sleep.", ["😴"]),
        ("en-fr", "The meeting is on 2027-03-14 at 9:45.", ["2027-03-14", "9:45"]),
        ("en-fr", "Write to help@example.org now.", ["help@example.org"]),
        ("en-fr", "Hi %(name)s, you have {n} messages.", ["%(name)s", "{n}"]),
        ("en-fr", "I like <b>red</b> apples.", ["<b>", "</b>"]),
        ("en-zh", "The city has 12 million people.", ["1200万"]),
        ("en-zh", "My friend 王伟 is here.", ["王伟"]),
        ("zh-en", "央行宣布将利率下调0.25个百分点。", ["0.25"]),
    ],
)
def test_the_saved_model_and_the_translator_keep_each_span_once(name, typed, kept):
    in_graph = saved_model(name)(typed).numpy().decode()
    for text in (in_graph, shipped(name).translate(typed)):
        assert text != typed and [text.count(span) for span in kept] == [1] * len(kept)


def test_raw_output_is_the_models_own():
    raw = shipped("en-fr").translate("  I am here.", raw=True)
    assert shipped("en-fr").translate("  I am here.") == f"  {raw}"


def test_a_copy_of_the_source_is_no_alternative():
    texts = [text for text, _ in shipped("zh-en").alternatives("我想跑步", count=6)]
    assert texts[0] == "I want to run." and len(texts) > 1 and all(map(str.isascii, texts))


@pytest.mark.parametrize("name", ["en-fr", "zh-en"])
def test_the_graph_normalises_as_python_does(name):
    lexicon = lexicon_of(shipped(name).tokenizer, name[:2])
    pieces = [*"ae3３Ａ’“«»,.?:，。！：（…我們学學ﬁ😴\u0301\xad\u200b\xa0\u3000", " ", " "]
    rng = random.Random(0)
    texts = ["".join(rng.choices(pieces, k=rng.randrange(9))) for _ in range(2000)]
    found = lexicon.normalize(TENSORFLOW, tf.constant(texts)).numpy()
    assert [text.decode() for text in found] == lexicon.normalize(
        NUMPY, NUMPY.texts(texts)
    ).tolist()


def test_a_new_export_normalises_for_any_caller(trained_run):
    saved = tf.saved_model.load(str(find_saved_model(trained_run)))
    assert saved(tf.constant("一\u200b二\xad三.")).numpy() == b"three two one."


def test_a_target_prefix_begins_each_text():
    texts = ["You are right. Thank you.", "You are right."]
    found = shipped("en-fr").translate(texts, 1, target_prefix=["Vous", "Tu"])
    assert [text.split()[0] for text in found] == ["Vous", "Tu"]
    assert found[0].endswith(shipped("en-fr").translate("Thank you.", 1))


def test_no_ngram_comes_twice():
    translator, text = shipped("en-fr"), "I know that I know that I know that I know."

    def repeats(size):
        words = translator.translate(text, no_repeat_ngram_size=size, raw=True).split()
        pairs = list(pairwise(words))
        return len(pairs) - len(set(pairs))

    assert repeats(0) > repeats(2) == 0


def test_alternatives_differ_and_keep_their_spans():
    translator, text = shipped("en-fr"), "You have 385 books, %s."
    texts, scores = zip(*translator.alternatives(text, count=4), strict=True)
    assert texts[0] == translator.translate(text)
    assert len(set(texts)) == 4 and list(scores) == sorted(scores, reverse=True)
    assert all(each.count("385") == each.count("%s") == 1 for each in texts)
    assert translator.alternatives(["", "?"]) == [[("", 0.0)], [("?", 0.0)]]


def mean_log_probability(translator, source, target, banned=()):
    source = [*translator.tokenizer.encode([source])[0], Tokenizer.end_id]
    target = [Tokenizer.start_id, *translator.tokenizer.encode([target])[0], Tokenizer.end_id]
    logits = np.array(translator.model([np.array([source]), np.array([target[:-1]])]))[0]
    logits[:, list(banned)] = -np.inf
    return np.mean([log_softmax(row)[token] for row, token in zip(logits, target[1:], strict=True)])


def test_scores_are_the_models_mean_log_probabilities():
    translator = shipped("en-fr")
    pairs = [("Hi.", "Salut, " * 20), ("I am very tired today.", "Je suis las."), ("Go.", "")]
    # As in the search, a placeholder that the source lacks has no probability.
    right = [mean_log_probability(translator, *pair, PLACEHOLDER_IDS) for pair in pairs]
    assert translator.score(*zip(*pairs, strict=True)) == pytest.approx(right, abs=1e-4)
    assert translator.score([" ", "a " * 2000, "a"], ["a", "a", "a " * 2000]) == [-math.inf] * 3
    with pytest.raises(InputError, match="one target for each source"):
        translator.score(["a", "b"], ["a"])


def test_the_export_of_a_users_own_model_has_the_options(tmp_path):
    tokenizer = Tokenizer.learn([text for pair in number_pairs(99, seed=0) for text in pair], 300)
    source, target = (keras.Input((None,), dtype="int32") for _ in range(2))
    embed = keras.layers.Embedding(tokenizer.vocab_size, tokenizer.vocab_size)
    logits = embed(target) + keras.ops.mean(embed(source), axis=1, keepdims=True)
    logits -= np.eye(tokenizer.vocab_size, dtype="float32")[END_ID]  # so that it never ends
    live = Translator.from_model(keras.Model([source, target], logits), tokenizer)
    live.export(tmp_path / "own")
    loaded, pairs = Translator.load(tmp_path / "own"), number_pairs(3, seed=1)
    right = [mean_log_probability(live, *pair) for pair in pairs]
    assert loaded.score(*zip(*pairs, strict=True)) == pytest.approx(right, abs=1e-4)
    with pytest.warns(UserWarning, match="length limit"):
        text = loaded.translate("一<b>二</b>。", 1, target_prefix="six", no_repeat_ngram_size=2)
    assert re.fullmatch("<?b?>?six.*", text) and text.count("</b>") == 1


def test_the_command_takes_a_glossary_and_a_document(run, tmp_path):
    terms, source, out = (tmp_path / name for name in ("terms.csv", "a.md", "b.md"))
    terms.write_text("fr,en\npanier,cart\nchariot,cart\n")
    source.write_text("Put `it` in the **cart**.\n")
    status, _, errors = run("translate", "--file", source, "--out", out, "--glossary", terms)
    assert status == 0 and "`it`" in out.read_text() and "**panier**" in out.read_text()
    assert "a second translation" in errors
    assert f"--file {source} --out" in run("translate", source)[2]


def test_the_command_prints_alternatives(run, tmp_path):
    (tmp_path / "in").write_text("I am tired.\n\nThank you.\n")
    lines = run("translate", "--n-best", 2, stdin=tmp_path / "in")[1].splitlines()
    rows = [line.split("\t") for line in lines]
    assert [row[0] for row in rows] == [*"11233"]
    assert rows[0][2] == shipped("en-fr").translate("I am tired.")
    assert float(rows[0][1]) > float(rows[1][1])


def test_the_command_scores_a_corpus(run, tmp_path):
    (tmp_path / "pairs.tsv").write_text("en\tfr\nThank you.\tMerci.\nThank you.\tUn chat.\n")
    rows = [line.split("\t") for line in run("score", tmp_path / "pairs.tsv")[1].splitlines()]
    assert [row[1:] for row in rows] == [["Thank you.", "Merci."], ["Thank you.", "Un chat."]]
    assert float(rows[1][0]) < float(rows[0][0]) < 0


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--file a.md", "--out OUT"),
        ("--file a.md --out b.md text", "no TEXT"),
        ("--file a.md --out b.md --n-best 2", "does not go with --n-best"),
        ("--n-best 0 text", "1 to 64"),
        ("--glossary missing.tsv text", "missing.tsv"),
    ],
)
def test_flags_that_cannot_work_are_named(run, flags, cause):
    status, _, errors = run("translate", *flags.split())
    assert status == 2 and cause in errors
