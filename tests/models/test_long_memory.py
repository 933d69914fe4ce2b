"""Transformer-XL and XLNet against transformers' XLNet, and Reformer against backpropagation."""

import keras
import numpy as np
import pytest
import tensorflow as tf

from tf_transformer import Encoder
from tf_transformer.attention import LSH
from tf_transformer.backprop import Sublayer, reversibly
from tf_transformer.models import EncoderOnly, Reformer, TransformerXL
from tf_transformer.models.xl import in_segments

SIZES = {"num_layers": 2, "d_model": 16, "num_heads": 2, "dff": 24}
IDS = np.random.default_rng(0).integers(1, 30, (2, 12))


def peer_of(stack, **settings):
    """A random XLNetModel, whose weights `stack` gets. Looking one way, it is Transformer-XL."""
    torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")
    sizes = {"d_model": 16, "n_layer": 2, "n_head": 2, "d_inner": 24, "ff_activation": "relu"}
    config = transformers.XLNetConfig(vocab_size=30, layer_norm_eps=1e-5, **sizes, **settings)
    peer = transformers.XLNetModel(config).eval().requires_grad_(False)
    torch.manual_seed(0)
    for weight in peer.parameters():
        weight.normal_(0, 0.4)
    for block, layer in zip(stack.blocks, peer.layer, strict=True):
        ours, theirs = block.self_attention, layer.rel_attn
        q, k, v, o, r = (getattr(theirs, name).reshape(16, 16) for name in "qkvor")
        u, b, none = theirs.r_w_bias.flatten(), theirs.r_r_bias.flatten(), torch.zeros(16)
        alternating = np.arange(16).reshape(2, 8).T.ravel()  # theirs has all the sines first
        weights = {
            ours.query_dense: [q, u],
            ours.key_dense: [k, none],
            ours.value_dense: [v, none],
            ours.output_dense: [o.T, none],
            ours.position: [r[alternating], b - u],
            block.self_residual.norm: theirs.layer_norm.parameters(),
            block.feed_forward.hidden_dense: [layer.ff.layer_1.weight.T, layer.ff.layer_1.bias],
            block.feed_forward.output_dense: [layer.ff.layer_2.weight.T, layer.ff.layer_2.bias],
            block.feed_forward_residual.norm: layer.ff.layer_norm.parameters(),
        }
        for own, arrays in weights.items():
            own.set_weights([array.numpy() for array in arrays])
    return peer, torch.tensor


def test_transformer_xl_equals_the_peer_in_segments_and_with_a_longer_memory():
    model = TransformerXL(30, segment_length=4, scale_embeddings=False, **SIZES)
    for keep in (4, 8):
        peer, tensor = peer_of(model.decoder, mem_len=keep)
        table = peer.word_embedding.weight.numpy()
        model.embedding.embeddings.assign(table)
        expected, found, theirs, ours = [], [], None, None
        future = tensor(np.triu(np.ones((2, 4, 4), "float32"), 1))
        for segment in np.split(IDS, 3, axis=1):
            states, theirs = peer(tensor(segment), mems=theirs, perm_mask=future).to_tuple()
            logits, ours = model.read(segment, ours, keep)
            expected.append(states.numpy() @ table.T)
            found.append(logits)
        expected = np.concatenate(expected, 1)
        np.testing.assert_allclose(np.concatenate(found, 1), expected, atol=1e-4)
        assert np.allclose(model(IDS[:, :11]), expected[:, :11], atol=1e-4) == (keep == 4)


def test_two_streams_with_a_memory_equal_the_peer():
    stack = Encoder(**SIZES, position="xl")
    stack.build((None, None, 16))
    peer, tensor = peer_of(stack, mem_len=6)
    ranks = np.array([[0, 2, 0, 1, 0, 3, 0, 0, 5, 0, 4, 0], [3, 0, 0, 1, 0, 0, 2, 0, 0, 0, 0, 4]])
    expected, memory = [], None
    for ids, rank in zip(np.split(IDS, 2, axis=1), np.split(ranks, 2, axis=1), strict=True):
        hidden = (rank[:, None] >= rank[:, :, None]) & (rank[:, None] > 0)
        masks = {"perm_mask": hidden, "target_mapping": np.tile(np.eye(6), (2, 1, 1))}
        masks = {name: tensor(mask.astype("float32")) for name, mask in masks.items()}
        states, memory = peer(tensor(ids), mems=memory, **masks).to_tuple()
        expected.append(states.numpy())
    x = tf.constant(peer.word_embedding.weight.numpy()[IDS])
    streams = {"ranks": tf.constant(ranks), "queries": 0 * x + peer.mask_emb.numpy()}
    found = np.array(in_segments(stack, 6, x, tf.constant(IDS > 0), False, **streams))
    np.testing.assert_allclose(found[ranks > 0], np.concatenate(expected, 1)[ranks > 0], atol=1e-4)


