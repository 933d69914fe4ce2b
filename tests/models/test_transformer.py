import inspect

import keras
import numpy as np
import pytest

from tests import formulas
from tests.fresh_process import run_python
from tests.small_layers import (
    DFF,
    HEADS,
    SOURCE,
    TARGET,
    TARGET_MASK,
    VOCAB,
    WIDTH,
    assert_close,
    dtype_of,
    global_policy,
    mask_of,
    no_warnings,
    numpy,
    randomised,
    transformer,
)
from tf_transformer import Decoder, EncoderLayer, Transformer
from tf_transformer.layers.stacks import STACK_OPTIONS
from tf_transformer.models import DecoderOnly, EncoderOnly, Recurrent, Reformer
from tf_transformer.search import greedy_search

INPUTS = (SOURCE, TARGET)
LABELS = np.array([[5, 3, 0, 0], [9, 4, 7, 3], [6, 10, 3, 0]], "int32")


def compiled(model, optimizer="sgd"):
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    model.compile(optimizer, loss, metrics=["accuracy"])
    return model


def loss_of(logits):
    log_probs = formulas.log_softmax(numpy(logits).astype("float64"))
    return -np.take_along_axis(log_probs, LABELS[..., None], -1)[TARGET_MASK].mean()


def padded(ids):
    return np.pad(ids, [(0, 0), (0, 3)])


@pytest.mark.parametrize("norm_first", [False, True])
@pytest.mark.parametrize("tied", [False, True])
def test_formula(tied, norm_first):
    model = transformer(tie_embeddings=tied, norm_first=norm_first)
    expected = formulas.transformer(model, HEADS, SOURCE, TARGET, norm_first, tied)
    assert_close(model(INPUTS, return_attention_scores=True), expected)
    logits = model(INPUTS)
    assert_close(logits, expected[0])
    np.testing.assert_array_equal(mask_of(logits), TARGET_MASK)


def test_the_defaults_are_the_papers():
    model = Transformer(input_vocab_size=30, target_vocab_size=40)
    d, dff = 512, 2048
    attention, feed_forward, norm = 4 * d**2 + 4 * d, 2 * d * dff + dff + d, 2 * d
    blocks = 6 * (3 * attention + 2 * feed_forward + 5 * norm)
    assert model.count_params() == blocks + 30 * d + 40 * d + 40 * (d + 1)
    paper = {"num_heads": 8, "dropout_rate": 0.1, "activation": "relu", "position": "sinusoidal"}
    assert paper.items() <= model.get_config().items()


def test_grouped_queries_shrink_both_kinds_of_kv_cache():
    sizes = []
    for groups in (None, 1):
        model = transformer(num_key_value_heads=groups)
        _, state = model.step(TARGET[:, 0], model.start(SOURCE))
        sizes.append([[numpy(cache.keys).size for cache in caches] for caches in state])
    np.testing.assert_array_equal(sizes[0], HEADS * np.array(sizes[1]))


def test_summary_lists_every_model_and_layer():
    sizes = {"num_layers": 1, "d_model": WIDTH, "num_heads": HEADS, "dff": DFF, "norm": "rms"}
    models = [transformer(1), Recurrent(4, 4, VOCAB, VOCAB), Reformer(VOCAB, **sizes)]
    models += [DecoderOnly(VOCAB, **sizes), EncoderOnly(VOCAB, head="tag", **sizes)]
    owner = keras.Model()  # as a user's subclass holds them
    block = transformer(1).decoder.blocks[0]
    owner.parts = [transformer(1), block, block.cross_attention, block.feed_forward, *models[3:]]
    for model in (*models, owner):
        lines = []
        model.summary(print_fn=lambda text, lines=lines, **_: lines.append(text), line_length=200)
        assert all(layer.name in "".join(lines) for layer in model.layers)


def test_a_source_prefix_goes_before_every_source_and_is_left_out_of_the_weights():
    model, plain = transformer(1, source_prefix=[9, 4]), transformer(1)
    longer = np.insert(SOURCE, [0, 0], [9, 4], axis=1)
    logits, weights = plain((longer, TARGET), return_attention_scores=True)
    weights["cross"] = weights["cross"][..., 2:]
    assert_close(model(INPUTS, return_attention_scores=True), (logits, weights))
    assert_close(model.start(SOURCE), plain.start(longer))
    assert model.get_config()["source_prefix"] == [9, 4]


@pytest.mark.parametrize("kind", [Decoder, Transformer, DecoderOnly, EncoderOnly])
def test_every_block_option_is_a_keyword_with_the_same_default(kind):
    own, of_block = (
        {name: each.default for name, each in inspect.signature(cls.__init__).parameters.items()}
        for cls in (kind, EncoderLayer)
    )
    expected = of_block | {"position": "sinusoidal", "num_layers": 6, "share_layers": False}
    for name in ("self", "kwargs", "causal"):
        del expected[name]
    assert {name: own[name] for name in STACK_OPTIONS} == expected


def test_tying_leaves_one_matrix_also_after_loading(tmp_path):
    model = transformer(1, tie_embeddings=True)
    assert transformer(1).count_params() - model.count_params() == 2 * VOCAB * WIDTH + VOCAB
    model.save(tmp_path / "model.keras")
    loaded = keras.models.load_model(tmp_path / "model.keras")
    assert loaded.count_params() == model.count_params()
    assert_close(loaded(INPUTS), model(INPUTS))


