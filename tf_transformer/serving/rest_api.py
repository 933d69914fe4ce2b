"""TensorFlow Serving's REST API, and a list of the models."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Any

from starlette.routing import Route

from tf_transformer.serving import predict as prediction
from tf_transformer.serving.core import Core
from tf_transformer.serving.limits import Refusal
from tf_transformer.serving.rest_json import format_response, parse_request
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
