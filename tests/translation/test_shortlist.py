"""The LiteRT form's shortlist, with searches over the whole vocabulary as oracles."""

import random
from unittest import mock

import numpy as np
import pytest
import tensorflow as tf
from ai_edge_litert import schema_py_generated as schema

from tf_transformer.export import litert
from tf_transformer.export.bundle import Bundle, create_model
from tf_transformer.export.folders import find_saved_model, litert_file
from tf_transformer.export.interpreters import Interpreters, read_thin
from tf_transformer.export.manifest import Manifest
from tf_transformer.export.runner import padded
from tf_transformer.search import beam_search, greedy_search
from tf_transformer.search.constraints import with_placeholders
from tf_transformer.text.subwords import END_ID, PLACEHOLDER_IDS, START_ID
from tf_transformer.translation.decoding import litert_signatures
from tf_transformer.translation.engine import Engine, LiteRTEngine, Request, SearchOptions

GREEDY, BEAM = SearchOptions(1, 1.0), SearchOptions(4, 1.0)


def int8_matmuls(content):
    model = schema.ModelT.InitFromPackedBuf(content)
    return [
        tuple(graph.tensors[index].shape)
        for graph in model.subgraphs
        for op in graph.operators
        for index in op.inputs
        if index >= 0 and graph.tensors[index].type == schema.TensorType.INT8
    ]


@pytest.fixture(scope="module")
def en_fr():
    return LiteRTEngine(find_saved_model("en-fr"))


@pytest.fixture(scope="module")
def rare_words(en_fr):
    """Sentences around the vocabulary's rarest words, and around placeholders."""
    pieces = en_fr.subwords[0].pieces(range(7000, 10_000))
    words = random.Random(0).sample([p[1:] for p in pieces if p[0] == "▁" and len(p) > 4], 60)
    texts = [f"We met {word.title()} in Ouagadougou, near the {word}." for word in words]
    return [*map(Request, [*texts, "\x0e gave \x01 books to \x0f.", "\x02"])]


@pytest.mark.parametrize("name", ["en-fr", "zh-en", "en-zh"])
def test_a_shipped_translator_has_one_and_does_not_store_its_table_twice(name):
    file = litert_file(find_saved_model(name))
    (shape,) = int8_matmuls(read_thin(file))
    assert shape[0] == Manifest.read(find_saved_model(name)).model["target_vocab_size"]
    assert file.stat().st_size < np.prod(shape) / 2


@pytest.mark.parametrize(("options", "tolerance"), [(GREEDY, 0.02), (BEAM, 1e-4)], ids=str)
def test_no_rare_word_is_lost(en_fr, rare_words, options, tolerance):
    found, expected = (e.search(rare_words, options) for e in (en_fr, Engine(en_fr.folder)))
    for (ours,), (whole,) in zip(found, expected, strict=True):
        assert ours == whole._replace(score=pytest.approx(whole.score, abs=tolerance))


@pytest.mark.parametrize("options", [GREEDY, BEAM], ids=str)
def test_a_translation_does_not_depend_on_its_batch(en_fr, rare_words, options):
    for request, (together,) in zip(rare_words, en_fr.search(rare_words, options), strict=True):
        ((alone,),) = en_fr.search([request], options)
        assert alone == together._replace(score=pytest.approx(together.score, abs=2e-3))


@pytest.mark.end_to_end
def test_a_large_model_with_an_odd_vocabulary_and_no_doubts_gets_one(tmp_path):
    sizes = {"num_layers": 1, "d_model": 128, "num_heads": 2, "dff": 64, "tie_embeddings": True}
    sizes |= {"input_vocab_size": 4099, "target_vocab_size": 4099}
    manifest = Manifest("translate", "Transformer", sizes, placeholders=True)
    bundle = Bundle(model := create_model(manifest), mock.Mock(vocab_size=4099), manifest)
    chance = np.random.default_rng(0)
    # With such wide logits, all but a few probabilities round to zero.
    model.set_weights([chance.normal(size=weight.shape) for weight in model.weights])
    with mock.patch.object(litert, "LARGE_WEIGHTS", 0):
        parts = list(litert.convert(bundle, litert_signatures))
    assert len(parts) > 1
    (file := tmp_path / "translator.tflite").write_bytes(b"".join(parts))
    assert int8_matmuls(file.read_bytes()) == [(4099, 128)]

    source = padded([[4098, PLACEHOLDER_IDS[1], 70, END_ID], [500, END_ID]])
    inputs = {"source_ids": source, "length_penalty": np.array(1, "float32")}
    beam = {"beam_size": np.array(4, "int32"), "count": np.array(1, "int32")}
    step = tf.function(model.step, reduce_retracing=True)
    start = with_placeholders(step, model.start(source), source, PLACEHOLDER_IDS, END_ID)
    bounds = {"start_id": START_ID, "end_id": END_ID, "max_length": np.array([18, 14])}
    for name, search, more in (("greedy", greedy_search, {}), ("beam", beam_search, beam)):
        found, expected = Interpreters(file).run(name, **inputs, **more), search(*start, **bounds)
        np.testing.assert_array_equal(found["ids"], expected.ids[:, :1])
        np.testing.assert_allclose(found["scores"], expected.scores[:, :1], atol=0.02)