def test_inside_a_functional_model():
    model = transformer(1)
    with no_warnings():
        ids = [keras.Input((None,), dtype="int32") for _ in INPUTS]
        logits, weights = model(ids, return_attention_scores=True)
        actual = keras.Model(ids, (logits, weights))(list(INPUTS))
    assert logits.shape == (None, None, VOCAB)
    assert_close(actual, formulas.transformer(model, HEADS, SOURCE, TARGET))
    np.testing.assert_array_equal(mask_of(actual[0]), TARGET_MASK)


@pytest.mark.end_to_end
def test_padding_counts_in_neither_loss_nor_accuracy():
    model = compiled(transformer(1))
    log_probs = formulas.log_softmax(formulas.transformer(model, HEADS, SOURCE, TARGET)[0])
    labels = LABELS.copy()
    labels[1] = log_probs[1].argmax(-1)  # so that some are right
    losses = -np.take_along_axis(log_probs, labels[..., None], -1)[TARGET_MASK]
    right = (log_probs.argmax(-1) == labels)[TARGET_MASK]
    assert 0 < right.mean() < 1
    expected = pytest.approx([losses.mean(), right.mean()], rel=1e-5)
    assert model.evaluate(INPUTS, labels, verbose=0) == expected
    assert model.evaluate((padded(SOURCE), padded(TARGET)), padded(labels), verbose=0) == expected


@pytest.mark.end_to_end
def test_plain_compile_and_fit_learn_to_reverse_unseen_sequences():
    keras.utils.set_random_seed(0)
    start, end = 2, 3
    source = np.random.default_rng(0).permutation(np.indices((7, 7, 7)).reshape(3, -1).T + 4)
    target = np.insert(source[:, ::-1], 0, start, axis=1)
    labels = np.insert(source[:, ::-1], 3, end, axis=1)
    with no_warnings():
        model = Transformer(1, 32, 2, 32, VOCAB, VOCAB, dropout_rate=0.0)
        compiled(model, keras.optimizers.Adam(keras.optimizers.schedules.CosineDecay(5e-3, 400)))
        rows = np.tile(np.arange(320), 40)  # one long epoch, because each has an overhead
        model.fit((source[rows], target[rows]), labels[rows], verbose=0)
    state = model.start(source[320:])
    found = greedy_search(model.step, state, start_id=start, end_id=end, max_length=4)
    assert (numpy(found.ids)[:, 0] == labels[320:]).all(axis=1).mean() > 0.9


@pytest.mark.parametrize(("policy", "tied"), [("mixed_float16", True), ("mixed_bfloat16", False)])
@pytest.mark.end_to_end
def test_a_global_mixed_policy_keeps_large_ids_and_trains(policy, tied):
    def make():
        return randomised(Transformer(1, WIDTH, HEADS, DFF, 4200, 4200, tie_embeddings=tied))

    # Odd and above 4096, so no half-precision number.
    inputs = tuple(np.where(ids, 4097 + 2 * ids, 0).astype("float32") for ids in INPUTS)
    expected = make()(inputs)
    with global_policy(policy), no_warnings():
        model = compiled(make())
        logits = model(inputs)
        assert dtype_of(logits) == policy.removeprefix("mixed_")
        assert_close(logits, expected, tolerance=0.15)
        # Loss scaling skips its first steps while it looks for a scale.
        rows = np.tile(np.arange(3), 15)
        model.fit(tuple(ids[rows] for ids in inputs), LABELS[rows], batch_size=3, verbose=0)
        assert loss_of(model(inputs)) < loss_of(logits) - 0.2
    assert all(np.isfinite(weights).all() for weights in model.get_weights())


LOAD = """
import sys
import keras
import numpy as np

folder = sys.argv[1]
try:
    keras.models.load_model(f"{folder}/model.keras")
except TypeError as error:
    print(error)

from tf_transformer import Transformer

model = keras.models.load_model(f"{folder}/model.keras")
logits = model(tuple(np.load(f"{folder}/inputs.npz").values()))
np.save(f"{folder}/logits.npy", keras.ops.convert_to_numpy(logits))
"""


@pytest.mark.end_to_end
def test_a_fresh_process_needs_one_import_to_load_a_file(tmp_path):
    model = transformer(1)
    model.save(tmp_path / "model.keras")
    np.savez(tmp_path / "inputs.npz", *INPUTS)
    output = run_python("-c", LOAD, tmp_path).stdout
    # Keras imports no module that a file names, outside its own packages.
    assert "Could not locate class 'Transformer'" in output
    assert_close(np.load(tmp_path / "logits.npy"), model(INPUTS))


def test_a_shallow_decoder_after_a_target_prefix(tmp_path):
    options = {"tie_embeddings": True, "embedding_norm": True, "output_bias": True}
    sizes = (3, WIDTH, HEADS, DFF, VOCAB, VOCAB)
    model = randomised(Transformer(*sizes, num_decoder_layers=1, target_prefix=[7, 4], **options))
    plain = Transformer(*sizes, num_decoder_layers=1, **options)
    plain.set_weights(model.get_weights())
    assert (len(model.encoder.blocks), len(model.decoder.blocks)) == (3, 1)
    assert sum(weight.shape == (VOCAB, WIDTH) for weight in model.weights) == 1

    expected = numpy(plain((SOURCE, np.hstack([[[7, 4]] * 3, TARGET]))))[:, 2:]
    logits, weights = model(INPUTS, return_attention_scores=True)
    assert_close(logits, expected)
    assert tuple(weights["cross"].shape[-2:]) == (TARGET.shape[1], SOURCE.shape[1])
    assert_close(model.step(TARGET[:, 0], model.start(SOURCE))[0], expected[:, 0])
    model.save(tmp_path / "model.keras")
    assert_close(keras.models.load_model(tmp_path / "model.keras")(INPUTS), expected)
