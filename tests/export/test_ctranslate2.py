from dataclasses import replace

import numpy as np
import pytest
import sentencepiece

from tf_transformer import Transformer, Translator
from tf_transformer.cli.main import main
from tf_transformer.export.ctranslate2 import write_ctranslate2
from tf_transformer.export.folders import find_saved_model
from tf_transformer.export.saved_model import read_bundle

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


def test_the_papers_layout_gives_the_same_probabilities(trained_run, tmp_path):
    bundle = read_bundle(find_saved_model(trained_run))
    tokenizer = bundle.tokenizer
    model = Transformer(2, 16, 2, 32, tokenizer.vocab_size, tokenizer.vocab_size)
    generator = np.random.default_rng(0)
    model.set_weights([w + generator.normal(0, 0.1, w.shape) for w in model.get_weights()])
    write_ctranslate2(replace(bundle, model=model), tmp_path / "engine", "float32")

    source, target = tokenizer.encode(["一二三。", "three two one."])
    logits = model((np.array([[*source, 3]]), np.array([[2, *target]]))).numpy()[0]
    log_probs = logits - np.log(np.exp(logits).sum(-1, keepdims=True))
    engine = ctranslate2.Translator(str(tmp_path / "engine"))
    theirs = engine.score_batch([tokenizer.pieces(source)], [tokenizer.pieces(target)])[0]
    expected = log_probs[np.arange(len(target) + 1), [*target, 3]]
    np.testing.assert_allclose(theirs.log_probs, expected, atol=1e-4)
