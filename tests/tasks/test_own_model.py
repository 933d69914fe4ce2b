"""`Translator.from_model`. The oracle is a Python loop that calls the model on one sentence."""

import json
import subprocess
import sys
from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf
from keras import layers, ops

from tests.tiny import number_pairs
from tf_transformer import (
    DecoderLayer,
    EncoderLayer,
    InputError,
    PositionalEmbedding,
    Transformer,
    Translator,
)
from tf_transformer.cli.main import main
from tf_transformer.data import translation_batches
from tf_transformer.positions import Learned
from tf_transformer.text import Tokenizer
from tf_transformer.training import (
    BleuCallback,
    MaskedAccuracy,
    SmoothedCrossentropy,
    WarmupSchedule,
)
from tf_transformer.translation.engine import Request, SearchOptions

PAIRS = number_pairs(1500, seed=0)
TEXTS = ["一二三。", "六五。", "四四一二六。", "二一。"]


@pytest.fixture(scope="module")
def tokenizers():
    return tuple(Tokenizer.learn(side, 290) for side in zip(*PAIRS, strict=True))


def functional(width=None, position="sinusoidal", activation=None):
    source, target = (keras.Input((width,), dtype="int32") for _ in range(2))
    context = EncoderLayer(32, 2, 32, 0.0)(PositionalEmbedding(300, 32, position=position)(source))
    x = PositionalEmbedding(300, 32, position=position)(target)
    x = DecoderLayer(32, 2, 32, 0.0)(x, context)
    return keras.Model([source, target], layers.Dense(300, activation)(x))


class Unmasked(keras.Model):
    """Averages the source with its padding, so a padded batch would change its outputs."""

    def __init__(self):
        super().__init__()
        self.embedding, self.logits = layers.Embedding(300, 8), layers.Dense(300)
        self((np.ones((1, 2)), np.ones((1, 2))))

    def call(self, inputs):
        source, target = map(self.embedding, inputs)
        return self.logits(90 * (ops.mean(source, 1, keepdims=True) + ops.cumsum(target, 1)))


class Shifted(Transformer):
    def call(self, inputs, training=None):
        return ops.roll(super().call(inputs, training=training), 1, -1)


class StaticLength(Unmasked):
    def call(self, inputs):
        return super().call(inputs) * ops.ones((inputs[1].shape[1], 1))


def naive(model, tokenizers, text, width=None, most=1024):
    """Greedy ids and their log-probability."""

    def padded(ids):
        return np.array([ids + [0] * ((width or 0) - len(ids))])

    source, ids, total = [*tokenizers[0].encode([text])[0], 3], [2], 0.0
    while ids[-1] != 3 and len(ids) <= min(3 * len(source) + 10, most):
        inputs = [padded(source), padded(ids)]
        row = np.array(model(inputs), "float64")[0, len(ids) - 1]
        row = (np.log(row) if row.min() >= 0 else row)[: tokenizers[1].vocab_size]
        ids.append(int(row.argmax()))
        total += row.max() - np.logaddexp.reduce(row)
    return tokenizers[1].decode([ids])[0].replace("\n", " ").replace("\r", " "), total


@pytest.mark.end_to_end
@pytest.mark.parametrize(
    ("create", "options"),
    [
        (Unmasked, {}),
        (lambda: Shifted(1, 8, 1, 8, 300, 300), {}),
        (lambda: functional(9, Learned(9), "softmax"), {"width": 9, "most": 9}),
        (lambda: functional(position=Learned(11)), {"most": 11}),
    ],
    ids=["no masks", "a subclass", "one length, and a softmax", "learned positions"],
)
def test_any_model_decodes_as_a_plain_loop_does(create, options, tokenizers):
    keras.utils.set_random_seed(0)
    model = create()
    engine = Translator.from_model(model, tokenizers)._engine
    found = [best for (best,) in engine.search([*map(Request, TEXTS[:2])], SearchOptions(1, 0.0))]
    texts, scores = zip(*(naive(model, tokenizers, t, **options) for t in TEXTS[:2]), strict=True)
    assert [each.text for each in found] == list(texts)
    np.testing.assert_allclose([each.score for each in found], scores, rtol=1e-3)
    assert engine.manifest.max_length == options.get("most", 1024)


