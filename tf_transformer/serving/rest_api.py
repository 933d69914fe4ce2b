"""TensorFlow Serving's REST API, whose JSON becomes arrays, and a list of the models."""

from __future__ import annotations

import base64
import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from starlette.routing import Route

from tf_transformer.serving import predict as prediction
from tf_transformer.serving.core import Core
from tf_transformer.serving.inputs import Arrays, Input, Signatures, as_array, chosen_signature
from tf_transformer.serving.limits import Limits, Refusal
from tf_transformer.serving.web import Call, json_object, route

if TYPE_CHECKING:
    from tf_transformer.serving.served_model import ServedModel


_MODEL = r"(?i)/v1/models/([^/:]+)(?:/versions/([0-9]{1,18})|/labels/([^/:]+))?"


def routes(core: Core) -> list[Route]:
    return [
        route(core, "GET", "/v1/models", models),
        route(core, "POST", "/v1/{rest:path}", predict),
        route(core, "GET", "/v1/{rest:path}", describe),
    ]


async def predict(call: Call) -> dict[str, Any]:
    model, version, label = await _find(call, ":predict")
    servable, request = model.choose(version, label), json_object(call.body)
    signature, inputs = parse_request(request, servable.signatures, call.core.limits)
    outputs = await prediction.predict(call.core, servable, signature, inputs)
    return format_response(outputs, by_row="instances" in request)


async def describe(call: Call) -> dict[str, Any]:
    model, version, label = await _find(call, "(?:/metadata)?")
    if not re.fullmatch(_MODEL + "/metadata", call.request.scope["path"]):
        return model.status(version, label)
    servable = model.choose(version, label)
    spec = {"name": model.name, "signature_name": "", "version": str(servable.version)}
    return {"model_spec": spec, "metadata": {"signature_def": servable.signature_definitions()}}


async def models(call: Call) -> dict[str, Any]:
    def entry(model: ServedModel) -> dict[str, Any]:
        manifest = model.servable.manifest
        sides = {"source": manifest.source, "target": manifest.target}
        return {
            "name": model.name,
            "task": manifest.task,
            **(sides | {"prefixes": manifest.prefixes} if manifest.translates else {}),
            "versions": list(model.servables),
            "labels": {label: each.version for label, each in model.labelled.items()},
            "signatures": sorted(model.servable.signatures),
        }

    await call.core.loaded()
    return {"models": [entry(model) for model in call.core.models.values()]}


async def _find(call: Call, ending: str) -> tuple[ServedModel, int | None, str | None]:
    found = re.fullmatch(_MODEL + ending, call.request.scope["path"])
    if found is None:
        raise Refusal(
            "Malformed request: use GET /v1/models/NAME[/versions/N|/labels/L][/metadata] "
            "or POST /v1/models/NAME[/versions/N|/labels/L]:predict"
        )
    model = await call.core.find(found[1], call.record)
    return model, int(found[2]) if found[2] else None, found[3]


def parse_request(
    request: dict[str, Any], signatures: Signatures, limits: Limits
) -> tuple[str, Arrays]:
    """The signature that a request names, and its inputs."""
    signature = chosen_signature(request.get("signature_name", ""), signatures)
    if ("instances" in request) == ("inputs" in request):
        raise Refusal("give exactly one of the keys 'instances' and 'inputs'")
    wanted = signatures[signature]
    if "instances" in request:
        columns = _columns_of_instances(request["instances"], wanted)
    else:
        columns = _columns_of_inputs(request["inputs"], wanted)
    return signature, {
        name: as_array(name, _decoded(name, columns[name]), wanted[name], limits) for name in wanted
    }


def format_response(outputs: Arrays, by_row: bool) -> dict[str, Any]:
    """The response's JSON. If a signature has only one output, its name is left out."""
    columns = {name: _plain(array) for name, array in outputs.items()}
    if len(columns) == 1:
        return {"predictions" if by_row else "outputs": next(iter(columns.values()))}
    if not by_row:
        return {"outputs": columns}
    rows = zip(*columns.values(), strict=True)
    return {"predictions": [dict(zip(columns, row, strict=True)) for row in rows]}


def _columns_of_instances(instances: Any, wanted: Mapping[str, Input]) -> dict[str, Any]:
    if not isinstance(instances, list) or not instances:
        raise Refusal("'instances' must be a list with at least one value")
    if scalars := [name for name in sorted(wanted) if not wanted[name].batched]:
        raise Refusal(
            f"this signature takes one {' and one '.join(scalars)}: use 'inputs', not 'instances'"
        )
    if len(wanted) == 1 and not any(map(_is_named, instances)):
        return dict.fromkeys(wanted, instances)
    for index, instance in enumerate(instances):
        if not _is_named(instance) or instance.keys() != wanted.keys():
            raise Refusal(
                f"instance {index} must be an object with just the keys {', '.join(wanted)}, "
                "or else all instances must be plain values"
            )
    return {name: [instance[name] for instance in instances] for name in wanted}


def _columns_of_inputs(inputs: Any, wanted: Mapping[str, Input]) -> dict[str, Any]:
    if not _is_named(inputs):
        if len(wanted) > 1:
            raise Refusal(f"'inputs' must be an object with the keys {', '.join(sorted(wanted))}")
        return dict.fromkeys(wanted, inputs)
    if missing := sorted(wanted.keys() - inputs.keys()):
        raise Refusal(f"Missing named input: {', '.join(missing)} in 'inputs' object")
    return inputs


def _is_base64(value: Any) -> bool:
    return isinstance(value, dict) and value.keys() == {"b64"} and isinstance(value["b64"], str)


def _is_named(value: Any) -> bool:
    return isinstance(value, dict) and not _is_base64(value)


def _decoded(field: str, value: Any) -> Any:
    """A value or a list of them, with bytes in place of `{"b64": …}`."""
    if isinstance(value, list):
        return [_decoded(f"{field}[{row}]", item) for row, item in enumerate(value)]
    if not _is_base64(value):
        return value
    digits = "".join(value["b64"].split()).rstrip("=")
    try:
        return base64.b64decode(digits + "=" * (-len(digits) % 4), validate=True)
    except ValueError:
        raise Refusal(f"{field} is not valid base64") from None


def _plain(array: np.ndarray) -> Any:
    if array.dtype == object:
        return np.frompyfunc(lambda text: text.decode(errors="replace"), 1, 1)(array).tolist()
    if array.dtype == np.float32:  # the shortest digits that give the same float32
        return array.astype(str).astype(float).tolist()
    return array.tolist()
