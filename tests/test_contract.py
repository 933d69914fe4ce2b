"""What every variant must keep. One that `@variant` names is tested by itself.

The inputs are longer than the windows, blocks and chunks, and than a position's table of distances.
"""

import json
from unittest import mock

import keras
import numpy as np
import pytest
from keras import ops

from tests.small_layers import (
    DFF,
    HEADS,
    VOCAB,
    WIDTH,
    assert_close,
    assert_differs,
    dtype_of,
    no_warnings,
    numpy,
    randomised,
    transformer,
)
from tf_transformer import Encoder, MultiHeadAttention, Transformer, base
from tf_transformer.attention import LSH, BigBird, Favor, Kernel, Local, Score, favor
from tf_transformer.attention.kernel import Efficient
from tf_transformer.positions import Position, Relative, T5Buckets

on_tensorflow = pytest.mark.skipif(keras.backend.backend() != "tensorflow", reason="needs a graph")


def padded_ids(seed, *lengths):
    ids = np.random.default_rng(seed).integers(1, VOCAB, (len(lengths), max(lengths)), "int32")
    return ids * (np.arange(max(lengths)) < np.array(lengths)[:, None])


# No length is a multiple of a block, and the shortest rows fit in one window.
INPUTS = SOURCE, TARGET = padded_ids(0, 15, 11, 2), padded_ids(1, 3, 13, 11)
SOURCE_MASK, TARGET_MASK = SOURCE != 0, TARGET != 0
SMALL = {
    "local": Local(window=2),
    "bigbird": BigBird(block_size=2, random_blocks=1),
    "lsh": LSH(buckets=2, rounds=2, window=2),
    "favor": Favor(features=16),
    "relative": Relative(max_distance=3),
    "t5": T5Buckets(buckets=4, max_distance=6),
}


@pytest.fixture(scope="module", autouse=True)
def small_chunks():
    with mock.patch.object(favor, "_CHUNK", 4), mock.patch.object(Favor, "short", 4):
        yield


def positions(length, offset):
    return ops.cast(ops.arange(length, dtype="int32") + offset, "float32")


def distances(matrix, offset):
    """Query position minus key position, for a `(batch, heads, queries, keys)` matrix."""
    _, _, num_queries, num_keys = ops.shape(matrix)
    return ops.cast(positions(num_queries, offset)[:, None] - positions(num_keys, 0), matrix.dtype)


@keras.saving.register_keras_serializable("tests")
class Bilinear(Score):
    def __init__(self, scale=1.0, **kwargs):
        super().__init__(**kwargs)
        self.scale = scale

    def build(self, shape):
        _, heads, _, head_dim = shape
        self.matrix = self.add_weight(shape=(heads, head_dim, head_dim), name="own_matrix")

    def call(self, queries, keys):
        queries = ops.einsum("bhqd,hde->bhqe", queries, self.matrix)
        return self.scale * ops.einsum("bhqd,bhkd->bhqk", queries, keys)


@keras.saving.register_keras_serializable("tests")
class EveryHook(Position):
    def build_for_embeddings(self, d_model):
        self.direction = self.add_weight(shape=(d_model,), name="own_direction")

    def build_for_attention(self, num_heads, head_dim):
        self.speeds = self.add_weight(shape=(head_dim,), name="own_speeds")
        self.slopes = self.add_weight(shape=(num_heads, 1, 1), name="own_slopes")
        self.drift = self.add_weight(shape=(head_dim,), name="own_drift")

    def add_to_embeddings(self, x, offset):
        return x + ops.cast(positions(ops.shape(x)[1], offset), x.dtype)[:, None] * self.direction

    def rotate(self, x, offset):
        steps = ops.cast(positions(ops.shape(x)[2], offset), x.dtype)
        return x * ops.cos(steps[:, None] * self.speeds)

    def add_to_logits(self, logits, queries, offset):
        return logits + ops.abs(distances(logits, offset)) * self.slopes

    def add_to_values(self, mixed, weights, offset):
        mean_distance = ops.sum(weights * distances(weights, offset), axis=-1, keepdims=True)
        return mixed + mean_distance * self.drift


@keras.saving.register_keras_serializable("tests")
class GatedWindow(Kernel):
    """Sigmoid attention to near keys only, with a gate for each head."""

    def __init__(self, reach=8, **kwargs):
        super().__init__(**kwargs)
        self.reach = reach

    def build(self, shape):
        self.gates = self.add_weight(shape=(shape[1], 1, 1), name="own_gates")

    def attend(self, queries, keys, values, visibility, score, position, dropout):
        logits = position.add_to_logits(score(queries, keys), queries, visibility.offset)
        visible = ops.abs(distances(logits, visibility.offset)) <= self.reach
        mask = visibility.matrix(ops.shape(queries)[2], ops.shape(keys)[2])
        if mask is not None:
            visible = ops.logical_and(visible, mask)
        weights = ops.sigmoid(logits + self.gates) * ops.cast(visible, logits.dtype)
        mixed = ops.matmul(dropout(weights), values)
        return position.add_to_values(mixed, weights, visibility.offset), weights


