"""The docs name TensorFlow Serving 2.20, which is older than the TensorFlow that exports."""

from pathlib import Path

from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

from tests.fresh_process import ROOT


def test_every_op_of_an_export_is_in_that_release(trained_run):
    _, names = Path(__file__).with_name("ops_of_2.20.txt").read_text().split("\n", 1)
    used = set()
    for folder in (trained_run, ROOT / "saved_models", ROOT / "tests/samples"):
        for path in folder.rglob("saved_model.pb"):
            graph = SavedModel.FromString(path.read_bytes()).meta_graphs[0].graph_def
            used |= {node.op for node in graph.node}
            used |= {node.op for each in graph.library.function for node in each.node_def}
    assert {"SentencepieceTokenizeOp", "NormalizeUTF8"} < used
    assert used - set(names.split()) == set()