@pytest.mark.end_to_end
def test_from_fit_to_a_saved_model_that_needs_only_tensorflow(tokenizers, tmp_path, capsys):
    keras.utils.set_random_seed(0)
    model, valid = functional(), number_pairs(40, seed=1)
    optimizer = keras.optimizers.Adam(WarmupSchedule(0.01, 100))
    model.compile(optimizer, SmoothedCrossentropy(ignore_class=0), metrics=[MaskedAccuracy()])
    batches, bleu = translation_batches(PAIRS, tokenizers, 300), BleuCallback(valid, tokenizers)
    history = model.fit(batches, epochs=30, callbacks=[bleu], verbose=0).history
    assert history["val_bleu"][0] < 50 < 80 < history["val_bleu"][-1]
    assert history["masked_accuracy"][-1] > 0.9

    translator = Translator.from_model(model, tokenizers, source="zh", target="en")
    expected = translator.translate(TEXTS)
    assert expected[:2] == ["three two one.", "five six."]
    translator.export(folder := tmp_path / "own")
    script = Path(__file__).parents[1] / "export/fresh_process.py"
    seen = json.loads(
        subprocess.check_output([sys.executable, "-I", script, folder, json.dumps(TEXTS)])
    )
    assert seen["signature"] == seen["batch"] == seen["session"] == expected

    assert main(["export", str(folder), "--out", str(tmp_path / "copy")]) == 0
    loaded = Translator.load(tmp_path / "copy")
    assert loaded.evaluate(valid, 1)["bleu"] == history["val_bleu"][-1]
    for each in (translator, loaded):
        assert each.attention(TEXTS[0]).weights.shape[:2] == (1, 2)
        with pytest.raises(InputError, match="your own design"):
            each.export(tmp_path / "engine", "ctranslate2")
    model.save(tmp_path / "own.keras")
    assert keras.models.load_model(tmp_path / "own.keras").loss.ignore_class == 0


@pytest.mark.end_to_end
def test_our_transformer_keeps_its_cache_its_attention_and_its_weights(tokenizers, tmp_path):
    keras.utils.set_random_seed(1)
    model = Transformer(1, 8, 2, 8, 300, 310, norm_epsilon=0.1)  # it has ids to spare
    translator = Translator.from_model(model, tokenizers, source="zh", target="en")
    assert translator._engine.bundle.model is model
    translator.export(tmp_path / "saved")
    loaded = Translator.load(tmp_path / "saved")
    signatures = tf.saved_model.load(str(tmp_path / "saved")).signatures
    assert set(signatures) >= {"serving_default", "greedy", "beam", "explain"}
    ((found,),) = loaded._engine.search([Request(TEXTS[0])], SearchOptions(1, 0.0))
    assert found.text == naive(model, tokenizers, TEXTS[0])[0]
    for ours, theirs in zip(model.get_weights(), loaded.model.get_weights(), strict=True):
        np.testing.assert_array_equal(ours, theirs)

    ctranslate2 = pytest.importorskip("ctranslate2")
    loaded.export(tmp_path / "engine", "ctranslate2")
    source, target = tokenizers[0].encode(TEXTS[:1])[0], tokenizers[1].encode(["one two."])[0]
    engine = ctranslate2.Translator(str(tmp_path / "engine"))
    (scored,) = engine.score_batch([tokenizers[0].pieces(source)], [tokenizers[1].pieces(target)])
    logits = model((np.array([[*source, 3]]), np.array([[2, *target]])))[0]
    log_probs = np.array(ops.log_softmax(logits[:, : tokenizers[1].vocab_size]))
    np.testing.assert_allclose(
        scored.log_probs, log_probs[range(len(logits)), [*target, 3]], atol=1e-3
    )


def test_a_transformer_that_was_changed_after_it_was_made_is_not_stored_as_ours(tokenizers):
    model = Transformer(1, 8, 1, 8, 300, 300)
    assert Translator.from_model(model, tokenizers)._engine.manifest.architecture == "Transformer"
    model.decoder.blocks[0].feed_forward.hidden_dense.activation = keras.activations.sigmoid
    assert Translator.from_model(model, tokenizers)._engine.manifest.architecture is None


def test_the_export_of_keras_takes_ids_as_integers(tmp_path):
    model = Transformer(1, 8, 1, 8, 3000, 3000, dtype="mixed_bfloat16")
    ids = tf.constant([[2503, 2999, 3]]), tf.constant([[2, 2503]])  # bfloat16 has no 2503
    expected = model(ids)
    model.export(tmp_path / "exported", verbose=False)
    loaded = tf.saved_model.load(tmp_path / "exported")
    np.testing.assert_allclose(np.float32(loaded.serve(ids)), np.float32(expected), atol=0.1)


def test_what_cannot_translate_is_refused_in_one_line(tokenizers):
    ids = [keras.Input((None,), dtype="int32", name=name) for name in ("source", "output")]
    pooled = layers.Embedding(300, 300)(ids[0])[:, 0] + layers.Embedding(300, 300)(ids[1])[:, 0]
    for model, tokenizer, cause in [
        (keras.Model(dict(zip("ba", ids, strict=True)), pooled), tokenizers, "just a source"),
        (keras.Model(ids, pooled), tokenizers, "must give logits"),
        (keras.Sequential([keras.Input((None, 7)), layers.Dense(2)]), tokenizers, "must take"),
        (Transformer(1, 8, 1, 8, 300, 50), tokenizers, "has 50 target ids"),
        (StaticLength(), tokenizers, "ops.shape"),
        (Shifted(1, 8, 1, 8, 50, 300), tokenizers, "source ids"),
        (Unmasked(), "bert-base", "the tokeniser must be"),
        (print, tokenizers, "keras.Model"),
    ]:
        with pytest.raises(InputError, match=cause) as refusal:
            Translator.from_model(model, tokenizer)
        assert "\n" not in str(refusal.value)