def table_lines():
    """Every line of the tables but the defaults, in as few models as can hold them."""
    models = []
    for keyword, table in sorted(base.VARIANTS.items()):
        for line in (
            {keyword: name} for name in table if name not in ("full", "sinusoidal", "dot")
        ):
            free = (model for model in models if keyword not in model and combine(model | line))
            if (model := next(free, None)) is None:
                models.append(model := {})
            model |= line
    return {
        "+".join(map(str, model.values())): {k: SMALL.get(name, name) for k, name in model.items()}
        for model in models
    }


def combine(options):
    try:
        MultiHeadAttention(**options)
    except ValueError:
        return False
    return True


OWN = {
    "own-score": {"score": Bilinear(scale=0.7)},
    "own-position": {"position": EveryHook()},
    "own-kernel": {"attention": GatedWindow(reach=2)},
}
ALL_OWN = {keyword: variant for line in OWN.values() for keyword, variant in line.items()}
MODERN = {"norm_first": True, "norm": "rms", "activation": "swiglu", "num_key_value_heads": 1}
VARIANTS = {"defaults": {}, **table_lines(), "own": ALL_OWN | MODERN}


@pytest.fixture(scope="module", params=VARIANTS)
def options(request):
    return VARIANTS[request.param]


@pytest.fixture(scope="module")
def model(options):
    with no_warnings():
        return transformer(1, **options)


@pytest.fixture(scope="module")
def logits(model):
    with no_warnings():
        return numpy(model(INPUTS))


