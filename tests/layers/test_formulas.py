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
    masked,
    numpy,
    randomised,
    vectors,
)
from tf_transformer import (
    Decoder,
    DecoderLayer,
    Encoder,
    EncoderLayer,
    FeedForward,
    PositionalEmbedding,
)

both_norm_orders = pytest.mark.parametrize("options", [{}, {"norm_first": True}], ids=str)


@pytest.mark.parametrize(("width", "offset"), [(WIDTH, 0), (7, 0), (WIDTH, 6)])
def test_embedding(width, offset):
    layer = randomised(PositionalEmbedding(VOCAB, width), SOURCE)
    assert_close(layer(SOURCE, offset=offset), formulas.embedding(layer, SOURCE, offset))


def test_embedding_takes_any_length_after_it_is_built():
    layer = randomised(PositionalEmbedding(VOCAB, WIDTH), SOURCE)
    ids = np.random.default_rng(0).integers(VOCAB, size=(1, 5000))
    assert_close(layer(ids), formulas.embedding(layer, ids), tolerance=1e-3)


def test_embedding_without_positions():
    layer = randomised(PositionalEmbedding(VOCAB, WIDTH, position=None), SOURCE)
    assert_close(layer(SOURCE), numpy(layer.embeddings)[SOURCE] * WIDTH**0.5)


@pytest.mark.parametrize(
    ("options", "activation"),
    [({}, formulas.relu), ({"activation": "tanh"}, np.tanh)],
    ids=["relu", "tanh"],
)
def test_feed_forward(options, activation):
    layer = randomised(FeedForward(8, DFF, **options), SOURCE_VECTORS)
    assert_close(layer(SOURCE_VECTORS), formulas.feed_forward(layer, SOURCE_VECTORS, activation))
    assert layer.count_params() == WIDTH * DFF + DFF + DFF * 8 + 8


def test_a_block_with_rms_norm_and_swiglu():
    options = {"norm_first": True, "norm": "rms", "activation": "swiglu"}
    block = randomised(EncoderLayer(WIDTH, HEADS, DFF, **options), x := SOURCE_VECTORS)

    def rms_norm(residual, x):
        root = np.sqrt((x**2).mean(axis=-1, keepdims=True) + 1e-5)
        return x / root * formulas.weight(residual.norm.gamma)

    inputs, parts = rms_norm(block.self_residual, x), block.feed_forward
    x = x + formulas.attention(block.self_attention, HEADS, inputs, inputs)[0]
    inputs = rms_norm(block.feed_forward_residual, x)
    gate, linear = (
        formulas.dense(each, inputs) for each in (parts.hidden_dense, parts.linear_dense)
    )
    expected = x + formulas.dense(parts.output_dense, gate / (1 + np.exp(-gate)) * linear)
    assert_close(block(SOURCE_VECTORS), expected)


@both_norm_orders
def test_encoder_layer(options):
    layer = randomised(EncoderLayer(WIDTH, HEADS, DFF, **options), SOURCE_VECTORS)
    visible = formulas.keys_only(SOURCE_MASK)
    expected = formulas.encoder_layer(layer, HEADS, SOURCE_VECTORS, visible, **options)
    assert_close(layer(masked(SOURCE_VECTORS, SOURCE_MASK), return_attention_scores=True), expected)
    assert_close(layer(SOURCE_VECTORS, mask=SOURCE_MASK), expected[0])


def test_layer_norm_of_a_quiet_input_shows_its_epsilon():
    layer = randomised(EncoderLayer(WIDTH, HEADS, DFF, norm_first=True), SOURCE_VECTORS)
    quiet = SOURCE_VECTORS / 300
    assert_close(layer(quiet), formulas.encoder_layer(layer, HEADS, quiet, norm_first=True)[0])


@both_norm_orders
def test_decoder_layer(options):
    x, context = TARGET_VECTORS, SOURCE_VECTORS
    layer = randomised(DecoderLayer(WIDTH, HEADS, DFF, **options), x, context)
    expected = formulas.decoder_layer(layer, HEADS, x, context, TARGET_MASK, SOURCE_MASK, **options)
    inputs = masked(x, TARGET_MASK), masked(context, SOURCE_MASK)
    assert_close(layer(*inputs, return_attention_scores=True), expected)
    assert_close(layer(x, context, x_mask=TARGET_MASK, context_mask=SOURCE_MASK), expected[0])


@both_norm_orders
def test_encoder_on_ids_with_all_masks_at_once(options):
    stack = randomised(Encoder(2, WIDTH, HEADS, DFF, VOCAB, **options), SOURCE)
    pairs = np.random.default_rng(0).random((3, 5, 5)) < 0.7
    visible = pairs[:, None] & formulas.keys_only(SOURCE_MASK) & formulas.not_future(5)
    x = formulas.embedding(stack.embedding, SOURCE)
    assert_close(
        stack(SOURCE, attention_mask=pairs, use_causal_mask=True, return_attention_scores=True),
        formulas.encoder(stack, HEADS, x, visible, **options),
    )


def test_encoder_on_vectors_gives_every_block_the_mask():
    stack = randomised(Encoder(2, WIDTH, HEADS, DFF), SOURCE_VECTORS)
    expected, _ = formulas.encoder(stack, HEADS, SOURCE_VECTORS, formulas.keys_only(SOURCE_MASK))
    assert_close(stack(SOURCE_VECTORS, mask=SOURCE_MASK), expected)
    assert_close(stack(masked(SOURCE_VECTORS, SOURCE_MASK)), expected)


def test_a_causal_encoder_continues_from_its_cache():
    stack = randomised(Encoder(2, WIDTH, HEADS, DFF, VOCAB), SOURCE)
    visible = formulas.keys_only(SOURCE_MASK) & formulas.not_future(5)
    x = formulas.embedding(stack.embedding, SOURCE)
    expected, _ = formulas.encoder(stack, HEADS, x, visible)
    cache = stack.empty_cache(3)
    for part in (slice(0, 3), slice(3, 5)):
        output, cache = stack(SOURCE[:, part], use_causal_mask=True, cache=cache)
        assert_close(output, expected[:, part])


@both_norm_orders
def test_decoder_on_ids_with_a_context_of_another_width(options):
    context = vectors(3, 5, width=7)
    stack = randomised(Decoder(2, WIDTH, HEADS, DFF, VOCAB, **options), TARGET, context)
    x = formulas.embedding(stack.embedding, TARGET)
    assert_close(
        stack(TARGET, masked(context, SOURCE_MASK), return_attention_scores=True),
        formulas.decoder(stack, HEADS, x, context, TARGET_MASK, SOURCE_MASK, **options),
    )


@pytest.mark.parametrize("kind", [EncoderLayer, DecoderLayer, Encoder, Decoder])
def test_the_defaults_are_the_papers(kind):
    paper = {"d_model": 512, "num_heads": 8, "dff": 2048, "dropout_rate": 0.1}
    paper |= {"activation": "relu", "norm_first": False, "score": "dot", "attention": "full"}
    if kind in (Encoder, Decoder):
        paper |= {"num_layers": 6, "position": "sinusoidal"}
    config = kind().get_config()
    assert {name: config[name] for name in paper} == paper
