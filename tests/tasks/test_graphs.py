"""Each task's text-in functions, against the same steps done by hand with transformers."""

import math

import numpy as np
import pytest
from keras import ops

from tests.checkpoints import small_checkpoint
from tf_transformer import InputError, Predictor
from tf_transformer.data.labelled.conll import entities_of
from tf_transformer.pretrained.importing import load_bundle
from tf_transformer.tasks.answer import squad_scores
from tf_transformer.tasks.table import TASKS, LiveRunner

torch = pytest.importorskip("torch")


def three(architecture, folder, **changes):
    theirs, tokenizer = small_checkpoint(architecture, folder, **changes)
    return Predictor(LiveRunner(load_bundle(folder))), theirs.requires_grad_(False), tokenizer


def test_classifying_texts_and_pairs_that_may_be_too_long(tmp_path):
    ours, theirs, tokenizer = three("BertForSequenceClassification", tmp_path, num_labels=3)
    texts = ["", "The film was GOOD", "bad " * 60]
    for sides in ([texts], [texts, ["who?", "anna " * 50, "rome"]]):
        batch = tokenizer(*sides, padding=True, truncation=True, max_length=48, return_tensors="pt")
        results = ours.predict(zip(*sides, strict=True))
        found = [list(result["scores"].values()) for result in results]
        np.testing.assert_allclose(found, theirs(**batch).logits.softmax(-1), atol=1e-5)
        assert [result["truncated"] for result in results] == [False, len(sides) == 2, True]
    with pytest.raises(InputError, match="generates no text"):
        ours.generate("who")


def test_entities_are_the_runs_of_each_words_first_token(tmp_path):
    labels = dict(enumerate(["O", "B-PER", "I-PER", "I-LOC"]))
    ours, theirs, tokenizer = three(
        "BertForTokenClassification", tmp_path, spread=1.0, id2label=labels
    )
    texts = [
        "Zoë and carl live in Oslo , xyz does bob ?",
        "",
        "😀 the unheard film was bad and good .",
    ]
    for text, result in zip(texts, ours.predict(texts), strict=True):
        batch = tokenizer(text, return_tensors="pt")
        best, owners = theirs(**batch).logits[0].argmax(-1).tolist(), batch.word_ids()
        tags = [labels[best[owners.index(n)]] for n in range(len(text.split()))]
        expected = [(a, b, kind, text[a:b]) for a, b, kind in entities_of(text.split(), tags)]
        assert [
            (e["start"], e["end"], e["label"], e["text"]) for e in result["entities"]
        ] == expected
        assert bool(expected) == bool(text)
    with pytest.raises(InputError, match="more than 46 tokens"):
        ours.predict("a " * 47)


def test_the_answer_is_the_best_span_of_any_window(tmp_path):
    ours, theirs, tokenizer = three("BertForQuestionAnswering", tmp_path, spread=0.6)
    words = np.random.default_rng(0).choice(["anna", "lives", "in", "rome", "and", "bob"], 100)
    question, context, best = "who lives in rome?", " ".join(words), (0,)
    for first in range(0, 100 - 16, 24):  # 40 tokens of the passage fit, and 16 overlap
        batch = tokenizer(question, " ".join(words[first : first + 40]), return_tensors="pt")
        result, kept = theirs(**batch), [0, *range(7, batch["input_ids"].shape[1] - 1)]
        opens, closes = (logits[0, kept].softmax(0)[1:] for logits in result.to_tuple())
        for a, b in np.ndindex(len(opens), len(opens)):
            if 0 <= b - a < 30:
                best = max(
                    best, (float(opens[a] * closes[b]), " ".join(words[first + a : first + b + 1]))
                )
    empty, found = ours.predict([("who?", ""), (question, context)])
    assert (found["score"], found["answer"]) == (pytest.approx(best[0], abs=1e-5), best[1])
    assert (context[found["start"] : found["end"]], empty["answer"]) == (best[1], "")

    row = {"question": question, "context": "bob " * 30 + "carl and" + " in" * 60}
    examples = TASKS["answer"].examples(
        ours._runner.bundle, [row | {"answers": ["carl and"], "start": 120}]
    )
    spans = [tokenizer.decode(ids[a : b + 1]) for (ids, _), (a, b) in examples]
    assert spans == ["carl and", "carl and", "[CLS]", "[CLS]"]


