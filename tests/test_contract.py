"""What every variant must keep. A new line in KERNELS, SCORES or POSITIONS is tested by itself."""

import inspect
import json

import keras
import numpy as np
import pytest
from keras import ops

from tests.small_layers import (
    HEADS,
    SOURCE,
    SOURCE_MASK,
    TARGET,
    TARGET_MASK,
    VOCAB,
    assert_close,
    assert_differs,
    dtype_of,
    no_warnings,
    numpy,
    transformer,
)
from tf_transformer import MultiHeadAttention, Transformer
from tf_transformer.attention import Kernel, Score
from tf_transformer.attention.multi_head import KERNELS
from tf_transformer.attention.scores import SCORES
from tf_transformer.positions import POSITIONS, Position

INPUTS = (SOURCE, TARGET)


def places(length, offset):
    return ops.cast(ops.arange(length, dtype="int32") + offset, "float32")


def distances(matrix, offset):
    """Query position minus key position, for a `(batch, heads, queries, keys)` matrix."""
    _, _, num_queries, num_keys = ops.shape(matrix)
    return ops.cast(places(num_queries, offset)[:, None] - places(num_keys, 0), matrix.dtype)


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
        return x + ops.cast(places(ops.shape(x)[1], offset), x.dtype)[:, None] * self.direction

    def rotate(self, x, offset):
        steps = ops.cast(places(ops.shape(x)[2], offset), x.dtype)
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
    defaults, models = inspect.signature(Transformer.__init__).parameters, []
    for keyword, table in {"attention": KERNELS, "position": POSITIONS, "score": SCORES}.items():
        for line in ({keyword: name} for name in table if name != defaults[keyword].default):
            free = (model for model in models if keyword not in model and combine(model | line))
            if (model := next(free, None)) is None:
                models.append(model := {})
            model |= line
    return {"+".join(map(str, model.values())): model for model in models}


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
VARIANTS = {"defaults": {}, **table_lines(), "own": ALL_OWN | {"norm_first": True}}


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
    """Logits through the cache. `target` may have several rows for each source, as beams do."""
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

    def test_shapes_with_the_source_longer_or_shorter(self, model, logits):
        assert logits.shape == (3, 4, VOCAB)
        assert tuple(model((TARGET, SOURCE)).shape) == (3, 5, VOCAB)

    def test_padding_changes_nothing(self, model, logits):
        longer = numpy(model(tuple(np.pad(ids, [(0, 0), (0, 2)]) for ids in INPUTS)))
        assert_close(longer[:, :4][TARGET_MASK], logits[TARGET_MASK])

    def test_the_future_changes_nothing(self, model, logits):
        for first_changed in (1, 3):
            target = TARGET.copy()
            target[:, first_changed:] = 8
            changed = numpy(model((SOURCE, target)))
            assert_close(changed[:, :first_changed], logits[:, :first_changed])
            assert_differs(changed[:, first_changed], logits[:, first_changed])

    def test_the_source_and_the_past_do_change_something(self, model, logits):
        source, target = np.where(SOURCE_MASK, 5, 0).astype("int32"), TARGET.copy()
        target[:, 0] = 8
        assert_differs(model((source, TARGET)), logits)
        assert_differs(numpy(model((SOURCE, target)))[:, 1], logits[:, 1])

    def test_cached_equals_uncached(self, model, logits):
        assert_close(step_by_step(model, SOURCE, TARGET), logits)

    def test_cached_equals_uncached_with_beams(self, model):
        source = np.repeat(SOURCE, 2, axis=0)
        target = np.random.default_rng(0).integers(1, VOCAB, (6, 3), "int32")
        assert_close(step_by_step(model, SOURCE, target), model((source, target)))

    def test_alone_equals_batched(self, model, logits):
        for row in range(3):
            source, target = SOURCE[row, SOURCE_MASK[row]], TARGET[row, TARGET_MASK[row]]
            assert_close(model((source[None], target[None]))[0], logits[row, TARGET_MASK[row]])

    def test_a_fully_masked_row_is_finite_and_harms_no_other(self, model, logits):
        source, target = SOURCE.copy(), TARGET.copy()
        source[0] = target[0] = 0
        result = numpy(model((source, target)))
        assert np.isfinite(result).all()
        assert_close(result[1:], logits[1:])

    def test_get_config_round_trip(self, model, logits):
        config = json.loads(json.dumps(model.get_config()))
        copy = Transformer.from_config(config)
        copy.set_weights(model.get_weights())
        assert_close(copy(INPUTS), logits)
        assert json.loads(json.dumps(copy.get_config())) == config

    def test_keras_file_round_trip(self, model, logits, tmp_path):
        model.save(tmp_path / "model.keras")
        assert_close(keras.models.load_model(tmp_path / "model.keras")(INPUTS), logits)

    @pytest.mark.parametrize(("dtype", "tolerance"), [("float16", 0.02), ("bfloat16", 0.15)])
    def test_mixed_precision(self, options, logits, dtype, tolerance):
        model = transformer(1, **options, dtype=f"mixed_{dtype}")
        assert {variable.dtype for variable in model.weights} == {"float32"}
        source = SOURCE.copy()
        source[0] = 0  # a fully masked row must be finite here too
        for result in (model((source, TARGET)), step_by_step(model, source, TARGET[:, :2])):
            assert dtype_of(result) == dtype
            assert np.isfinite(numpy(result).astype("float32")).all()
            assert_close(result[1:], logits[1:, : result.shape[1]], tolerance)

    @pytest.mark.skipif(keras.backend.backend() != "tensorflow", reason="exports a TF graph")
    def test_saved_model_export(self, model, tmp_path):
        import tensorflow as tf

        ids = tf.TensorSpec((None, None), tf.int32)
        archive = keras.export.ExportArchive()
        archive.track(model)
        archive.add_endpoint("serve", lambda source, target: model((source, target)), [ids, ids])
        archive.write_out(str(tmp_path), verbose=False)
        loaded = tf.saved_model.load(str(tmp_path))
        assert_close(loaded.serve(SOURCE, TARGET), model(INPUTS))
        assert_close(loaded.serve(TARGET[:1], SOURCE[:1]), model((TARGET[:1], SOURCE[:1])))

    @pytest.mark.skipif(keras.backend.backend() != "tensorflow", reason="traces a TF graph")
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


@pytest.mark.parametrize(
    ("name", "count"),
    # Two layers: 6 attention layers, 4 of them self-attention, and 2 embeddings.
    [("own-score", 6), ("own-position", 2 + 4 * 3), ("own-kernel", 4)],
)
def test_one_object_gives_every_layer_its_own_weights_and_all_are_used(name, count):
    (template,) = OWN[name].values()
    model = transformer(**OWN[name])
    own = [variable for variable in model.trainable_weights if variable.name.startswith("own_")]
    assert len({id(variable) for variable in own}) == count
    assert template.weights == []
    before = model(INPUTS)
    for variable in own:
        variable.assign(numpy(variable) + 1)
        after = model(INPUTS)
        assert_differs(after, before)
        before = after


def test_an_objects_settings_reach_every_copy():
    model = transformer(**OWN["own-score"], **OWN["own-kernel"])
    assert model.decoder.blocks[1].cross_attention.score.scale == 0.7
    _, weights = numpy(model(INPUTS, return_attention_scores=True))
    near = np.abs(np.subtract.outer(range(5), range(5))) <= 2
    np.testing.assert_array_equal(
        weights["encoder"][0] > 0, np.broadcast_to(near, (2, HEADS, 5, 5))
    )
    assert (weights["cross"][0] > 0).all()
