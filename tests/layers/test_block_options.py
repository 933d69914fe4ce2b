import keras
import numpy as np
import pytest

from tests.small_layers import assert_close
from tf_transformer import DecoderLayer, Encoder, EncoderLayer, PositionalEmbedding, Transformer
from tf_transformer.models import DecoderOnly, Reformer

X = np.random.default_rng(0).normal(size=(400, 3, 8)).astype("float32")
IDS = np.array([[3, 4, 5, 6]])


def reloaded(model, folder):
    model.save(folder / "model.keras")
    return keras.models.load_model(folder / "model.keras")


def test_a_causal_model_can_be_a_sequential(tmp_path):
    layers = [PositionalEmbedding(9, 8), EncoderLayer(8, 2, 16, causal=True)]
    layers.append(Encoder(2, 8, 2, 16, causal=True))
    model = reloaded(keras.Sequential([keras.Input((None,), dtype="int32"), *layers]), tmp_path)
    assert_close(model(IDS)[:, :2], model(IDS[:, :2]))


def test_a_decoder_block_can_see_ahead():
    block = DecoderLayer(8, 2, 16, causal=False)
    assert np.min(block(X[:1], X[:1], return_attention_scores=True)[1]["self"]) > 0


def test_a_row_skips_each_sublayer_at_the_drop_path_rate():
    block = EncoderLayer(8, 2, 16, 0, norm_first=True, drop_path_rate=0.5)
    is_skipped = np.all(np.array(block(X, training=True)) == X, axis=(1, 2))
    assert is_skipped.mean() == pytest.approx(0.5**2, abs=0.07)
    assert not np.any(np.all(np.array(block(X)) == X, axis=(1, 2)))


def test_attention_dropout_reaches_both_attentions_and_only_training():
    block = DecoderLayer(8, 2, 16, 0, attention_dropout_rate=0.5)
    assert_close(block(X, X), block(X, X))
    assert not np.allclose(block(X, X, training=True), block(X, X))
    assert block.self_attention.dropout.rate == block.cross_attention.dropout.rate == 0.5


def test_initialisers_and_regularisers_reach_every_projection_of_a_block(tmp_path):
    initializer = keras.initializers.RandomUniform(5, 6)
    options = {"kernel_initializer": initializer, "kernel_regularizer": keras.regularizers.L1(1)}
    model = Transformer(1, 8, 2, 8, 9, 9, tie_embeddings=True, **options)
    kernels = [np.array(weight) for weight in model.weights if weight.name == "kernel"]
    assert len({kernel.tobytes() for kernel in kernels}) == 16 and np.min(kernels) >= 5
    for each in (model, reloaded(model, tmp_path)):
        assert float(sum(each.losses)) == pytest.approx(np.sum(kernels), rel=1e-4)


@pytest.mark.parametrize("option", ["attention_dropout_rate", "drop_path_rate"])
def test_reformer_refuses_dropout_that_it_cannot_repeat(option):
    with pytest.raises(ValueError, match="only dropout_rate"):
        Reformer(9, **{option: 0.1})


@pytest.mark.parametrize(
    "create",
    [
        lambda: EncoderLayer(8, 2, 16, position="relative", score="general", trainable=False),
        lambda: Encoder(2, 8, 2, 16, norm_first=True, norm="rms", trainable=False),
    ],
)
def test_a_frozen_layer_does_not_train_and_stays_frozen(create, tmp_path):
    model = keras.Sequential([keras.Input((3, 8)), frozen := create(), keras.layers.Dense(1)])
    before = frozen.get_weights()
    model.compile("sgd", "mse")
    model.fit(X[:8], X[:8, :, :1], verbose=0)
    assert all(map(np.array_equal, frozen.get_weights(), before))
    assert len(model.trainable_weights) == len(reloaded(model, tmp_path).trainable_weights) == 2


def test_frozen_parts_stay_frozen_through_a_file(tmp_path):
    transformer, stack = Transformer(2, 8, 2, 16, 9, 9), DecoderLayer(8, 2, 16)
    ids = keras.Input((None,), dtype="int32")
    vectors = DecoderOnly(8, num_layers=1, d_model=8, num_heads=2, dff=8, trainable=False)(ids)
    model = keras.Model(ids, [transformer((ids, ids)), stack(vectors, vectors)])
    transformer.encoder.trainable = stack.cross_attention.trainable = False
    transformer.encoder.blocks[1].feed_forward.trainable = True
    for each in (model, transformer):
        frozen = [not weight.trainable for weight in each.weights]
        assert 0 < sum(frozen) < len(frozen)
        assert [not weight.trainable for weight in reloaded(each, tmp_path).weights] == frozen
