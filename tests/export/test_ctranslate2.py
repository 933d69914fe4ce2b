import json

import numpy as np
import pytest
import sentencepiece

from tf_transformer import InputError, Transformer, Translator
from tf_transformer.cli.main import main
from tf_transformer.export.bundle import Bundle
from tf_transformer.export.ctranslate2 import write_ctranslate2
from tf_transformer.export.manifest import Manifest
from tf_transformer.text import Tokenizer

ctranslate2 = pytest.importorskip("ctranslate2", reason="needs the ctranslate2 extra")

SENTENCES = [
    "我想跑步",
    "你明天有空吗？",
    "汤姆不知道玛丽为什么生气。",
    "我们昨天去了图书馆。",
    "谢谢！",
]


def translate(folder, texts):
    pieces = sentencepiece.SentencePieceProcessor(str(folder / "tokenizer.model"))
    sources = [pieces.encode(text, out_type=str) for text in texts]
    results = ctranslate2.Translator(str(folder)).translate_batch(sources, beam_size=1)
    return [pieces.decode(result.hypotheses[0]) for result in results]


def test_float32_greedy_output_equals_ours_and_int8_is_smaller(tmp_path):
    for kind in ("float32", "int8"):
        flags = ["--format", "ctranslate2", "--quantization", kind]
        assert main(["export", "zh-en", "--out", str(tmp_path / kind), *flags]) == 0
    ours = Translator.load("zh-en").translate(SENTENCES, beam_size=1, split=False, raw=True)
    assert translate(tmp_path / "float32", SENTENCES) == ours
    assert np.mean(np.array(translate(tmp_path / "int8", SENTENCES)) == ours) >= 0.6
    full, small = ((tmp_path / kind / "model.bin").stat().st_size for kind in ("float32", "int8"))
    assert small < full / 2


@pytest.fixture(scope="module")
def tokenizer():
    return Tokenizer.learn(["一二三。", "three two one."], 290)


def write(tokenizer, folder, **options):
    model = Transformer(2, 16, 2, 32, tokenizer.vocab_size, tokenizer.vocab_size, **options)
    generator = np.random.default_rng(0)
    model.set_weights([w + generator.normal(0, 0.1, w.shape) for w in model.get_weights()])
    bundle = Bundle(model, tokenizer, Manifest("translate", "Transformer", {}))
    write_ctranslate2(bundle, folder, "float32")
    return model


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"norm_epsilon": 0.3, "norm_first": True, "key_dim": 8, "activation": "gelu"},
        {"use_bias": False, "source_prefix": [9], "activation": "gelu_tanh", "position": None},
        {"share_layers": True, "num_decoder_layers": 3, "lora_rank": 2, "activation": "silu"},
        {"norm": "rms", "norm_epsilon": 0.3, "tie_embeddings": "inputs", "target_prefix": [7]},
        {"embedding_norm": True, "scale_embeddings": False, "position": "learned"}
        | {"tie_embeddings": True, "output_bias": True},
    ],
    ids=str,
)
def test_each_layout_gives_the_same_probabilities(tokenizer, options, tmp_path):
    model = write(tokenizer, tmp_path / "engine", **options)

    source, target = tokenizer.encode(["一二三。", "three two one."])
    logits = model((np.array([[*source, 3]]), np.array([[2, *target]]))).numpy()[0]
    log_probs = logits - np.log(np.exp(logits).sum(-1, keepdims=True))
    engine = ctranslate2.Translator(str(tmp_path / "engine"))
    prefix = json.loads((tmp_path / "engine/languages.json").read_bytes()).get("target_prefix", [])
    theirs = engine.score_batch([tokenizer.pieces(source)], [prefix + tokenizer.pieces(target)])[0]
    expected = log_probs[np.arange(len(target) + 1), [*target, 3]]
    np.testing.assert_allclose(theirs.log_probs[len(prefix) :], expected, atol=1e-4)


@pytest.mark.parametrize(
    ("option", "value"),
    [
        ("key_dim", 6),
        ("num_key_value_heads", 1),
        ("source_prefix", [8, 9]),
        ("position", "rotary"),
        ("score", "general"),
        ("attention", "local"),
        ("gated", True),
        ("activation", "swiglu"),
    ],
)
def test_any_other_option_is_refused_by_name(tokenizer, option, value, tmp_path):
    with pytest.raises(InputError, match=option):
        write(tokenizer, tmp_path / "engine", **{option: value})
    assert not (tmp_path / "engine").exists()
