"""Each private part of another library that the package uses still does what the package needs."""

import asyncio
import inspect
from unittest import mock

import keras
import numpy as np
import tensorflow as tf
import uvicorn
from keras import ops
from keras_nlp.tokenizers import BytePairTokenizer
from uvicorn.server import ServerState

from tests.fresh_process import run_python
from tf_transformer import internals
from tf_transformer.serving.connections import guarded_protocol
from tf_transformer.serving.limits import Limits


def test_a_layer_lists_its_sublayers_and_hears_of_its_build():
    class Outer(internals.AfterBuild):
        def build(self, shape):
            self.parts = [keras.Sequential([keras.layers.Dense(1)], name="inner")]

        def after_build(self):
            self.seen = [layer.name for layer in internals.sublayers(self)]

    (layer := Outer()).build((1, 1))
    assert list(layer.seen) == ["inner"]


def test_fit_asks_whether_to_build_and_a_loss_reads_a_mask():
    assert "self._maybe_symbolic_build(" in inspect.getsource(keras.Model.fit)
    found = internals.with_mask(tf.constant([[[1.0], [9.0]]]), tf.constant([[True, False]]))
    assert float(keras.losses.MeanAbsoluteError()(np.zeros((1, 2, 1)), found)) == np.float32(1)


def test_an_optimizer_updates_and_accumulates_through_the_methods_that_ours_override():
    optimizer, weight = keras.optimizers.SGD(gradient_accumulation_steps=2), keras.Variable([1.0])
    with (
        mock.patch.object(optimizer, "_backend_update_step") as update,
        mock.patch.object(optimizer, "_backend_increment_gradient_accumulators") as accumulate,
    ):
        for _ in range(2):
            optimizer.apply([ops.ones(1)], [weight])
    assert [len(each.call_args.args) for each in (update, accumulate)] == [3, 2]
    assert optimizer._get_variable_index(weight) == 0


def test_xla_is_noticed_and_has_its_ops():
    for compiles in (False, True):
        is_xla = tf.function(lambda: internals.is_compiled_by_xla(), jit_compile=compiles)
        assert bool(is_xla()) is compiles
    assert "preferred_element_type" in inspect.signature(internals.xla_ops().dot_general).parameters


def test_byte_pairs_are_merged():
    tokenizer = BytePairTokenizer({"a": 0, "b": 1, "ab": 2}, ["a b"])
    merged = internals.merge_byte_pairs(tokenizer, tf.ragged.constant([["a", "b", "a"]]))
    assert merged.to_list() == [[b"ab", b"a"]]


def test_the_converter_can_leave_a_uniform_constant_out():
    product = tf.function(lambda x: x @ tf.constant(7.0, shape=(512, 512)))
    traced = product.get_concrete_function(tf.TensorSpec([None, 512]))
    converter = tf.lite.TFLiteConverter.from_concrete_functions([traced], tf.Module())
    internals.unfold_uniform_constants(converter)
    assert len(converter.convert()) < 10_000
    assert issubclass(internals.converter_error(), Exception)


def test_uvicorns_protocol_has_all_that_ours_overrides_and_reads():
    ours = guarded_protocol(Limits())
    overridden = {name for name in vars(ours) if not name.startswith("_")} - {"drop"}
    assert len(overridden) > 5 and overridden <= set(dir(ours.__base__))

    async def create():
        return ours(uvicorn.Config(lambda: None, log_config=None), ServerState(), {})

    read = {"connections", "cycle", "flow", "loop", "pipeline", "transport"}
    assert read <= vars(asyncio.run(create())).keys()


def test_the_protos_import_without_tensorflow_which_then_takes_them_as_its_own():
    script = """
import sys
from tf_transformer.serving.protos import predict_pb2
assert not [name for name in sys.modules if name.partition(".")[0] == "tensorflow"]
import tensorflow as tf
request = predict_pb2.PredictRequest(inputs={"x": tf.make_tensor_proto([7])})
assert tf.io.parse_tensor(request.inputs["x"].SerializeToString(), tf.int32) == [7]
"""
    run_python("-c", script)