def test_squads_scores():
    scores = squad_scores(["The Cat!", "red big car"], [["dog", "cat"], ["a car"]])
    assert scores == {"f1": 75, "exact_match": 50}


def test_filling_a_mask(tmp_path):
    ours, theirs, tokenizer = three("RobertaForMaskedLM", tmp_path)
    batch = tokenizer("on the<mask> now", return_tensors="pt")
    chances = theirs(**batch).logits[batch["input_ids"] == tokenizer.mask_token_id].softmax(-1)
    for result in ours.predict(["on the [MASK] now", "on the <mask> now"]):
        np.testing.assert_allclose(result["scores"], chances[0].topk(5).values, atol=1e-5)
    with pytest.raises(InputError, match="needs the word MASK"):
        ours.predict("on the")


def test_a_texts_vector_is_the_mean_of_its_tokens(tmp_path):
    ours, theirs, tokenizer = three("AlbertModel", tmp_path)
    expected = theirs(**tokenizer("Who lives?", return_tensors="pt"))[0][0].mean(0)
    found = ours.predict(["Who lives?", "a longer text than that"])[0]["vector"]
    np.testing.assert_allclose(found, expected, atol=1e-4)


def test_gpt2_writes_and_scores_text(tmp_path):
    ours, theirs, tokenizer = three("GPT2LMHeadModel", tmp_path)
    prompts = ["see the film", "é", "x" * 45]
    for prompt, found in zip(prompts, ours.generate(prompts, 6), strict=True):
        batch = tokenizer(prompt, return_tensors="pt")
        length = batch["input_ids"].shape[1]
        ids = theirs.generate(**batch, max_new_tokens=min(6, 48 - length), do_sample=False)
        assert found == tokenizer.decode(ids[0, length:], skip_special_tokens=True)
    drawn = ours.generate(["", ""], 8, temperature=1, seed=3)
    assert drawn[0] != drawn[1] == ours.generate("", 8, temperature=1, seed=4)
    for bad, reason in (({"temperature": -1}, "at least 0"), ({"max_new_tokens": 0}, "1 to 1024")):
        with pytest.raises(InputError, match=reason):
            ours.generate("a", **bad)

    def loss(text):
        ids = tokenizer(text, return_tensors="pt")["input_ids"]
        return float(theirs(ids, labels=ids).loss), ids.shape[1] - 1

    (tmp_path / "text.txt").write_text("see the film\nthe end\n")
    expected = math.exp(loss("see the film\nthe end\n")[0])
    assert ours.evaluate(tmp_path / "text.txt")["perplexity"] == pytest.approx(expected, rel=1e-4)
    choices = [" a", " b", " the", " d"]
    best = [min(choices, key=lambda c, p=p: math.prod(loss(p + c))) for p in prompts[:2]]
    assert ours.choose(prompts[:2], choices) == best


def test_t5_writes_and_as_a_translator_keeps_its_logits(tmp_path):
    ours, theirs, tokenizer = three("T5ForConditionalGeneration", tmp_path, spread=1.0)
    batch = tokenizer("translate English to German: the film", return_tensors="pt")
    ids = theirs.generate(**batch, max_new_tokens=5)
    found = ours.generate(["translate English to German: the film", "who"], 5)[0]
    assert found.strip() == tokenizer.decode(ids[0], skip_special_tokens=True).strip()

    bundle = load_bundle(tmp_path, "en", "de")
    model, own_tokenizer = bundle.model, bundle.tokenizer
    logits = model((ops.array([[*own_tokenizer.encode(["the film"])[0], 3]]), ops.array([[2]])))
    expected = theirs(**batch, decoder_input_ids=ids[:, :1]).logits[0, 0]
    rows = tokenizer.convert_tokens_to_ids(own_tokenizer.pieces(range(3, own_tokenizer.vocab_size)))
    np.testing.assert_allclose(logits[0, 0, 3:], expected[rows], atol=1e-3)


def test_labels_are_the_models_if_they_fit_and_ignore_case():
    def labels(names, known):
        return TASKS["classify"].labels([{"label": name} for name in names], known)

    assert labels(["pos", "Neg", "POS"], []) == ["Neg", "pos"]
    assert labels(["10", "9"], ["a", "b"]) == ["9", "10"]
    assert (
        labels(["1", "0"], ["BAD", "GOOD"])
        == labels(["good", "bad"], ["BAD", "GOOD"])
        == ["BAD", "GOOD"]
    )
