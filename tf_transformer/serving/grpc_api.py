"""TensorFlow Serving's gRPC API: `Predict`, `GetModelMetadata` and `GetModelStatus`."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any
from urllib.parse import unquote

import grpc
import numpy as np
from google.protobuf.json_format import ParseDict
from google.protobuf.message import DecodeError

from tf_transformer.serving.core import Core, Record
from tf_transformer.serving.inputs import Input, as_array, chosen_signature
from tf_transformer.serving.limits import Limits, Refusal
from tf_transformer.serving.predict import predict
from tf_transformer.serving.protos import (
    DTYPES,
    get_model_metadata_pb2,
    get_model_status_pb2,
    predict_pb2,
)
from tf_transformer.serving.served_model import ServedModel

_CODES = {
    400: grpc.StatusCode.INVALID_ARGUMENT,
    401: grpc.StatusCode.UNAUTHENTICATED,
    404: grpc.StatusCode.NOT_FOUND,
    408: grpc.StatusCode.DEADLINE_EXCEEDED,
    413: grpc.StatusCode.RESOURCE_EXHAUSTED,
    500: grpc.StatusCode.INTERNAL,
    503: grpc.StatusCode.UNAVAILABLE,
}


def create_server(core: Core) -> grpc.aio.Server:
    """A server that has no port yet."""
    limits = core.limits
    options = {
        "max_receive_message_length": limits.max_body_bytes,
        "max_allowed_incoming_connections": limits.max_connections,
        "server_handshake_timeout_ms": 1000 * limits.send_seconds,
        "max_connection_idle_ms": 1000 * limits.idle_seconds,
        "so_reuseport": 0,
    }
    server = grpc.aio.server(
        options=[(f"grpc.{name}", min(value, 2**31 - 1)) for name, value in options.items()],
        maximum_concurrent_rpcs=limits.max_connections,
    )
    methods = [
        ("PredictionService", "Predict", predict_pb2.PredictRequest, _predict),
        (
            "PredictionService",
            "GetModelMetadata",
            get_model_metadata_pb2.GetModelMetadataRequest,
            _metadata,
        ),
        ("ModelService", "GetModelStatus", get_model_status_pb2.GetModelStatusRequest, _status),
    ]
    server.add_generic_rpc_handlers([_handler(core, *method) for method in methods])
    return server


def _handler(
    core: Core, service: str, method: str, request_type: Any, answer: Callable[..., Awaitable[Any]]
) -> grpc.GenericRpcHandler:
    # It reads the message itself: gRPC would wait for one for ever, and call a bad one our fault.
    async def handle(_: Any, context: Any) -> bytes | None:
        record = Record(unquote(context.peer()).partition(":")[2].rpartition(":")[0], method)
        try:
            with core.recording(record, is_counted=method == "Predict"):
                metadata = dict(context.invocation_metadata())
                if not core.keys.accept(metadata.get("authorization", "")):
                    raise Refusal("give an API key, in the metadata authorization: Bearer KEY", 401)
                request = await _read(context, request_type, core.limits)
                model = await core.find(request.model_spec.name, record)
                return (await answer(core, model, request)).SerializeToString()
        except Refusal as refusal:
            return await context.abort(_CODES[refusal.status], str(refusal))

    handlers = {method: grpc.stream_unary_rpc_method_handler(handle)}
    return grpc.method_handlers_generic_handler(f"tensorflow.serving.{service}", handlers)


async def _read(context: Any, request_type: Any, limits: Limits) -> Any:
    try:
        message = await asyncio.wait_for(context.read(), limits.send_seconds)
        if message is grpc.aio.EOF:  # gRPC has already refused one that is too large
            raise Refusal(f"send one message, of at most {limits.max_body_bytes:,} bytes", 413)
        return request_type.FromString(message)
    except TimeoutError:
        raise Refusal(f"the message took more than {limits.send_seconds} seconds", 408) from None
    except DecodeError:
        raise Refusal(f"the message is not a {request_type.__name__}") from None


async def _predict(core: Core, model: ServedModel, request: Any) -> Any:
    servable = model.choose(*_version_and_label(request.model_spec))
    signature = chosen_signature(request.model_spec.signature_name, servable.signatures)
    wanted = servable.signatures[signature]
    if set(request.inputs) != set(wanted):
        raise Refusal(f"{signature} takes just the inputs {', '.join(sorted(wanted))}")
    names = set(servable.definitions.signature_def[signature].outputs)
    if not set(request.output_filter) <= names:
        raise Refusal(f"{signature} has just the outputs {', '.join(sorted(names))}")
    inputs = {
        name: _array(name, request.inputs[name], wanted[name], core.limits) for name in wanted
    }
    outputs = await predict(core, servable, signature, inputs)
    spec = {"name": model.name, "version": {"value": servable.version}, "signature_name": signature}
    tensors = {name: _tensor(outputs[name]) for name in request.output_filter or outputs}
    return predict_pb2.PredictResponse(model_spec=spec, outputs=tensors)


async def _metadata(_: Core, model: ServedModel, request: Any) -> Any:
    if set(request.metadata_field) != {"signature_def"}:
        raise Refusal("metadata_field must be signature_def")
    servable = model.choose(*_version_and_label(request.model_spec))
    spec = {"name": model.name, "version": {"value": servable.version}}
    response = get_model_metadata_pb2.GetModelMetadataResponse(model_spec=spec)
    response.metadata["signature_def"].Pack(servable.definitions)
    return response


async def _status(_: Core, model: ServedModel, request: Any) -> Any:
    status = model.status(*_version_and_label(request.model_spec))
    return ParseDict(status, get_model_status_pb2.GetModelStatusResponse())


def _version_and_label(spec: Any) -> tuple[int | None, str | None]:
    return spec.version.value if spec.HasField("version") else None, spec.version_label or None


def _array(name: str, tensor: Any, wanted: Input, limits: Limits) -> np.ndarray:
    shape = [dimension.size for dimension in tensor.tensor_shape.dim]
    form = f"{name} must be {wanted.dtype}, of the shape {'[batch]' if wanted.batched else '[]'}"
    is_right_shape = len(shape) == wanted.batched and min(shape, default=0) >= 0
    number, field = DTYPES[wanted.dtype]
    if tensor.dtype != number or not is_right_shape:
        raise Refusal(form)
    limits.require_few_texts(count := max(shape, default=1))  # first: one value can fill any shape
    if not tensor.tensor_content:
        # As in TensorFlow, the last value stands for all that are left out.
        values = list(getattr(tensor, field))
        values += (values[-1:] or [b"" if wanted.dtype == "string" else 0]) * (count - len(values))
    elif wanted.dtype != "string" and len(tensor.tensor_content) == 4 * count:
        values = np.frombuffer(tensor.tensor_content, wanted.dtype).tolist()
    else:
        raise Refusal(f"{form}, with as many values")
    if len(values) != count:
        raise Refusal(f"{form}, with as many values")
    return as_array(name, values if wanted.batched else values[0], wanted, limits)


def _tensor(array: np.ndarray) -> dict[str, Any]:
    """Values go in the typed fields, where TensorFlow Serving puts them and its clients look."""
    number, field = DTYPES["string" if array.dtype == object else array.dtype.name]
    shape = {"dim": [{"size": size} for size in array.shape]}
    return {"dtype": number, "tensor_shape": shape, field: array.ravel().tolist()}
