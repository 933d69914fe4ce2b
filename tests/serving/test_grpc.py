import socket
import threading

import grpc
import numpy as np
import pytest
import tensorflow as tf
from tensorflow_serving.apis.get_model_metadata_pb2 import GetModelMetadataRequest, SignatureDefMap
from tensorflow_serving.apis.get_model_status_pb2 import GetModelStatusRequest, ModelVersionStatus
from tensorflow_serving.apis.model_service_pb2_grpc import ModelServiceStub
from tensorflow_serving.apis.predict_pb2 import PredictRequest
from tensorflow_serving.apis.prediction_service_pb2_grpc import PredictionServiceStub

from tests.serving.client import PREDICT, wait_until
from tests.serving.conftest import holding, serving

RAW_PREDICT = "/tensorflow.serving.PredictionService/Predict"


def channel_to(client):
    return grpc.insecure_channel(f"127.0.0.1:{client.grpc_port}", [("grpc.enable_http_proxy", 0)])


@pytest.fixture(scope="module")
def channel(client):
    with channel_to(client) as channel:
        yield channel


def request(signature="", output_filter=(), spec=None, **inputs):
    spec = {"name": "numbers", "signature_name": signature} | (spec or {})
    tensors = {k: v if isinstance(v, dict) else tf.make_tensor_proto(v) for k, v in inputs.items()}
    return PredictRequest(model_spec=spec, inputs=tensors, output_filter=output_filter)


def strings(size, *values):
    return {"dtype": "DT_STRING", "tensor_shape": {"dim": [{"size": size}]}, "string_val": values}


def code_of(call, *arguments, **options):
    with pytest.raises(grpc.RpcError) as raised:
        call(*arguments, **options)
    return raised.value.code().name


@pytest.mark.parametrize(
    ("signature", "inputs"),
    [
        ("serving_default", {"text": ["一二三。六五。", "", "二四。"]}),
        ("beam", {"text": ["一二三。"], "beam_size": 2, "length_penalty": 1.0}),
        ("explain", {"text": "一二三。"}),
    ],
)
def test_predict_gives_what_rest_gives(client, channel, signature, inputs):
    expected = client.ask(PREDICT, {"signature_name": signature, "inputs": inputs})[1]["outputs"]
    answer = PredictionServiceStub(channel).Predict(request(signature, **inputs))
    assert (answer.model_spec.version.value, answer.model_spec.signature_name) == (1, signature)
    assert set(answer.outputs) == set(expected)
    for name, tensor in answer.outputs.items():
        if tensor.string_val:
            assert [text.decode() for text in tensor.string_val] == expected[name]
        else:
            np.testing.assert_allclose(tf.make_ndarray(tensor), expected[name], atol=1e-5)


def test_values_may_come_as_bytes_or_be_left_out_as_in_tensorflow(channel):
    def scores(**inputs):
        answer = PredictionServiceStub(channel).Predict(request("beam", **inputs))
        return list(answer.outputs["score"].float_val)

    text = "一二三。"
    assert scores(text=[text] * 3, beam_size=2, length_penalty=0.0) == scores(
        text=strings(3, text.encode()),
        beam_size={"dtype": "DT_INT32", "tensor_content": np.int32(2).tobytes()},
        length_penalty={"dtype": "DT_FLOAT"},
    )


def test_an_output_filter_is_followed(channel):
    answer = PredictionServiceStub(channel).Predict(request("", ["score"], text=["一。", "二。"]))
    assert (list(answer.outputs), len(answer.outputs["score"].float_val)) == (["score"], 2)


def test_metadata_and_status(channel):
    spec = {"name": "numbers", "version": {"value": 1}}
    asked = GetModelMetadataRequest(model_spec=spec, metadata_field=["signature_def"])
    definitions = SignatureDefMap()
    answer = PredictionServiceStub(channel).GetModelMetadata(asked)
    assert answer.metadata["signature_def"].Unpack(definitions)
    assert "beam_size" in definitions.signature_def["beam"].inputs
    answer = ModelServiceStub(channel).GetModelStatus(GetModelStatusRequest(model_spec=spec))
    (status,) = answer.model_version_status
    assert (status.version, status.state) == (1, ModelVersionStatus.AVAILABLE)


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        ({"text": ["a"], "spec": {"name": "none"}}, "NOT_FOUND"),
        ({"text": ["a"], "spec": {"version": {"value": 0}}}, "NOT_FOUND"),
        ({"text": ["a"], "spec": {"version_label": "stable"}}, "NOT_FOUND"),
        ({"text": ["a"], "signature": "none"}, "INVALID_ARGUMENT"),
        ({"text": ["a"], "output_filter": ["none"]}, "INVALID_ARGUMENT"),
        ({"texts": ["a"]}, "INVALID_ARGUMENT"),
        ({"text": "a"}, "INVALID_ARGUMENT"),
        ({"text": [1]}, "INVALID_ARGUMENT"),
        ({"text": strings(10**12, b"a")}, "INVALID_ARGUMENT"),
        ({"text": strings(-5, b"a")}, "INVALID_ARGUMENT"),
        ({"text": strings(1, b"a", b"b")}, "INVALID_ARGUMENT"),
        ({"text": strings(1) | {"tensor_content": b"12345678"}}, "INVALID_ARGUMENT"),
        ({"text": ["a"], "signature": "greedy", "length_penalty": np.nan}, "INVALID_ARGUMENT"),
        ({"text": ["一二。" * 20_000]}, "RESOURCE_EXHAUSTED"),
        ({"text": [" " * 1_000_000]}, "RESOURCE_EXHAUSTED"),
    ],
)
def test_a_bad_request_gets_its_code(channel, arguments, code):
    assert code_of(PredictionServiceStub(channel).Predict, request(**arguments)) == code


def test_bytes_that_are_no_message_are_the_clients_fault(channel):
    assert code_of(channel.unary_unary(RAW_PREDICT), b"\xff\xff") == "INVALID_ARGUMENT"


def test_a_cancelled_call_is_recorded_as_left(client, channel):
    left = 'tf_transformer_requests_total{code="499"'
    before = client.metric(left)
    with holding(client) as held:
        call = PredictionServiceStub(channel).Predict.future(request(text=["六。"]))
        wait_until(lambda: held)
        call.cancel()
        wait_until(lambda: client.metric(left) == before + 1)


def test_it_takes_the_same_keys(client):
    with serving(like=client, keys=["k1"]) as keyed, channel_to(keyed) as channel:
        status = ModelServiceStub(channel).GetModelStatus
        asked = GetModelStatusRequest(model_spec={"name": "numbers"})
        for metadata in ([], [("authorization", "Bearer k2")]):
            assert code_of(status, asked, metadata=metadata) == "UNAUTHENTICATED"
        assert status(asked, metadata=[("authorization", "Bearer k1")]).model_version_status


def test_a_silent_connection_or_call_is_ended(client):
    with serving(like=client, send_seconds=1) as strict, channel_to(strict) as channel:
        silent, done = (
            socket.create_connection(("127.0.0.1", strict.grpc_port), 60),
            threading.Event(),
        )
        nothing = iter(lambda: done.wait(60), True)
        assert code_of(channel.stream_unary(RAW_PREDICT), nothing) == "DEADLINE_EXCEEDED"
        done.set()
        with silent:
            while silent.recv(1000):  # a time-out raises
                pass
