"""The layers inside a user's Sequential, Functional and subclassed models."""

import keras
import numpy as np
import pytest

from tests import formulas
from tests.small_layers import (
    DFF,
    HEADS,
    SOURCE,
    SOURCE_MASK,
    SOURCE_VECTORS,
    TARGET,
    TARGET_MASK,
    TARGET_VECTORS,
    VOCAB,
    WIDTH,
    assert_close,
    dtype_of,
    global_policy,
    mask_of,
    masked,
    no_warnings,
    randomised,
)
from tf_transformer import (
    Decoder,
    DecoderLayer,
    Encoder,
    EncoderLayer,
    FeedForward,
    MultiHeadAttention,
    PositionalEmbedding,
)
from tf_transformer.training import SmoothedCrossentropy

SIZES = (WIDTH, HEADS, DFF)
# Every layer, with settings other than the defaults, and the inputs that it takes.
LAYERS = {
    "embedding": (lambda **kw: PositionalEmbedding(VOCAB, WIDTH, position=None, **kw), [TARGET]),
    "attention": (
        lambda **kw: MultiHeadAttention(HEADS, key_dim=6, dropout_rate=0.2, **kw),
        [TARGET_VECTORS, SOURCE_VECTORS],
    ),
    "feed_forward": (lambda **kw: FeedForward(8, DFF, activation="gelu", **kw), [TARGET_VECTORS]),
    "encoder_layer": (
        lambda **kw: EncoderLayer(*SIZES, 0.2, norm_first=True, activation="tanh", **kw),
        [TARGET_VECTORS],
    ),
    "decoder_layer": (lambda **kw: DecoderLayer(*SIZES, **kw), [TARGET_VECTORS, SOURCE_VECTORS]),
    "encoder": (lambda **kw: Encoder(1, *SIZES, norm_first=True, **kw), [TARGET_VECTORS]),
    "encoder_of_ids": (lambda **kw: Encoder(1, *SIZES, VOCAB, position=None, **kw), [TARGET]),
    "decoder_of_ids": (lambda **kw: Decoder(1, *SIZES, VOCAB, **kw), [TARGET, SOURCE_VECTORS]),
}
every_layer = pytest.mark.parametrize(("make", "inputs"), LAYERS.values(), ids=LAYERS)


def symbolic(array):
    return keras.Input((None, *array.shape[2:]), dtype=array.dtype.name)


def with_target_mask(x):
    return x if x is TARGET else masked(x, TARGET_MASK)


def mean_of_real_rows(x, mask):
    return (x * mask[..., None]).sum(axis=1) / mask.sum(axis=1, keepdims=True)


@every_layer
def test_a_layer_passes_its_mask_on(make, inputs):
    with no_warnings():
        output = make()(with_target_mask(inputs[0]), *inputs[1:])
    np.testing.assert_array_equal(mask_of(output), TARGET_MASK)


@every_layer
def test_a_layer_in_a_functional_model_is_saved_and_loaded(make, inputs, tmp_path):
    with no_warnings():
        layer, placeholders = make(name="ours"), [symbolic(x) for x in inputs]
        model = randomised(keras.Model(placeholders, layer(*placeholders)))
        expected = layer(*inputs)
        model.save(tmp_path / "model.keras")
        loaded = keras.models.load_model(tmp_path / "model.keras")
        assert_close(loaded(inputs), expected)
        model.save(tmp_path / "model.h5")
        assert_close(keras.models.load_model(tmp_path / "model.h5")(inputs), expected)
    assert loaded.output_shape == (None, None, expected.shape[-1])
    assert layer.compute_output_shape(inputs[0].shape) == tuple(expected.shape)
    assert loaded.get_layer("ours").get_config() == layer.get_config()


@every_layer
@pytest.mark.parametrize("policy", ["mixed_float16", "mixed_bfloat16"])
def test_a_layer_takes_its_precision_from_dtype(make, inputs, policy):
    with no_warnings():
        layer = randomised(make(dtype=policy), *inputs)
        output = layer(*inputs)
    assert dtype_of(output) == policy.removeprefix("mixed_")
    assert {variable.dtype for variable in layer.weights} == {"float32"}
    expected = randomised(make(), *inputs)(*inputs)
    assert_close(output, expected, tolerance=0.02 if policy == "mixed_float16" else 0.15)


@pytest.mark.parametrize("policy", ["mixed_float16", "mixed_bfloat16"])
@pytest.mark.parametrize("dtype", ["int32", "float32"])
@pytest.mark.parametrize("kind", ["embedding", "encoder"])
def test_large_ids_survive_mixed_precision(kind, dtype, policy):
    def run(policy):
        with global_policy(policy):
            layer = PositionalEmbedding(4200, WIDTH)
            if kind == "encoder":
                layer = Encoder(1, *SIZES, vocab_size=4200)
        ids = (4097 + 2 * SOURCE).astype(dtype)  # odd, so no half-precision number
        return randomised(layer, ids)(ids)

    assert_close(run(policy), run("float32"), tolerance=0.15)


