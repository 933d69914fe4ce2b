"""The LiteRT form, with the SavedModel and the eager searches as oracles."""

import random
import shutil
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import numpy as np
import pytest
import tensorflow as tf
from ai_edge_litert import schema_py_generated as schema

from tests.fresh_process import run_python
from tests.tiny import number_pairs
from tf_transformer import InputError, Transformer, Translator
from tf_transformer.export.bundle import Bundle
from tf_transformer.export.folders import find_saved_model, litert_file
from tf_transformer.export.formats import require_format
from tf_transformer.export.interpreters import Interpreters, make_thin, read_thin
from tf_transformer.export.litert import convert
from tf_transformer.export.manifest import EXTRAS, LITERT_FILE, Manifest
from tf_transformer.export.runner import padded
from tf_transformer.search import beam_search, greedy_search
from tf_transformer.text import Tokenizer
from tf_transformer.text.subwords import Subwords
from tf_transformer.translation.decoding import litert_signatures
from tf_transformer.translation.engine import Engine, LiteRTEngine, Request, SearchOptions

AWKWARD = ["", " \u3000", "  I’m\xa0here…", "我們有３本書,你呢?", "▁\ufdd0 🍜\tx", "一二三" * 30]


@pytest.fixture(scope="module")
def engines():
    folder = find_saved_model("zh-en")
    return LiteRTEngine(folder), Engine(folder)


@pytest.mark.parametrize(
    "options", [SearchOptions(4, 1.0), SearchOptions(1, 0.6), SearchOptions(7, 0.0)], ids=str
)
def test_it_gives_what_tensorflow_gives(engines, options):
    chance = random.Random(0)
    words = "我 你 汤姆 想 喜欢 不 明天 学校 去 跑步 的 朋友 书 ， 。 吗？".split()  # noqa: SIM905
    texts = AWKWARD + ["".join(chance.choices(words, k=chance.randint(1, 30))) for _ in range(60)]
    found = (engine.search([*map(Request, texts)], options) for engine in engines)
    pairs = [(ours, theirs) for (ours,), (theirs,) in zip(*found, strict=True)]
    # On nonsense, a wide beam can meet a tie, which each engine rounds its own way.
    same = [(ours, theirs) for ours, theirs in pairs if ours.text == theirs.text]
    assert len(pairs) - len(same) <= (options.beam_size == 7)
    rel = 0.005 if options.beam_size == 1 else 1e-4  # greedy search's total is summed in int8
    for ours, theirs in same:
        assert ours == theirs._replace(score=pytest.approx(theirs.score, abs=2e-3, rel=rel))


def test_alternatives_and_attention_are_tensorflows(trained_run):
    folder, text = find_saved_model(trained_run), "一二三四。"
    ours, theirs = Translator.load(folder), Translator(Engine(folder))
    assert isinstance(ours._engine, LiteRTEngine)
    (texts, scores), expected = (zip(*t.alternatives(text), strict=True) for t in (ours, theirs))
    assert [texts, pytest.approx(scores, abs=1e-4)] == list(expected)
    np.testing.assert_allclose(ours.attention(text)[3], theirs.attention(text)[3], atol=1e-5)


def test_threads_may_share_a_translator(trained_run):
    translator = Translator.load(trained_run)
    sources = [source for source, _ in number_pairs(64, seed=3) if len(set(source)) > 3]
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(translator.translate, sources)) == translator.translate(sources)


def test_subwords_agree_with_the_ops_of_the_graph():
    tokenizer = Tokenizer.learn(["I want to run.", "我想跑步"], 300)
    subwords, chance = Subwords(tokenizer.model), random.Random(0)
    assert subwords.encode(AWKWARD) == tokenizer.encode(AWKWARD)
    rows = [chance.choices(range(subwords.vocab_size), k=n % 9) for n in range(300)]
    rows += subwords.encode(AWKWARD)
    assert subwords.decode(rows) == tokenizer.decode(rows)


@pytest.mark.parametrize(
    "options",
    [
        {"position": "rotary", "num_key_value_heads": 1, "norm": "rms", "activation": "swiglu"},
        {"position": "t5", "source_prefix": [9, 8], "activation": "gelu", "use_bias": False},
        {"position": "learned", "score": "additive", "target_prefix": [5], "embedding_norm": True},
        {"position": "xl", "score": "general", "activation": "gelu_tanh", "tie_embeddings": True},
    ],
    ids=lambda options: options["position"],
)
@pytest.mark.end_to_end
def test_each_model_option_converts(options, tmp_path):
    tokenizer = Tokenizer.learn(["one two"], 270)
    model = Transformer(1, 8, 2, 8, tokenizer.vocab_size, tokenizer.vocab_size, **options)
    chance = np.random.default_rng(0)
    model.set_weights([chance.normal(size=weight.shape) for weight in model.weights])
    bundle = Bundle(model, tokenizer, Manifest("translate", "Transformer", {}, length_ratio=6.0))
    (tmp_path / LITERT_FILE).write_bytes(b"".join(convert(bundle, litert_signatures)))
    run, source = Interpreters(tmp_path / LITERT_FILE).run, padded([[7, 9, 8, 5, 3], [6, 3]])
    inputs = {"source_ids": source, "length_penalty": np.array(1, "float32")}
    beam = {"beam_size": np.array(4, "int32"), "count": np.array(1, "int32")}
    bounds = {"start_id": 2, "end_id": 3, "max_length": np.array([40, 22])}
    for name, search, more in (("greedy", greedy_search, {}), ("beam", beam_search, beam)):
        found = run(name, **inputs, **more)
        expected = search(
            tf.function(model.step, reduce_retracing=True), model.start(source), **bounds
        )
        np.testing.assert_array_equal(found["ids"], expected.ids[:, :1])
        np.testing.assert_allclose(found["scores"], expected.scores[:, :1], atol=1e-3)


