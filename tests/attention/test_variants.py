"""Every score, position and kernel against its formula, at lengths that need the linear form."""

import itertools
import json
import re

import keras
import numpy as np
import pytest
from keras import ops

from tests import variant_formulas
from tests.fresh_process import ROOT
from tests.small_layers import HEADS, WIDTH, assert_close, no_warnings, numpy, vectors
from tests.test_contract import EveryHook
from tf_transformer import MultiHeadAttention
from tf_transformer.attention import LSH, BigBird, Dot, Favor, Full, Local, Visibility
from tf_transformer.base import VARIANTS, describe_plainly
from tf_transformer.positions import Position, Relative, T5Buckets

on_tensorflow = pytest.mark.skipif(keras.backend.backend() != "tensorflow", reason="needs a graph")
SMALL = {
    "full": Full(),
    "local": Local(window=3),
    "bigbird": BigBird(block_size=2, global_blocks=1, random_blocks=2),
    "lsh": LSH(buckets=4, rounds=3, window=2),
    "favor": Favor(features=16),
}
EFFICIENT = [name for name in SMALL if name != "full"]
PLACES = {"relative": Relative(max_distance=4), "t5": T5Buckets(8, 10), "rotary": "rotary"}


def layer_and_input(kernel, length=None, seed=0, position=None, **options):
    """Row 0 has no padding, row 1 has some in its middle and at its end, row 2 has only that."""
    keras.utils.set_random_seed(seed)
    length = length or (139 if kernel == "favor" else 23)  # not a multiple of any block
    options |= {"attention": SMALL.get(kernel, kernel), "position": PLACES.get(position)}
    layer = MultiHeadAttention(HEADS, WIDTH, **options)
    layer.build((None, None, WIDTH))
    for variable in layer.trainable_weights:
        variable.assign(np.random.normal(0, 0.25, variable.shape))
    real = np.arange(length) < np.array([[length], [length - 6], [0]])
    real[1, 3:5] = False
    return layer, vectors(seed, length), real


def works(kernel, score, position):
    if kernel == "favor":
        return score != "additive" and position not in ("relative", "t5")
    return kernel != "lsh" or score == "dot"


SETTINGS = [(score, None) for score in VARIANTS["score"]] + [
    ("dot", position) for position in PLACES
]
CASES = [(kernel, *setting) for kernel in SMALL for setting in SETTINGS if works(kernel, *setting)]


@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize(("kernel", "score", "position"), CASES)
def test_both_forms_equal_the_formula(kernel, score, position, causal):
    layer, x, real = layer_and_input(kernel, score=score, position=position)
    output, weights = variant_formulas.attention(layer, x, x, real, causal, score, position)
    masks = {"value_mask": real, "use_causal_mask": causal}
    assert_close(layer(x, x, **masks), output, 1e-4)
    assert_close(layer(x, x, **masks, return_attention_scores=True), (output, weights), 1e-4)


@pytest.mark.parametrize("seed", range(6))
def test_any_length_and_settings_equal_full_attention_under_the_same_mask(seed):
    random = np.random.default_rng(seed)
    size, (wide, far) = int(random.integers(1, 5)), random.integers(0, 3, 2).tolist()
    for kernel in (Local(size), BigBird(size, wide, far)):
        layer, x, real = layer_and_input(kernel, int(random.integers(30, 45)), seed)
        query, causal = vectors(9, int(random.integers(1, 50))), bool(seed % 2)
        pattern = variant_formulas.PATTERNS[type(kernel).__name__](
            layer.kernel, np.zeros((3, HEADS, x.shape[1], 1)), real, causal, query.shape[1]
        )
        full = MultiHeadAttention(HEADS, WIDTH)
        full.build(x.shape)
        full.set_weights([numpy(variable) for variable in layer.trainable_weights])
        masks = {"value_mask": real, "use_causal_mask": causal}
        assert_close(layer(query, x, **masks), full(query, x, attention_mask=pattern, **masks))


@pytest.mark.parametrize("kernel", EFFICIENT)
def test_the_future_changes_not_one_bit_of_the_past(kernel):
    layer, x, _ = layer_and_input(kernel, 139)
    before = numpy(layer(x, x, use_causal_mask=True))
    for first_changed in (1, 70, 138):
        changed = np.concatenate([x[:, :first_changed], 9 * vectors(5, 139 - first_changed)], 1)
        after = numpy(layer(changed, changed, use_causal_mask=True))
        # LSH sums the same keys from other slots, which can round differently.
        np.testing.assert_allclose(
            after[:, :first_changed], before[:, :first_changed], 0, 2e-6 * (kernel == "lsh")
        )


