import keras
import numpy as np
import pytest

from tests import formulas
from tests.small_layers import (
    SOURCE_MASK,
    SOURCE_VECTORS,
    assert_close,
    mask_of,
    masked,
    no_warnings,
    numpy,
    randomised,
)
from tf_transformer import Encoder, PatchEmbedding, PositionalEmbedding, VectorEmbedding

IMAGES = np.random.default_rng(0).normal(size=(2, 4, 6, 3)).astype("float32")


def test_vectors_are_projected_get_positions_and_keep_their_mask():
    layer = randomised(VectorEmbedding(8), SOURCE_VECTORS)
    expected = formulas.dense(layer.dense, SOURCE_VECTORS) + formulas.sinusoids(5, 8, offset=3)
    assert_close(layer(SOURCE_VECTORS, offset=3), expected)
    np.testing.assert_array_equal(mask_of(layer(masked(SOURCE_VECTORS, SOURCE_MASK))), SOURCE_MASK)


def test_patches_come_row_by_row_with_their_row_and_column():
    layer, waves = randomised(PatchEmbedding(2, 8), IMAGES), formulas.sinusoids(3, 4)
    expected = [
        formulas.dense(layer.dense, IMAGES[:, 2 * r : 2 * r + 2, 2 * c : 2 * c + 2].reshape(2, -1))
        + np.concatenate([waves[r], waves[c]])
        for r, c in np.ndindex(2, 3)
    ]
    assert_close(layer(IMAGES), np.stack(expected, axis=1))
    with pytest.raises(ValueError, match="multiples of patch_size=2"):
        layer(IMAGES[:, :3])


@pytest.mark.parametrize("x", [IMAGES, SOURCE_VECTORS], ids=["images", "vectors"])
def test_a_model_of_any_input_size_saves_and_loads(x, tmp_path):
    options = {"d_model": 8, "position": "learned"}
    first = PatchEmbedding(2, **options) if x.ndim == 4 else VectorEmbedding(**options)
    with no_warnings():
        model = keras.Sequential([keras.Input((*[None] * (x.ndim - 2), x.shape[-1])), first])
        model.save(tmp_path / "model.keras")
        assert_close(keras.models.load_model(tmp_path / "model.keras")(x), model(x))


@pytest.mark.parametrize("frozen", [False, True])
def test_word_vectors_are_kept_or_trained_and_positions_train_either_way(frozen, tmp_path):
    table, ids = SOURCE_VECTORS[0], np.array([[1, 2, 4]])
    embed = PositionalEmbedding.from_vectors(table, frozen=frozen, position="learned")
    keras.Sequential([keras.Input((None,), dtype="int32"), embed]).save(tmp_path / "model.keras")
    model = keras.models.load_model(tmp_path / "model.keras")
    positions = numpy(model.layers[0].position.embeddings)
    assert_close(model(ids), table[ids] + positions[:3])
    model.compile("sgd", "mse", run_eagerly=True)
    model.train_on_batch(ids, np.zeros((1, 3, table.shape[1])))
    assert np.array_equal(numpy(model.layers[0].embeddings), numpy(embed.embeddings)) == frozen
    assert not np.array_equal(numpy(model.layers[0].position.embeddings), positions)


def test_a_small_vision_transformer_learns_the_digits():
    digits = pytest.importorskip("sklearn.datasets").load_digits()
    images, labels = (digits.images[..., None] / 8 - 1).astype("float32"), digits.target
    keras.utils.set_random_seed(0)
    model = keras.Sequential(
        [
            keras.Input((8, 8, 1)),
            PatchEmbedding(patch_size=4, d_model=32),
            Encoder(1, 32, 4, 64, dropout_rate=0, norm_first=True),
            keras.layers.GlobalAveragePooling1D(),
            keras.layers.Dense(10),
        ]
    )
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    model.compile(keras.optimizers.Adam(5e-3), loss)
    model.fit(images[:1500], labels[:1500], batch_size=50, epochs=10, verbose=0)
    assert np.mean(numpy(model(images[1500:])).argmax(1) == labels[1500:]) > 0.8