def test_an_int8_export_is_whole_and_has_built_in_ops_only(trained_run, tmp_path):
    Translator.load(trained_run).export(tmp_path / "small", "litert", "int8")
    model = schema.Model.GetRootAs((tmp_path / "small" / LITERT_FILE).read_bytes())
    assert not any(model.OperatorCodes(n).CustomCode() for n in range(model.OperatorCodesLength()))
    graph = model.Subgraphs(0)
    assert schema.TensorType.INT8 in {graph.Tensors(n).Type() for n in range(graph.TensorsLength())}
    translator = Translator.load(tmp_path / "small")
    sources, targets = zip(*number_pairs(50, seed=2), strict=True)
    assert np.mean(np.array(translator.translate(sources)) == targets) >= 0.9
    with pytest.raises(InputError, match="LiteRT export, which only searches"):
        translator.score("一。", "one.")


@pytest.mark.parametrize(
    ("manifest", "cause"),
    [
        (Manifest("classify", "EncoderOnly", {}), "other tasks"),
        (Manifest("translate", "Recurrent", {}), "recurrent"),
        (Manifest("translate", "Transformer", {"attention": "lsh"}), "other attention"),
        (Manifest("translate", "Transformer", {"position": "relative"}), "relative"),
        (Manifest("translate", "Transformer", {"score": {"module": "mine"}}), "of your own"),
    ],
)
def test_a_model_that_cannot_have_the_form_is_told_why(manifest, cause):
    with pytest.raises(InputError, match=cause):
        require_format(manifest, "litert", "float32")


def test_without_the_file_the_saved_model_translates(trained_run, tmp_path):
    folder = shutil.copytree(find_saved_model(trained_run), tmp_path / "model")
    (folder / EXTRAS / LITERT_FILE).unlink()
    assert Translator.load(folder).translate("一二。") == "two one."


def test_a_thin_form_gives_the_same_file_back_or_names_the_damage(trained_run, tmp_path):
    folder = shutil.copytree(find_saved_model(trained_run), tmp_path / "model")
    whole, weights = litert_file(folder).read_bytes(), Translator.load(folder).model.get_weights()
    make_thin(folder, weights)
    thin = litert_file(folder)
    assert read_thin(thin) == whole
    matrices = sum(weight.nbytes for weight in weights if weight.ndim == 2)
    assert len(np.load(thin)["rest"]) == len(whole) - matrices
    assert Translator.load(folder).translate("一二。") == "two one."

    (variables,) = folder.glob("variables/*.data-*")
    for damaged in (variables.read_bytes()[::-1], b""):
        variables.write_bytes(damaged)
        with pytest.raises(InputError, match="is damaged, or the weights"):
            read_thin(thin)


@pytest.mark.parametrize(
    "arguments",
    [
        ("-m", "tf_transformer", "translate", "zh-en", "我想<b>跑步</b>", "--n-best", "2"),
        (
            "-c",
            "import tf_transformer as t; print(t.Translator.load('zh-en').translate('我想跑步'))",
        ),
    ],
    ids=["command", "python"],
)
def test_translating_imports_no_tensorflow_and_logs_nothing(arguments):
    done = run_python("-X", "importtime", *arguments, TF_CPP_MIN_LOG_LEVEL="1")
    assert "run" in done.stdout
    assert all(line.startswith("import time:") for line in done.stderr.splitlines())
    packages = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert not packages & {"keras", "tensorflow"}


def test_many_callers_share_a_few_interpreters():
    with mock.patch("tf_transformer.export.interpreters.count_cores", return_value=1):
        interpreters = Interpreters(litert_file(find_saved_model("en-fr")))
    inputs = {"source_ids": padded([[*range(400, 420), 3]]), "length_penalty": np.ones((), "f4")}

    def search(_):
        return interpreters.run("greedy", **inputs)["ids"]

    with ThreadPoolExecutor(8) as pool:
        first, *others = pool.map(search, range(32))
    assert all(np.array_equal(first, each) for each in others)
    assert len(interpreters._idle) <= 2