@pytest.mark.parametrize("kernel", EFFICIENT)
def test_a_long_prompt_then_cached_steps_equal_one_pass(kernel):
    layer, x, real = layer_and_input(kernel, position="rotary")
    cache, outputs = layer.empty_cache(3), []
    for part in (slice(0, -5), slice(-5, -4), slice(-4, None)):
        masks = {"value_mask": real[:, part], "use_causal_mask": True}
        output, cache = layer(x[:, part], x[:, part], cache=cache, **masks)
        outputs.append(output)
    assert_close(ops.concatenate(outputs, 1), layer(x, x, value_mask=real, use_causal_mask=True))


@pytest.mark.parametrize("kernel", EFFICIENT)
def test_an_attention_mask_narrows_the_kernel(kernel):
    layer, x, real = layer_and_input(kernel)
    assert_close(layer(x, x, attention_mask=real[:, None]), layer(x, x, value_mask=real))
    allowed = np.random.default_rng(0).random((x.shape[1],) * 2) < 0.7
    _, free = numpy(layer(x, x, return_attention_scores=True))
    output, weights = layer(x, x, attention_mask=allowed, return_attention_scores=True)
    others = ~np.eye(len(allowed), dtype=bool)  # LSH falls back on the token itself
    np.testing.assert_array_equal((numpy(weights) > 0) & others, (free > 0) & allowed & others)
    assert_close(layer(x, x, attention_mask=allowed), output)


@pytest.mark.parametrize("kernel", EFFICIENT)
def test_the_linear_form_in_half_precision(kernel):
    layer, x, real = layer_and_input(kernel)
    half = MultiHeadAttention.from_config(layer.get_config() | {"dtype": "mixed_float16"})
    half.build(x.shape)
    half.set_weights(layer.get_weights())
    outputs = (numpy(each(x, x, value_mask=real, use_causal_mask=True)) for each in (half, layer))
    assert np.mean(np.abs(np.subtract(*outputs)) < 0.01) > 0.98  # rounding can change a bucket


@on_tensorflow
@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize("kernel", EFFICIENT)
def test_gradients_in_a_graph_of_any_length_equal_the_matrix_forms(kernel, causal):
    import tensorflow as tf

    layer, x, real = layer_and_input(kernel, position=None if kernel == "favor" else "relative")

    def gradients(x, real, by_matrix=False):
        with tf.GradientTape() as tape:
            output = layer(
                x, x, value_mask=real, use_causal_mask=causal, return_attention_scores=by_matrix
            )
            loss = tf.reduce_mean(tf.sin(output[0] if by_matrix else output))
        return list(map(tf.convert_to_tensor, tape.gradient(loss, layer.trainable_weights)))

    shapes = [tf.TensorSpec((None, None, WIDTH)), tf.TensorSpec((None, None), tf.bool)]
    with no_warnings():
        linear = tf.function(lambda x, real: gradients(x, real), shapes, autograph=False)
        assert_close(linear(x, real), gradients(x, real, by_matrix=True), 1e-5)
        assert_close(linear(x[:, :1], real[:, :1]), gradients(x[:, :1], real[:, :1], True), 1e-5)


@on_tensorflow
@pytest.mark.parametrize("kernel", VARIANTS["attention"])
def test_only_full_attention_forms_a_length_by_length_tensor(kernel):
    import tensorflow as tf

    length, position = 20_011, "rotary" if kernel == "favor" else "relative"
    layer = MultiHeadAttention(1, 8, attention=kernel, position=position)
    layer.build((None, None, 8))

    def forward_and_backward(x, row):
        with tf.GradientTape() as tape:
            y = layer(x, x, attention_mask=row) + layer(x, x, use_causal_mask=True)
        return tape.gradient(y, layer.trainable_weights)

    graph = (
        tf.function(forward_and_backward, autograph=False)
        .get_concrete_function(
            tf.TensorSpec((1, length, 8)), tf.TensorSpec((1, 1, length), tf.bool)
        )
        .graph
    )
    shapes = [out.shape for op in graph.get_operations() for out in op.outputs]
    largest = max(shape.num_elements() or 0 for shape in shapes)
    assert largest >= length**2 if kernel == "full" else 64 * length < largest < 400 * length


