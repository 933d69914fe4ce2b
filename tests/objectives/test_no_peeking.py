"""Through a model, no position sees its own answer."""

import keras
import numpy as np
import pytest
import tensorflow as tf

from tf_transformer import Transformer
from tf_transformer.models import DecoderOnly, EncoderOnly
from tf_transformer.objectives import Pretrainer, Tokens
from tf_transformer.objectives.names import parse_objective

TOKENS = Tokens(60, mask_id=4, sentinels=[58, 59])
SIZES = {"num_layers": 2, "d_model": 16, "num_heads": 2, "dff": 16}
ROW = np.arange(10, 22, dtype="int32")[None]


def run(pretrainer, batch):
    found = pretrainer(tf.nest.map_structure(tf.constant, batch))
    return {name: [np.array(array) for array in arrays] for name, arrays in found.items()}


def moved(pretrainer, name, batch, change):
    """Which predictions move with each token of input `change`: `(positions, predictions)`."""
    before, (inputs, *rest) = run(pretrainer, batch)[name][0], batch
    ids = tf.nest.flatten(inputs)[change]
    copies = tf.nest.map_structure(lambda array: np.repeat(array, ids.shape[1], 0), (inputs, *rest))
    np.fill_diagonal(tf.nest.flatten(copies[0])[change], 50)
    return np.abs(run(pretrainer, copies)[name][0] - before).max(axis=-1) > 1e-5


def test_each_direction_sees_only_its_own_side():
    lm = parse_objective("lm", TOKENS)
    found = moved(Pretrainer(DecoderOnly(60, **SIZES), lm), "lm", lm(ROW, 0), 0)
    np.testing.assert_array_equal(found, np.triu(np.ones((11, 11), bool)))

    both = parse_objective("lm:direction=both", TOKENS)
    pretrainer = Pretrainer(EncoderOnly(60, direction="both", **SIZES), both)
    for name, side in (("lm", np.triu), ("backward_lm", np.tril)):
        found = moved(pretrainer, name, both(ROW, 0), 0)
        np.testing.assert_array_equal(found, side(np.ones((12, 12), bool)))


def test_a_permutations_target_sees_just_the_lower_ranks():
    plm = parse_objective("plm:rate=0.5", TOKENS)
    batch = plm(ROW, 0)
    found = moved(Pretrainer(EncoderOnly(60, position="xl", **SIZES), plm), "plm", batch, 0)
    ranks = batch[0][1][0]
    np.testing.assert_array_equal(found[:, :6], ranks[:, None] < ranks[ranks > 0])


def test_a_decoder_sees_no_later_target():
    span = parse_objective("span:rate=0.5", TOKENS)
    model = Transformer(**SIZES, input_vocab_size=60, target_vocab_size=60)
    batch = span(ROW, 0)
    assert not np.isin(batch[1][batch[1] > 4], batch[0][0][batch[0][0] < 58]).any()
    assert not np.tril(moved(Pretrainer(model, span), "span", batch, 1), -1).any()


def test_the_loss_on_the_chosen_places_is_the_whole_models():
    mlm, model = parse_objective("mlm", TOKENS), EncoderOnly(60, head="fill-mask", **SIZES)
    inputs, targets, weights = batch = mlm(np.arange(5, 55).reshape(2, 25), 0)
    run(pretrainer := Pretrainer(model, mlm), batch)
    found = float(pretrainer.losses[0])
    chances = np.array(tf.nn.softmax(np.array(model(inputs))))[weights > 0]
    expected = -np.log(chances[np.arange(len(chances)), targets[weights > 0]]).mean()
    assert found == pytest.approx(expected, abs=1e-4)


def test_electras_labels_say_which_tokens_the_model_got_changed(monkeypatch):
    keras.utils.set_random_seed(0)
    rtd = parse_objective("rtd:rate=0.5", Tokens(8, mask_id=4))  # so small that samples often fit
    model, read = EncoderOnly(8, **SIZES), []
    rows = np.pad(np.random.default_rng(0).integers(5, 8, (20, 12)), [(0, 0), (0, 2)])
    rows[:, 0] = 2
    encode = model.encode
    monkeypatch.setattr(model, "encode", lambda x, **k: read.append(x[0]) or encode(x, **k))
    _, labels, weights = run(Pretrainer(model, rtd), batch := rtd(rows, 0))["rtd"]
    np.testing.assert_array_equal(labels, read[0] != rows)
    np.testing.assert_array_equal(weights, rows > 4)
    assert not labels[batch[2] == 0].any()
    assert labels[batch[2] > 0].mean() == pytest.approx(2 / 3, abs=0.15)


def test_a_model_of_the_wrong_kind_is_refused():
    with pytest.raises(ValueError, match='mlm trains an EncoderOnly with head="fill-mask"'):
        Pretrainer(DecoderOnly(60, **SIZES), parse_objective("mlm", TOKENS))
