"""Keras's int8 quantisation and LoRA reach the projections inside the layers, and are saved."""

import keras
import numpy as np
import pytest

from tests.small_layers import (
    DFF,
    HEADS,
    SOURCE,
    SOURCE_VECTORS,
    TARGET,
    VOCAB,
    WIDTH,
    assert_close,
    assert_differs,
    no_warnings,
    numpy,
    randomised,
    transformer,
)
from tf_transformer import (
    Encoder,
    MultiHeadAttention,
    PositionalEmbedding,
    Transformer,
    VectorEmbedding,
)
from tf_transformer.models import EncoderOnly

pytestmark = pytest.mark.filterwarnings("ignore:.*does not have a `quantize` method")
SIZES = {"num_layers": 1, "d_model": WIDTH, "num_heads": HEADS, "dff": DFF}


def functional():
    x = keras.Input((None, WIDTH))
    y = Encoder(**SIZES, activation="swiglu")(VectorEmbedding(WIDTH)(x))
    return randomised(keras.Model(x, MultiHeadAttention(HEADS, WIDTH)(y, y)))


# A model, its input, and how many projections it has.
MODELS = {
    "transformer": (lambda: transformer(1), (SOURCE, TARGET), 6 + 10 + 1),
    "functional": (functional, SOURCE_VECTORS, 1 + 7 + 4),
    "head": (lambda: randomised(EncoderOnly(VOCAB, head="tag", **SIZES)), SOURCE, 6 + 1),
}


def reloaded(model, path):
    model.save(path)
    # An .h5 file names its outermost class without the package.
    return keras.models.load_model(path, {"Transformer": Transformer, "EncoderOnly": EncoderOnly})


def kernel_types(model):
    return [weight.dtype for weight in model.weights if weight.name == "kernel"]


@pytest.mark.parametrize(("make", "inputs", "count"), MODELS.values(), ids=MODELS)
def test_int8_reaches_every_projection_and_is_saved(make, inputs, count, tmp_path):
    model = make()
    exact = model(inputs)
    model.quantize("int8")
    assert kernel_types(model) == ["int8"] * count
    assert_differs(model(inputs), exact)
    assert_close(model(inputs), exact, tolerance=0.1)
    loaded = reloaded(model, tmp_path / "model.keras")
    assert kernel_types(loaded) == ["int8"] * count
    assert_close(loaded(inputs), model(inputs))


@pytest.mark.parametrize(
    "how",
    [
        {"mode": "int8", "filters": "hidden"},
        {"config": keras.quantizers.Int8QuantizationConfig(activation_quantizer=None)},
        {"config": keras.quantizers.Int4QuantizationConfig(block_size=4)},
    ],
    ids=["some layers", "weights only", "int4"],
)
def test_a_weights_file_says_how_each_projection_was_quantised(how, tmp_path):
    model, fresh = transformer(1), transformer(1, seed=1)
    model.quantize(**how)
    model.save_weights(tmp_path / "model.weights.h5")
    for _ in range(2):  # the second time, it is quantised already
        fresh.load_weights(tmp_path / "model.weights.h5")
        assert "int8" in kernel_types(fresh)
        assert kernel_types(fresh) == kernel_types(model)
        assert_close(fresh((SOURCE, TARGET)), model((SOURCE, TARGET)))


def enable_lora(model):
    for layer in [model] if hasattr(model, "enable_lora") else model.layers[1:]:
        layer.enable_lora(2)


@pytest.mark.parametrize(("make", "inputs", "count"), MODELS.values(), ids=MODELS)
def test_lora_starts_from_the_same_outputs_and_is_saved(make, inputs, count, tmp_path):
    model = make()
    before = model(inputs)
    enable_lora(model)
    assert_close(model(inputs), before)
    adapters = ["lora_kernel_a", "lora_kernel_b"] * count
    assert [weight.name for weight in model.trainable_weights] == adapters
    assert len({weight.path for weight in model.weights}) == len(model.weights)
    for weight in model.trainable_weights[1::2]:
        weight.assign(np.full(weight.shape, 0.1))
    assert_differs(model(inputs), before)
    for name in ("model.keras", "model.h5"):
        loaded = reloaded(model, tmp_path / name)
        assert [weight.name for weight in loaded.trainable_weights] == adapters
        assert_close(loaded(inputs), model(inputs), 1e-4)


@pytest.mark.end_to_end
@pytest.mark.parametrize("quantised", [False, True])
def test_only_the_adapters_train_and_they_go_on_after_loading(quantised, tmp_path):
    ids = keras.Input((None,), dtype="int32")
    layers = [PositionalEmbedding(VOCAB, WIDTH), Encoder(**SIZES, dropout_rate=0.0)]
    model = randomised(keras.Sequential([ids, *layers]))
    if quantised:
        model.quantize("int8")
    for layer in layers:
        layer.enable_lora(rank=2)
    model.compile(keras.optimizers.Adam(0.01), "mse", run_eagerly=True)
    for _ in range(2):
        frozen = numpy(model.non_trainable_weights)
        losses = [model.train_on_batch(SOURCE, SOURCE_VECTORS) for _ in range(3)]
        assert losses[2] < losses[0] - 1e-3
        assert_close(model.non_trainable_weights, frozen, tolerance=0)
        with no_warnings():  # Keras warns if the optimiser's state no longer fits
            model = reloaded(model, tmp_path / "model.keras")
        model.run_eagerly = True


def test_lora_as_a_keyword_and_its_mistakes():
    model = transformer(1, lora_rank=3, lora_alpha=6)
    dense = model.output_dense
    a, b = numpy(dense.lora_kernel_a), numpy(dense.lora_kernel_b)
    plain = next(numpy(weight) for weight in dense.weights if weight.name == "kernel")
    assert_close(dense.kernel, plain + 2 * a @ b)
    with pytest.raises(ValueError, match="already enabled"):
        model.enable_lora(3)
    with pytest.raises(ValueError, match="rank must be a whole number above 0"):
        Encoder().enable_lora(0)