def error_against_full(kernel, keys_are_queries=False):
    """The relative error of a kernel's mixed values, on one fixed input."""
    queries, keys, values = np.random.default_rng(0).normal(0, 0.6, (3, 1, 4, 96, 8)).astype("f")
    allowed = Visibility()
    if keys_are_queries:
        keys, allowed = queries, Visibility(pairs=~np.eye(96, dtype=bool))
    kernel.build(keys.shape)
    tensors, rest = [*map(ops.array, (queries, keys, values))], (Dot(), Position(), lambda w: w)
    exact = numpy(Full().attend(*tensors, allowed, *rest)[0])
    found = numpy(kernel.attend(*tensors, Visibility(), *rest)[0])
    return np.linalg.norm(found - exact) / np.linalg.norm(exact)


def test_lsh_approaches_full_attention_as_rounds_grow():
    keras.utils.set_random_seed(0)
    errors = [error_against_full(LSH(2, rounds, 96), True) for rounds in (1, 4, 16, 64)]
    assert errors == sorted(errors, reverse=True)
    assert errors[0] > 0.5 > 0.01 > errors[-1]


def test_favor_approaches_full_attention_as_features_grow():
    keras.utils.set_random_seed(0)
    errors = [error_against_full(Favor(features)) for features in (8, 128, 4096)]
    assert errors == sorted(errors, reverse=True)
    assert errors[-1] < 0.1 < errors[0]


def test_favors_directions_are_orthogonal_in_blocks_and_as_long_as_gaussians():
    keras.utils.set_random_seed(0)
    kernel = Favor(features=403)
    kernel.build((None, 2, None, 8))
    directions = numpy(kernel.directions)
    gram = directions[8:16] @ directions[8:16].T
    assert_close(gram, np.diag(np.diag(gram)))
    squares = (directions**2).sum(1)  # χ² with 8 degrees of freedom
    assert (squares.mean(), squares.var()) == pytest.approx((8, 16), rel=0.25)


def test_favor_stays_finite_on_huge_inputs():
    layer, x, real = layer_and_input("favor")
    assert np.isfinite(numpy(layer(1e3 * x, 1e3 * x, value_mask=real, use_causal_mask=True))).all()


def test_a_fingerprint_names_a_kernel_as_stored_runs_do():
    stored = json.loads((ROOT / "tests/samples/v3/run/settings.json").read_text())
    assert describe_plainly(Local(16)) == stored["identity"]["mechanisms"]["attention"]


def test_the_manuals_table_says_what_combines_and_the_rest_is_refused():
    text = (ROOT / "docs" / "variants.md").read_text("utf-8")
    table = re.search(r"^\| combines with .*?\n\n", text, re.MULTILINE | re.DOTALL)[0]
    (_, *kernels), _, *rows = (
        re.findall(r"[^|` ][^|`]*?(?=[` ]*\|)", row) for row in table.split("\n")[:-2]
    )
    stated = {(row[0], k): cell for row in rows for k, cell in zip(kernels, row[1:], strict=True)}
    choices = [("score", name) for name in VARIANTS["score"]] + [
        ("position", name) for name in VARIANTS["position"] if name
    ]
    for (keyword, name), kernel in itertools.product(choices, VARIANTS["attention"]):
        if stated[f'{keyword}="{name}"', kernel] == "yes":
            MultiHeadAttention(2, 8, attention=kernel, **{keyword: name})
        else:
            with pytest.raises(ValueError, match=r"^\S+ .*(, not |: use )"):
                MultiHeadAttention(2, 8, attention=kernel, **{keyword: name})


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (lambda: MultiHeadAttention(attention="favor", dropout_rate=0.1), "no attention weights"),
        (lambda: MultiHeadAttention(attention="local", position=EveryHook()), "ByDistance"),
        (lambda: MultiHeadAttention(2, 12, attention="lsh")(vectors(0, 3), vectors(0, 4)), "self-"),
        (lambda: MultiHeadAttention(2, 6, position="rotary").build((1, 1, 6)), "pairs of columns"),
        (lambda: LSH(buckets=3), "opposite pairs"),
        (lambda: Local(window=0), "window must be"),
        (lambda: BigBird(random_blocks=-1), "random_blocks must be"),
        (lambda: T5Buckets(32, 16), "max_distance above"),
    ],
)
def test_what_cannot_work_is_refused_with_the_reason(make, reason):
    with pytest.raises(ValueError, match=reason):
        make()
