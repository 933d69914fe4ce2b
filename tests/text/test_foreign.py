"""Users' own tokenisers. The oracle is the tokeniser itself, and the model called by hand."""

import io

import keras
import numpy as np
import pytest
import sentencepiece
import tensorflow as tf
from keras_nlp.tokenizers import SentencePieceTokenizer, WordPieceTokenizer

from tests.small_layers import DFF, HEADS, WIDTH, randomised
from tests.tiny import WORDS, litert_form
from tf_transformer import InputError, Transformer, Translator
from tf_transformer.data import translation_batches
from tf_transformer.text import Tokenizer
from tf_transformer.text.pairs import tokenizer_pair
from tf_transformer.translation.engine import Request, SearchOptions

LINES = [f"{a} {b}" for a in WORDS.values() for b in WORDS.values()]
SOURCE, TARGET = "Two six one", "four five"


def vectorization(lines, **options):
    layer = keras.layers.TextVectorization(**options)
    layer.adapt(lines)
    return layer


def pieces(**ids):
    model = io.BytesIO()
    options = {"model_writer": model, "vocab_size": 30, "model_type": "bpe", "minloglevel": 2}
    sentencepiece.SentencePieceTrainer.train(sentence_iterator=iter(LINES), **options, **ids)
    return model.getvalue()


def framed(texts):
    return tf.strings.join(["[START]", tf.strings.lower(texts), "[END]"], " ")


def as_keras_io():
    source = vectorization(LINES, output_sequence_length=2)  # which would cut our source
    target = vectorization([f"[start] {line} [end]" for line in LINES], standardize="lower")
    ids = [source.get_vocabulary().index(word) for word in SOURCE.lower().split()]
    return (source, target), {}, [*ids, 0], target([f"[start] {TARGET} [end]"])[0], 0


def without_brackets():
    layer = vectorization([f"[start] {line} [end]" for line in LINES])
    options = {"start_token": "[start]", "end_token": "[end]"}
    return layer, options, [*layer([SOURCE])[0], 0], layer([f"start {TARGET} end"])[0], 0


def framing_by_itself():
    layer = vectorization(LINES, standardize=framed, ragged=True)
    return layer, {}, layer([SOURCE])[0], layer([TARGET])[0], 0


def word_piece():
    vocabulary = [
        "[PAD]",
        "[UNK]",
        "one",
        "two",
        "s",
        "##ix",
        "f",
        "##our",
        "##ive",
        "[START]",
        "[END]",
    ]
    layer = WordPieceTokenizer(vocabulary, lowercase=True)
    return layer, {"source_frame": "start_end"}, [9, 3, 4, 5, 2, 10], [9, 6, 7, 6, 8, 10], 0


def sentence_piece(pad, wrap=Tokenizer, **ids):
    own = sentencepiece.SentencePieceProcessor(model_proto=(model := pieces(**ids)))
    start = own.bos_id() if own.bos_id() >= 0 else pad
    source, target = ([*own.encode(text), own.eos_id()] for text in (SOURCE, TARGET))
    return wrap(model), {}, source, [start, *target], pad


# Each gives a tokeniser, its options, the ids of SOURCE and of the framed TARGET, and the padding.
KINDS = {
    "TextVectorization": as_keras_io,
    "stripped brackets": without_brackets,
    "its own frame": framing_by_itself,
    "WordPiece": word_piece,
    "SentencePiece's defaults": lambda: sentence_piece(0),
    "no start token": lambda: sentence_piece(0, pad_id=0, eos_id=1, unk_id=2, bos_id=-1),
    "the end is 0": lambda: sentence_piece(5, eos_id=0, unk_id=1, bos_id=7, pad_id=5),
    "start and end swapped": lambda: sentence_piece(0, pad_id=0, unk_id=1, eos_id=2, bos_id=3),
    "KerasHub's": lambda: sentence_piece(0, lambda m: SentencePieceTokenizer(m, add_eos=True)),
}


@pytest.mark.parametrize("kind", KINDS)
def test_batches_have_the_tokenisers_own_ids(kind):
    tokenizer, options, source, target, pad = KINDS[kind]()
    options |= {"max_tokens": 20, "fixed_length": True, "input_names": ("b", "a")}
    ((inputs, labels),) = translation_batches([(SOURCE, TARGET)], tokenizer, **options)
    expected = [
        [*map(int, ids), *[pad] * (20 - len(ids))] for ids in (source, target[:-1], target[1:])
    ]
    assert [each.numpy()[0].tolist() for each in (inputs["b"], inputs["a"], labels)] == expected
    _, ours = tokenizer_pair(tokenizer, options.get("start_token"), options.get("end_token"))
    assert ours.decode(ours.encode([TARGET, ""])) == [TARGET, ""]


@pytest.mark.parametrize("kind", ["TextVectorization", "WordPiece", "the end is 0", "KerasHub's"])
def test_the_model_is_given_its_own_ids(kind):
    tokenizer, options, source, target, pad = KINDS[kind]()
    size = max(tokenizer_pair(tokenizer)[1].model_ids) + 1
    model = randomised(Transformer(1, WIDTH, HEADS, DFF, 30, int(size), pad_id=pad))
    logits = model((np.array([source]), np.array([target[:-1]])))[0]
    expected = np.array(tf.nn.log_softmax(logits))[range(len(logits)), np.array(target[1:])].mean()
    translator = Translator.from_model(model, tokenizer, **options)
    assert translator._engine.bundle.model.has_kv_cache
    assert translator.score(SOURCE, TARGET) == pytest.approx(expected, abs=1e-4)


@pytest.mark.end_to_end
def test_a_mixed_pair_goes_into_the_export(tmp_path):
    tokenizers = SentencePieceTokenizer(pieces()), word_piece()[0]
    model = randomised(Transformer(1, WIDTH, HEADS, DFF, 30, 11), seed=1)
    translator = Translator.from_model(model, tokenizers)
    with litert_form(True):
        translator.export(tmp_path / "saved")
    loaded = Translator.load(tmp_path / "saved")
    assert loaded.tokenizer.encode(LINES) == translator.tokenizer.encode(LINES)
    requests, options = [*map(Request, LINES[:3])], SearchOptions(2, 1.0)
    ours, lite = (each._engine.search(requests, options) for each in (translator, loaded))
    assert [best.text for (best,) in lite] == [best.text for (best,) in ours]
    assert any(best.text for (best,) in ours)
    assert loaded.score(SOURCE, TARGET) == pytest.approx(translator.score(SOURCE, TARGET), abs=1e-4)


class Reversing(keras.layers.TextVectorization):
    def call(self, texts):
        return super().call(texts)[:, ::-1]


def test_what_cannot_be_used_is_refused_in_one_line():
    plain = vectorization(LINES)
    for tokenizer, options, cause in [
        (plain, {}, "no start token"),
        (without_brackets()[0], {"start_token": "[start]", "end_token": "<stop>"}, "no '<stop>'"),
        (as_keras_io()[0], {"source_frame": "end"}, "source's vocabulary has no end token"),
        (plain, {"source_frame": "both"}, "source_frame must be"),
        (keras.layers.TextVectorization(), {}, "adapt"),
        (vectorization(LINES, output_mode="multi_hot"), {}, "output_mode='int'"),
        (Reversing(vocabulary=[*WORDS.values()]), {}, "cannot be exported"),
        (Tokenizer(pieces(eos_id=-1)), {}, "no end token"),
        (keras.layers.Dense(1), {}, "the tokeniser must be"),
    ]:
        with pytest.raises(InputError, match=cause):
            translation_batches([(SOURCE, TARGET)], tokenizer, **options)