def test_no_gradient_reaches_an_earlier_segment_though_its_tokens_count():
    stack, x = Encoder(**SIZES, position="xl"), tf.random.stateless_normal((1, 8, 16), [0, 0])
    stack.build(x.shape)

    def last(x):
        return in_segments(stack, 4, x, tf.ones((1, 8), tf.bool), False)[0, -1, 0]

    with tf.GradientTape() as tape:
        tape.watch(x)
        value = last(x)
    assert np.any(tape.gradient(value, x)[0], axis=1).tolist() == [False] * 4 + [True] * 4
    assert abs(last(tf.concat([-x[:, :4], x[:, 4:]], 1)) - value) > 1e-3


LONG_MODELS = {
    "xl": lambda: TransformerXL(30, segment_length=3, norm_first=True, **SIZES),
    "reformer": lambda: Reformer(30, attention=LSH(2, 2, 2), chunks=5, **SIZES),
}


@pytest.mark.parametrize("name", LONG_MODELS)
def test_cached_equals_uncached_and_a_keras_file_keeps_the_model(name, tmp_path):
    keras.utils.set_random_seed(0)
    model = LONG_MODELS[name]()
    expected = np.array(model(IDS))
    with_weights, weights = model(IDS, return_attention_scores=True)
    np.testing.assert_allclose(with_weights, expected, atol=1e-4)
    assert weights.shape == (2, 2, 2, 12, 12)
    state = model.start(np.pad(IDS[:, :8], [(0, 0), (2, 0)]))
    for place in range(7, 11):
        logits, state = model.step(IDS[:, place], state)
        np.testing.assert_allclose(logits, expected[:, place], atol=1e-4)
    model.save(tmp_path / "model.keras")
    loaded = keras.models.load_model(tmp_path / "model.keras")
    padded = loaded(np.pad(IDS[:, :7], [(0, 0), (0, 3)]))
    np.testing.assert_allclose(padded[:, :7], expected[:, :7], atol=1e-4)


@pytest.mark.parametrize("in_a_graph", [False, True])
def test_reversible_gradients_equal_plain_ones_with_dropout_and_padding(in_a_graph):
    keras.utils.set_random_seed(0)
    model = Reformer(
        30, attention=LSH(2, 1 if in_a_graph else 2, 2), chunks=2, dropout_rate=0.3, **SIZES
    )
    ids = tf.constant(IDS[:, :11] * (np.arange(11) < [[11], [8]]))
    seeds = [(v, v.numpy()) for v in model.variables if "seed_generator" in v.path]

    def gradients():
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(tf.sin(model(ids, training=True)))
        found = tape.gradient(loss, model.trainable_weights)
        return tf.concat([tf.reshape(each, [-1]) for each in found], 0)

    rebuilt = (tf.function(gradients, autograph=False) if in_a_graph else gradients)()
    model.decoder.recompute = False
    for variable, state in seeds:
        variable.assign(state)
    np.testing.assert_allclose(rebuilt, gradients(), atol=1e-5)
    assert not np.allclose(rebuilt, gradients(), atol=1e-3)  # other dropout gives other gradients


def test_what_is_rebuilt_from_a_decision_waits_for_the_gradient():
    """Or every layer's masks would be made in the forward pass, and held until they are needed."""
    sublayer = Sublayer(tf.sign, lambda x, decided, _: x * tf.math.erf(decided))

    @tf.function(autograph=False)
    def gradient(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            loss = tf.sin(sum(reversibly([sublayer] * 3, x, x)))
        return tape.gradient(loss, x)

    operations, later = (
        gradient.get_concrete_function(tf.ones((1, 2, 2))).graph.get_operations(),
        [],
    )
    for op in operations:  # in the order of their making
        needs = [*(tensor.op for tensor in op.inputs), *op.control_inputs]
        if op.type == "Cos" or any(each in later for each in needs):
            later.append(op)
    assert [op in later for op in operations if op.type == "Erf"] == [False] * 3 + [True] * 3


@pytest.mark.parametrize("direction", ["forward", "both"])
def test_a_directed_classifier_reads_every_token_and_no_padding(direction):
    model = EncoderOnly(30, head="classify", direction=direction, **SIZES)
    rows = np.array([[5, 6, 7, 0, 0], [9, 6, 7, 0, 0], [5, 6, 9, 0, 0]])
    logits = np.array(model(rows))
    np.testing.assert_allclose(logits, model(rows[:, :3]), atol=1e-5)
    assert (np.abs(logits[1:] - logits[0]).max(axis=1) > 1e-5).all()