def test_bfloat16_gradients_of_a_common_token_add_up():
    layer = PositionalEmbedding(4, WIDTH, scaled=False, dtype="mixed_bfloat16")
    model = keras.Sequential([keras.Input((None,), dtype="int32"), layer])
    model.compile(keras.optimizers.SGD(1.0), lambda _, x: keras.ops.sum(x, axis=(1, 2)))
    before, ids = layer.get_weights()[0], np.ones((1, 1001), "int32")
    model.train_on_batch(ids, ids)
    assert_close(before[1] - layer.get_weights()[0][1], np.full(WIDTH, 1001.0), tolerance=0.01)


@pytest.mark.parametrize("with_input", [False, True])
def test_sequential_carries_the_mask_into_pooling(with_input):
    embedding, block = PositionalEmbedding(VOCAB, WIDTH), EncoderLayer(*SIZES)
    feed_forward = FeedForward(WIDTH, DFF)
    layers = [embedding, block, feed_forward, keras.layers.GlobalAveragePooling1D()]
    with no_warnings():
        model = keras.Sequential([symbolic(SOURCE), *layers] if with_input else layers)
        actual = randomised(model, SOURCE)(SOURCE)
    x = formulas.embedding(embedding, SOURCE)
    x, _ = formulas.encoder_layer(block, HEADS, x, formulas.keys_only(SOURCE_MASK))
    assert_close(actual, mean_of_real_rows(formulas.feed_forward(feed_forward, x), SOURCE_MASK))


@pytest.mark.parametrize("stacked", [False, True])
def test_the_mask_of_a_keras_embedding_applies_beside_an_attention_mask(stacked):
    pairs = np.random.default_rng(0).random((3, 5, 5)) < 0.7
    embedding = keras.layers.Embedding(VOCAB, WIDTH, mask_zero=True)
    layer = Encoder(2, *SIZES) if stacked else EncoderLayer(*SIZES)
    with no_warnings():
        ids, mask = symbolic(SOURCE), keras.Input((None, None), dtype="bool")
        x = keras.layers.GlobalAveragePooling1D()(layer(embedding(ids), attention_mask=mask))
        actual = randomised(keras.Model([ids, mask], x))([SOURCE, pairs])
    formula = formulas.encoder if stacked else formulas.encoder_layer
    visible = pairs[:, None] & formulas.keys_only(SOURCE_MASK)
    x, _ = formula(layer, HEADS, formulas.weight(embedding.embeddings)[SOURCE], visible)
    assert_close(actual, mean_of_real_rows(x, SOURCE_MASK))


def test_a_functional_model_returns_attention_weights(tmp_path):
    encoder, decoder = Encoder(1, *SIZES, VOCAB), Decoder(1, *SIZES, VOCAB)
    with no_warnings():
        source, target = symbolic(SOURCE), symbolic(TARGET)
        context, encoder_weights = encoder(source, return_attention_scores=True)
        x, weights = decoder(target, context, return_attention_scores=True)
        model = keras.Model([source, target], {"x": x, "encoder": encoder_weights, **weights})
        randomised(model).save(tmp_path / "model.keras")
        actual = keras.models.load_model(tmp_path / "model.keras")([SOURCE, TARGET])
    assert weights["cross"].shape == (None, 1, HEADS, None, None)

    x = formulas.embedding(encoder.embedding, SOURCE)
    context, encoder_weights = formulas.encoder(encoder, HEADS, x, formulas.keys_only(SOURCE_MASK))
    x = formulas.embedding(decoder.embedding, TARGET)
    x, weights = formulas.decoder(decoder, HEADS, x, context, TARGET_MASK, SOURCE_MASK)
    assert_close(actual, {"x": x, "encoder": encoder_weights, **weights})


@keras.saving.register_keras_serializable("tests")
class Matcher(keras.Model):
    """A subclass as users write it: no `build`, no `get_config`, no mask arguments."""

    def __init__(self, **kwargs):
        super().__init__(**kwargs)
        self.embedding = PositionalEmbedding(VOCAB, WIDTH)
        self.block = DecoderLayer(*SIZES)
        self.pool = keras.layers.GlobalAveragePooling1D()

    def call(self, inputs):
        source, target = inputs
        return self.pool(self.block(self.embedding(target), self.embedding(source)))


def test_a_subclassed_model_carries_masks_and_is_saved_and_loaded(tmp_path):
    with no_warnings():
        model = randomised(Matcher(), (SOURCE, TARGET))
        model.save(tmp_path / "model.keras")
        actual = keras.models.load_model(tmp_path / "model.keras")((SOURCE, TARGET))
    x, context = (formulas.embedding(model.embedding, ids) for ids in (TARGET, SOURCE))
    x, _ = formulas.decoder_layer(model.block, HEADS, x, context, TARGET_MASK, SOURCE_MASK)
    assert_close(actual, mean_of_real_rows(x, TARGET_MASK))


def test_the_loss_leaves_padding_out_in_a_compiled_step():
    model = keras.Sequential([keras.layers.Embedding(9, 8), keras.layers.Dense(9, "softmax")])
    model.compile("sgd", SmoothedCrossentropy(0.0, ignore_class=0))
    ids = np.array([[4, 5, 0, 0]])
    right = model.predict_on_batch(ids)[0, [0, 1], [4, 5]]
    assert float(model.test_on_batch(ids, ids)) == pytest.approx(-np.log(right).mean(), rel=1e-4)
