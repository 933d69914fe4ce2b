"""Models that users compose from our layers. The oracle is the model run on the whole target."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from keras import layers, ops

from tests.small_layers import DFF, HEADS, WIDTH, assert_close, randomised
from tests.tiny import litert_form, number_pairs
from tf_transformer import (
    Decoder,
    DecoderLayer,
    Encoder,
    EncoderLayer,
    FeedForward,
    InputError,
    MultiHeadAttention,
    PositionalEmbedding,
    Transformer,
    Translator,
)
from tf_transformer.attention import attention_weights
from tf_transformer.search import beam_search
from tf_transformer.text import Tokenizer
from tf_transformer.translation.adapter import Adapter
from tf_transformer.translation.engine import LiteRTEngine

SIZES, VOCAB = (WIDTH, HEADS, DFF), 300
SOURCES = np.array([[270, 280, 275, 3], [290, 3, 0, 0]], "int32")


@pytest.fixture(scope="module")
def tokenizer():
    return Tokenizer.learn([text for pair in number_pairs(200, 0) for text in pair], VOCAB)


def embedded(ids):
    return PositionalEmbedding(VOCAB, WIDTH)(ids)


def blocks(source, target):
    return DecoderLayer(*SIZES)(embedded(target), EncoderLayer(*SIZES)(embedded(source)))


def shared_stacks(source, target):
    options = {"vocab_size": VOCAB, "share_layers": True, "position": "rotary"}
    return Decoder(2, *SIZES, **options)(target, Encoder(1, *SIZES, **options)(source))


def from_attention(source, target):
    """As the tutorials build a block. Cross-attention has its own keys, and a mask by hand."""
    context, x = embedded(source), embedded(target)
    x = layers.Add()([x, MultiHeadAttention(HEADS, WIDTH)(x, x, use_causal_mask=True)])
    is_real = ops.expand_dims(ops.not_equal(source, 0), 1)
    keys = layers.Dense(WIDTH)(context)
    x = x + MultiHeadAttention(HEADS, WIDTH)(x, context, keys, attention_mask=is_real)
    return FeedForward(WIDTH, DFF)(x) + layers.GlobalAveragePooling1D(keepdims=True)(context)


def with_a_recurrence(source, target):
    return layers.GRU(WIDTH, return_sequences=True)(blocks(source, target))


class NearOnly(keras.Layer):
    def call(self, ids):
        places = ops.arange(ops.shape(ids)[1])
        return ops.expand_dims(ops.abs(places[:, None] - places) < 40, 0)


def with_a_window(source, target):
    return DecoderLayer(*SIZES)(
        embedded(target), embedded(source), attention_mask=NearOnly()(target)
    )


def functional(body, names=None, width=None):
    source, target = (keras.Input((width,), dtype="int32") for _ in range(2))
    inputs = dict(zip(names, (source, target), strict=True)) if names else (source, target)
    return randomised(keras.Model(inputs, layers.Dense(VOCAB)(body(source, target))))


class Subclassed(keras.Model):
    def __init__(self):
        super().__init__()
        self.inner = functional(blocks)

    def call(self, inputs):
        return self.inner((inputs["spanish"], inputs["english"]))


def subclassed():
    (model := Subclassed())({"spanish": SOURCES, "english": SOURCES})
    return model


def beams(adapter):
    state = adapter.start(tf.constant(SOURCES))
    return beam_search(adapter.step, state, start_id=2, end_id=3, max_length=4, beam_size=3)


@pytest.mark.parametrize(
    "create",
    [
        lambda: functional(shared_stacks),
        lambda: functional(from_attention),
        lambda: functional(blocks, names=("encoder_inputs", "decoder_inputs"), width=6),
        subclassed,
    ],
    ids=["shared stacks", "bare attention", "a dict of one length", "a subclass with a dict"],
)
def test_the_cache_is_found_and_changes_no_result(create, tokenizer):
    adapter = Adapter(create(), (tokenizer, tokenizer))
    assert adapter.has_kv_cache and adapter.has_cross_attention
    cached = beams(adapter)
    adapter.has_kv_cache = False
    assert_close(cached, beams(adapter), 1e-4)


@pytest.mark.parametrize("body", [with_a_recurrence, with_a_window])
def test_a_model_that_looks_back_by_itself_is_decoded_whole(body, tokenizer, tmp_path):
    translator = Translator.from_model(functional(body, width=60), tokenizer)
    adapter = translator._engine.bundle.model
    assert adapter.has_cross_attention and not adapter.has_kv_cache
    with pytest.raises(InputError, match="your own design"):
        translator.export(tmp_path / "lite", "litert")


def test_a_branch_that_is_still_zero_counts(tokenizer):
    gate = layers.Dense(WIDTH)

    def body(source, target):
        x = blocks(source, target)
        return x + gate(ops.cumsum(x, axis=1))

    model = functional(body)
    gate.set_weights([0 * each for each in gate.get_weights()])
    assert not Adapter(model, (tokenizer, tokenizer)).has_kv_cache
    assert not gate.kernel.numpy().any()


def test_a_step_holds_no_op_of_the_encoder(tokenizer):
    adapter = Adapter(functional(blocks), (tokenizer, tokenizer))
    step = tf.function(adapter.step).get_concrete_function(
        tf.constant([2, 2]), adapter.start(tf.constant(SOURCES))
    )
    outputs = [each.op.name for each in step.outputs]
    needed = tf.compat.v1.graph_util.extract_sub_graph(step.graph.as_graph_def(), outputs)
    names = " ".join(node.name for node in needed.node if node.op.endswith(("MatMul", "MatMulV2")))
    assert "decoder_layer" in names and "encoder_layer" not in names


@pytest.mark.parametrize("names", [("z", "a"), ("a", "z")])
def test_the_keys_of_a_dict_may_have_any_names(names, tokenizer):
    model = functional(blocks, names, width=4)
    target = np.array([[2, 270, 271, 0]] * 2, "int32")
    expected = model(dict(zip(names, (SOURCES, target), strict=True)))
    assert_close(Adapter(model, (tokenizer, tokenizer))._call(SOURCES, target), expected)


def test_our_transformer_fits_on_a_dict_and_refuses_an_unclear_one():
    model, target = Transformer(1, *SIZES, VOCAB, VOCAB), SOURCES[:, :3]
    for names in [("encoder_inputs", "decoder_inputs"), ("source_ids", "y"), ("x", "target")]:
        inputs = dict(zip(names, (SOURCES, target), strict=True))
        assert_close(model(inputs), model((SOURCES, target)))
    model.compile("sgd", keras.losses.SparseCategoricalCrossentropy(True))
    assert model.evaluate(inputs, target, verbose=0) == model.evaluate(
        (SOURCES, target), target, verbose=0
    )
    with pytest.raises(ValueError, match="cannot tell the source from the target"):
        model({"english": SOURCES, "spanish": target})


@pytest.mark.end_to_end
def test_the_export_explains_and_has_a_litert_form(tokenizer, tmp_path):
    model, texts = functional(blocks), ["一二三。", "六五。"]
    translator = Translator.from_model(model, tokenizer, source="zh", target="en")
    with litert_form(True):
        translator.export(tmp_path / "saved")
    Translator.load(tmp_path / "saved").export(tmp_path / "lite", "litert")
    expected = translator.translate(texts, raw=True)
    for name in ("saved", "lite"):
        loaded = Translator.load(tmp_path / name)
        assert isinstance(loaded._engine, LiteRTEngine)
        assert loaded.translate(texts, raw=True) == expected
    with pytest.raises(InputError, match="without a LiteRT form in int8"):
        loaded.export(tmp_path / "small", "litert", "int8")
    with pytest.raises(InputError, match="only searches"):
        loaded.score(texts, texts)

    graph = tf.saved_model.load(str(tmp_path / "saved"))
    explained = graph.signatures["explain"](text=tf.constant(texts[0]))
    source, target = tokenizer.encode([texts[0], explained["translations"][0].numpy().decode()])
    *_, weights = attention_weights(
        model, (np.array([[*source, 3]]), np.array([[2, *target]]))
    ).values()
    assert_close(explained["attention"], weights, 1e-4)
    assert_close(loaded.attention(texts[0]).weights, translator.attention(texts[0]).weights, 1e-4)
