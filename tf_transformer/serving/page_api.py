"""The page's files, and the routes that only it calls."""

from functools import partial
from pathlib import Path
from typing import Any

from starlette.requests import Request
from starlette.responses import FileResponse, Response
from starlette.routing import Route as WebRoute

from tf_transformer.documents.files import SUFFIXES
from tf_transformer.serving.core import Core
from tf_transformer.serving.inputs import utf8
from tf_transformer.serving.routing import Route, named
from tf_transformer.serving.translation import Translation
from tf_transformer.serving.web import Call, json_object, route
from tf_transformer.text.pipeline import checks

_FOLDER = Path(__file__).with_name("page")
_FILES = {"/": "index.html", **{f"/page/{file.name}": file.name for file in _FOLDER.iterdir()}}
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'none'",
    "Cache-Control": "no-cache",
}
_PROBLEMS = {checks.TRUNCATED: "cut", checks.LOOPS: "loops", checks.SHORT: "short", None: None}


def routes(core: Core) -> list[WebRoute]:
    return [
        route(core, "GET", "/page/models", page_models),
        route(core, "POST", "/page/translate", page_translate),
        route(core, "POST", "/page/explain", page_explain),
        *(WebRoute(path, partial(_file, name)) for path, name in _FILES.items()),
    ]


async def page_models(call: Call) -> dict[str, Any]:
    directions = await call.core.directions()
    models = [{"name": hop.name, "source": hop.source, "target": hop.target} for hop in directions]
    return {"models": models, "suffixes": SUFFIXES}


async def page_translate(call: Call) -> dict[str, Any]:
    """A text's translation, and each sentence's part of it."""
    text, way, job = await _parse(call)
    (result,) = await job.run(lambda: job.results([text], way.hops[0]))
    sentences = [
        {"source": old, "translation": "".join(map(str, new)), "problem": _PROBLEMS[problem]}
        for old, new, problem in result.sentences
    ]
    return {"translation": result.text, "sentences": sentences}


async def page_explain(call: Call) -> dict[str, Any]:
    """A sentence's alternatives, and the attention for what the model read, if it can give that."""
    text, way, job = await _parse(call)
    (alternatives,) = await job.run(lambda: job.ranked([text], way.hops[0], 4))
    tried = {read: outputs for read, outputs in job.explained.items() if outputs}
    if not tried:
        return {}
    # The pipeline may try several forms of a sentence. The score tells which it went by.
    read = min(tried, key=lambda read: abs(tried[read]["scores"][0] - alternatives[0][1]))
    outputs = tried[read]
    return {
        "alternatives": alternatives,
        "read": read.removeprefix(way.hops[0].task).strip(),
        "source": [piece.decode(errors="replace") for piece in outputs["source"]],
        "target": [piece.decode(errors="replace") for piece in outputs["target"]],
        "attention": outputs["attention"].astype(float).round(5).tolist(),
    }


async def _parse(call: Call) -> tuple[str, Route, Translation]:
    fields = json_object(call.body)
    hop = named(await call.core.directions(), fields.get("model"))
    call.record.model = hop.servable.name
    text, job = utf8("text", fields.get("text")).decode(), Translation(call.core)
    way = Route([hop], hop.source, hop.target)
    await call.core.in_thread(job.require_affordable, [text], way)
    return text, way, job


async def _file(name: str, _: Request) -> Response:
    return FileResponse(_FOLDER / name, headers=_HEADERS)
