"""The recurrent baseline against its formulas, and under the Transformer's contract."""

import keras
import numpy as np
import pytest

from tests.formulas import dense, log_softmax, weight
from tests.small_layers import (
    SOURCE,
    TARGET,
    VOCAB,
    WIDTH,
    assert_close,
    no_warnings,
    numpy,
    randomised,
)
from tests.test_contract import step_by_step
from tf_transformer.models import Recurrent

UNITS, WINDOW = 8, 1
KINDS = [("gru", None), ("lstm", "bahdanau"), ("gru", "luong"), ("lstm", "luong-local")]


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def cell_step(cell, x, h, c):
    kernel, recurrent, bias = map(weight, (cell.kernel, cell.recurrent_kernel, cell.bias))
    if isinstance(cell, keras.layers.LSTMCell):
        i, f, g, o = np.split(x @ kernel + h @ recurrent + bias, 4)
        c = sigmoid(f) * c + sigmoid(i) * np.tanh(g)
        return sigmoid(o) * np.tanh(c), c
    (xz, xr, xh), (hz, hr, hh) = (
        np.split(x @ kernel + bias[0], 3),
        np.split(h @ recurrent + bias[1], 3),
    )
    keep = sigmoid(xz + hz)
    return keep * h + (1 - keep) * np.tanh(xh + sigmoid(xr + hr) * hh), c


def read(cell, vectors):
    h = c = np.zeros(UNITS // 2)
    for x in vectors:
        h, c = cell_step(cell, x, h, c)
        yield h


def attend(layer, kind, state, context):
    query, keys = dense(layer.query_dense, state), dense(layer.key_dense, context)
    if kind == "bahdanau":
        logits = np.tanh(query + keys) @ weight(layer.score.vector).ravel()
    else:
        logits = query @ weight(layer.score.matrix) @ keys.T / UNITS**0.5
    bell = 1
    if kind == "luong-local":
        share = sigmoid(np.tanh(query @ weight(layer.kernel.matrix)) @ weight(layer.kernel.vector))
        apart = np.arange(len(context)) - len(context) * share
        logits = np.where(np.abs(apart) <= WINDOW, logits, -np.inf)
        bell = np.exp(-(apart**2) / (2 * (WINDOW / 2) ** 2))
    weights = np.exp(log_softmax(logits)) * bell
    return dense(layer.output_dense, weights @ dense(layer.value_dense, context)), weights


def formula(model, kind, source, target):
    """Logits and attention weights for one pair without padding."""
    x = weight(model.source_embedding.embeddings)[source] * WIDTH**0.5
    ahead = [*read(model.encoder.forward_layer.cell, x)]
    back = [*read(model.encoder.backward_layer.cell, x[::-1])][::-1]
    context, step = np.hstack([ahead, back]), model.decoder.cell
    h, c = np.tanh(dense(model.bridge, np.hstack([ahead[-1], back[0]]))), np.zeros(UNITS)
    for y in weight(model.target_embedding.embeddings)[target] * WIDTH**0.5:
        gathered, weights = [], None
        if kind == "bahdanau":
            gathered, weights = attend(step.attention, kind, h, context)
        h, c = cell_step(step.cell, np.hstack([y, gathered]), h, c)
        if kind in ("luong", "luong-local"):
            gathered, weights = attend(step.attention, kind, h, context)
        hidden = np.tanh(dense(model.readout, np.hstack([h, gathered])))
        yield dense(model.output_dense, hidden), weights


@pytest.fixture(scope="module", params=KINDS, ids=str)
def model(request):
    cell, attention = request.param
    with no_warnings():
        options = {"cell": cell, "attention": attention, "window": WINDOW}
        return randomised(Recurrent(WIDTH, UNITS, VOCAB, VOCAB, **options))


def test_a_padded_batch_equals_the_formula_for_each_pair_alone(model):
    kind = model.get_config()["attention"]
    with no_warnings():
        result = numpy(model((SOURCE, TARGET), return_attention_scores=kind is not None))
    for row, (source, target) in enumerate(zip(SOURCE, TARGET, strict=True)):
        source, target = source[source != 0], target[target != 0]
        logits, weights = zip(*formula(model, kind, source, target), strict=True)
        assert_close((result[0] if kind else result)[row, : len(target)], np.array(logits))
        if kind:
            assert_close(
                result[1]["cross"][row, 0, 0, : len(target), : len(source)], np.array(weights)
            )


def test_steps_with_beams_equal_one_pass(model):
    target = np.random.default_rng(0).integers(1, VOCAB, (6, 3), "int32")
    assert_close(step_by_step(model, SOURCE, target), model((np.repeat(SOURCE, 2, 0), target)))


def test_keras_file_round_trip(model, tmp_path):
    with no_warnings():
        model.save(tmp_path / "model.keras")
        loaded = keras.models.load_model(tmp_path / "model.keras")
    assert_close(loaded((SOURCE, TARGET)), model((SOURCE, TARGET)))


def test_half_precision_and_an_empty_source(model):
    half = Recurrent.from_config(model.get_config() | {"dtype": "mixed_float16"})
    half.set_weights(model.get_weights())
    inputs = (SOURCE * [[0], [1], [1]], TARGET)
    assert_close(half(inputs), model(inputs), 0.02)


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"cell": "rnn"}, "cell must be"),
        ({"attention": "full"}, "'bahdanau', 'luong'"),
        ({"attention": None, "score": "dot"}, "no use for a score"),
        ({"units": 7}, "must be even"),
    ],
)
def test_bad_arguments(options, reason):
    with pytest.raises(ValueError, match=reason):
        Recurrent(input_vocab_size=9, target_vocab_size=9, **options)


@pytest.mark.parametrize("cell", ["gru", "lstm"])
def test_it_keeps_xla_where_keras_could_use_cudnn(cell, monkeypatch):
    monkeypatch.setattr("keras.src.backend.cudnn_ok", lambda *args, **kwargs: True)
    assert not keras.layers.GRU(2).supports_jit
    model = Recurrent(4, 4, 9, 9, cell=cell)
    model.compile("sgd", jit_compile=True)
    assert model.jit_compile
