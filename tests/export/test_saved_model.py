import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.core.protobuf import saved_model_pb2
from tensorflow_serving.apis.prediction_log_pb2 import PredictionLog

from tests.tiny import number_pairs
from tf_transformer.export.folders import find_saved_model, shipped_translators
from tf_transformer.process import SEARCHES_AT_ONCE
from tf_transformer.search import beam_search
from tf_transformer.training.run_folder.best import load_best
from tf_transformer.training.run_folder.folder import RunFolder

TEXTS = ["一二三。", "六五。", "四四一二六。", "三三。"]


@pytest.fixture(scope="module")
def folder(trained_run):
    return find_saved_model(trained_run)


@pytest.fixture(scope="module")
def loaded(folder):
    return tf.saved_model.load(str(folder))


@pytest.mark.end_to_end
def test_a_fresh_process_gets_the_keras_models_output(trained_run, folder, tmp_path):
    bundle = load_best(RunFolder(trained_run))
    model, tokenizer, manifest = bundle.model, bundle.tokenizer, bundle.manifest
    expected, scores = [], []
    for ids in tokenizer.encode(TEXTS):
        found = beam_search(
            model.step,
            model.start(np.array([[*ids, 3]])),
            start_id=2,
            end_id=3,
            max_length=int((len(ids) + 1) * manifest.length_ratio) + 10,
            length_penalty=manifest.length_penalty,
        )
        expected += tokenizer.decode([found.ids[0, 0].numpy().tolist()])
        scores.append(float(found.scores[0, 0]))
    assert expected[0] == "three two one."

    script = Path(__file__).with_name("fresh_process.py")
    command = [sys.executable, "-I", script, folder, json.dumps(TEXTS)]
    seen = json.loads(subprocess.check_output(command, cwd=tmp_path))
    assert seen["outputs"] == ["score", "translation"]
    assert seen["signature"] == seen["batch"] == seen["session"] == expected
    assert seen["one"] == expected[0]
    np.testing.assert_allclose(seen["scores"], scores, atol=1e-4)


@pytest.mark.parametrize("shipped", [None, *shipped_translators()])
def test_ops_are_stock(folder, shipped):
    path = (shipped_translators()[shipped] if shipped else folder) / "saved_model.pb"
    graph = saved_model_pb2.SavedModel.FromString(path.read_bytes()).meta_graphs[0].graph_def
    functions = graph.library.function
    nodes = [*graph.node, *(node for function in functions for node in function.node_def)]
    names = {node.op for node in nodes}
    text_ops = {name for name in names if "Sentencepiece" in name or name == "NormalizeUTF8"}
    assert text_ops
    assert names - text_ops <= set(dir(tf.raw_ops))
    assert not [name for name in names if name.startswith("Xla") or "PyFunc" in name]
    marked = [part.attr["_XlaMustCompile"] for part in (*nodes, *functions)]
    assert not any(mark.b for mark in marked)


def test_weights_are_stored_once():
    from tf_transformer.export.saved_model import read_bundle

    # A model of real size, because the index of a tiny one outweighs its numbers.
    folder = find_saved_model("zh-en")
    stored = sum(path.stat().st_size for path in (folder / "variables").iterdir())
    assert stored <= 1.1 * 4 * read_bundle(folder).model.count_params()


def test_a_new_export_holds_the_weights_and_nothing_else(trained_run, folder):
    variables = tf.train.list_variables(str(folder / "variables/variables"))
    stored = sum(np.prod(shape) for name, shape in variables if "OBJECT_GRAPH" not in name)
    assert stored == load_best(RunFolder(trained_run)).model.count_params()


@pytest.mark.parametrize("signature", ["greedy", "beam"])
def test_alone_equals_batched_across_groups(loaded, signature):
    def translate(texts):
        options = {"beam_size": tf.constant(3)} if signature == "beam" else {}
        return loaded.signatures[signature](
            text=tf.constant(texts, tf.string), length_penalty=tf.constant(1.0), **options
        )

    texts = ["", " \u3000", *(source for source, _ in number_pairs(600, seed=1))]
    together = translate(texts)
    assert together["translation"][:2].numpy().tolist() == [b"", " \u3000".encode()]
    for index in range(0, len(texts), 23):
        alone = translate([texts[index]])
        assert alone["translation"][0] == together["translation"][index]
        assert float(alone["score"][0]) == pytest.approx(float(together["score"][index]), abs=1e-4)
    assert translate([])["translation"].shape == (0,)


def test_invalid_utf8_is_translated_not_refused(loaded):
    outputs = loaded([b"\xff\xfe", "一二。".encode()]).numpy()
    assert outputs[1] == b"two one."


def test_a_text_of_any_length_is_translated_sentence_by_sentence(loaded):
    assert loaded("一二。六五。\n" * 300).numpy() == b"two one. five six.\n" * 300


@pytest.mark.parametrize("shipped", [None, *shipped_translators()])
def test_the_warm_up_file_holds_a_request_that_the_model_answers(folder, loaded, shipped):
    folder = shipped_translators()[shipped] if shipped else folder
    records = tf.data.TFRecordDataset(str(folder / "assets.extra/tf_serving_warmup_requests"))
    (request,) = (PredictionLog.FromString(r.numpy()).predict_log.request for r in records)
    inputs = {name: tf.constant(tf.make_ndarray(value)) for name, value in request.inputs.items()}
    assert loaded.signatures[request.model_spec.signature_name](**inputs)["score"].shape == (2,)


def test_the_loop_over_groups_is_stateless_so_that_its_turns_can_overlap(folder):
    path = folder / "saved_model.pb"
    graph = saved_model_pb2.SavedModel.FromString(path.read_bytes()).meta_graphs[0].graph_def
    nodes = [node for function in graph.library.function for node in function.node_def]
    loops = [node for node in nodes if node.attr["parallel_iterations"].i == SEARCHES_AT_ONCE]
    assert {node.op for node in loops} == {"StatelessWhile"}