def step_by_step(model, source, target):
    """Logits through the KV cache. `target` may have several rows for a source, as beams do."""
    state = model.start(source)
    rows = np.repeat(np.arange(len(source)), len(target) // len(source))
    caches = keras.tree.map_structure(lambda x: ops.take(x, rows, axis=0), state.per_hypothesis)
    state, steps = state._replace(per_hypothesis=caches), []
    for tokens in target.T:
        logits, state = model.step(ops.array(tokens), state)
        steps.append(logits)
    return ops.stack(steps, axis=1)


class TestContract:
    @pytest.fixture(autouse=True)
    def nothing_warns(self):
        with no_warnings():
            yield

    def test_the_inputs_are_long_enough_to_reach_the_linear_form(self, model):
        kernel = model.decoder.blocks[0].self_attention.kernel
        assert not isinstance(kernel, Efficient) or kernel.short < TARGET.shape[1]

    def test_asking_for_the_weights_changes_nothing(self, model, logits):
        found, weights = numpy(model(INPUTS, return_attention_scores=True))
        assert found.shape == (3, 13, VOCAB)
        assert_close(found, logits)
        assert not np.triu(weights["decoder"], 1).any()
        for name in ("encoder", "cross"):
            assert not np.moveaxis(weights[name], -1, 1)[~SOURCE_MASK].any()

    def test_padding_changes_nothing(self, model, logits):
        longer = numpy(model((np.pad(SOURCE, [(0, 0), (0, 1)]), np.pad(TARGET, [(0, 0), (0, 6)]))))
        assert_close(longer[:, :13][TARGET_MASK], logits[TARGET_MASK])

    def test_the_future_changes_nothing(self, model, logits):
        # Row n has another future from position n + 1 on: at every border, and between them.
        future = np.arange(13) > np.arange(12)[:, None]
        target = np.where(future, TARGET[1] % (VOCAB - 1) + 1, TARGET[1])
        changed = numpy(model((SOURCE[[1] * 12], target)))
        assert_close(changed[~future], logits[[1] * 12][~future])
        assert (np.abs(changed - logits[1]).max(axis=-1)[future] > 1e-3).all()

    def test_the_source_and_the_past_do_change_something(self, model, logits):
        source, target = SOURCE.copy(), TARGET.copy()
        source[2, :2], target[1, :8] = SOURCE[2, :2] % 9 + 1, TARGET[1, :8] % 9 + 1
        changed = numpy(model((source, target)))
        assert_differs(changed[2], logits[2])
        assert_differs(changed[1, 8:], logits[1, 8:])

    def test_cached_equals_uncached_with_beams(self, model):
        target = padded_ids(2, 13, 13, 3, 13, 11, 13)
        expected = model((np.repeat(SOURCE, 2, axis=0), target))
        assert_close(step_by_step(model, SOURCE, target), expected)

    def test_alone_equals_batched(self, model, logits):
        for row in (0, 2):  # the source is the longer in one, and the target in the other
            source, target = SOURCE[row, SOURCE_MASK[row]], TARGET[row, TARGET_MASK[row]]
            assert_close(model((source[None], target[None]))[0], logits[row, TARGET_MASK[row]])

    def test_a_fully_masked_row_is_finite_and_harms_no_other(self, model, logits):
        source, target = SOURCE.copy(), TARGET.copy()
        source[0] = target[0] = 0
        result = numpy(model((source, target)))
        assert np.isfinite(result).all()
        assert_close(result[1:], logits[1:])

    def test_keras_file_round_trip(self, model, logits, tmp_path):
        model.save(tmp_path / "model.keras")
        loaded = keras.models.load_model(tmp_path / "model.keras")
        assert type(loaded) is Transformer
        assert_close(loaded(INPUTS), logits)
        assert json.dumps(loaded.get_config()) == json.dumps(model.get_config())

    def test_h5_file_round_trip(self, model, logits, tmp_path):
        model.save(tmp_path / "model.h5")
        loaded = keras.models.load_model(tmp_path / "model.h5", {"Transformer": Transformer})
        assert_close(loaded(INPUTS), logits)

    @pytest.mark.parametrize(("dtype", "tolerance"), [("float16", 0.02), ("bfloat16", 0.15)])
    def test_mixed_precision(self, options, logits, dtype, tolerance):
        model = transformer(1, **options, dtype=f"mixed_{dtype}")
        assert {variable.dtype for variable in model.weights} == {"float32"}
        source = SOURCE.copy()
        source[0] = 0  # a fully masked row must be finite here too
        for result in (model((source, TARGET)), step_by_step(model, source, TARGET[:, :2])):
            assert dtype_of(result) == dtype
            result = numpy(result).astype("float32")
            assert np.isfinite(result).all()
            close = np.isclose(result[1:], logits[1:, : result.shape[1]], tolerance, tolerance)
            # Rounding can move a token to another bucket.
            assert close.mean() >= (0.9 if isinstance(options.get("attention"), LSH) else 1)

    @on_tensorflow
    def test_a_step_in_a_graph_whose_cache_has_any_length(self, model, logits):
        import tensorflow as tf

        def unsized(x):
            return tf.TensorSpec(
                [n if i % 2 and x.ndim == 4 else None for i, n in enumerate(x.shape)], x.dtype
            )

        _, state = model.step(ops.array(TARGET[:, 0]), model.start(SOURCE))
        inputs = ops.array(TARGET[:, 1]), state
        step = tf.function(model.step, tf.nest.map_structure(unsized, inputs), autograph=False)
        assert_close(step(*inputs)[0], logits[:, 1])


@on_tensorflow
@pytest.mark.end_to_end
def test_a_saved_model_of_every_variant_takes_any_length(tmp_path):
    import tensorflow as tf

    stacks = [
        randomised(Encoder(1, WIDTH, HEADS, DFF, VOCAB, **options), SOURCE)
        for options in VARIANTS.values()
    ]

    def serve(ids):  # the kernels' other direction is traced in tests/attention
        return [stack(ids, use_causal_mask=True) for stack in stacks]

    archive = keras.export.ExportArchive()
    for stack in stacks:
        archive.track(stack)
    archive.add_endpoint("serve", serve, [tf.TensorSpec((None, None), tf.int32)])
    archive.write_out(str(tmp_path), verbose=False)
    loaded = tf.saved_model.load(str(tmp_path))
    for ids in (SOURCE, TARGET[:1, :2]):
        assert_close(loaded.serve(ids), serve(ids))


@on_tensorflow
@pytest.mark.parametrize(
    ("name", "count"),
    # Two layers: 6 attention layers, 4 of them self-attention, and 2 embeddings.
    [("own-score", 6), ("own-position", 2 + 4 * 3), ("own-kernel", 4)],
)
def test_one_object_gives_every_layer_its_own_weights_and_all_are_used(name, count):
    import tensorflow as tf

    (template,) = OWN[name].values()
    model = transformer(**OWN[name])
    own = [variable for variable in model.trainable_weights if variable.name.startswith("own_")]
    assert len({id(variable) for variable in own}) == count
    assert template.weights == []
    with tf.GradientTape() as tape:
        logits = model(INPUTS)
    assert all(np.any(gradient) for gradient in tape.gradient(logits, own))


def test_a_kernel_of_ones_own_may_make_its_keys_from_the_queries():
    class Shared(GatedWindow):
        keys_are_queries = True

    layer, x = MultiHeadAttention(HEADS, WIDTH, attention=Shared()), np.ones((1, 3, WIDTH))
    _, cache = layer(x, x, cache=layer.empty_cache(1))
    assert not [variable for variable in layer.weights if "/key/" in variable.path]
    assert_close(np.mean(numpy(cache.keys) ** 2, axis=-1), np.ones((1, HEADS, 3)), 1e-4)
    with pytest.raises(ValueError, match="Shared attention makes its keys from its queries"):
        layer(x, x[:, :2])


def test_an_objects_settings_reach_every_copy():
    model = transformer(**OWN["own-score"], **OWN["own-kernel"])
    assert model.decoder.blocks[1].cross_attention.score.scale == 0.7
    _, weights = numpy(model(INPUTS, return_attention_scores=True))
    near = np.abs(np.subtract.outer(range(15), range(15))) <= 2
    np.testing.assert_array_equal(
        weights["encoder"][0] > 0, np.broadcast_to(near, (2, HEADS, 15, 15))
    )
    assert (weights["cross"][0] > 0).all()
