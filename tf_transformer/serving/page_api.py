"""The page's files, and the routes that only it calls."""

from functools import partial
from pathlib import Path
from typing import Any

from starlette.requests import Request
from starlette.responses import FileResponse, Response
from starlette.routing import Route as WebRoute

from tf_transformer.data.languages import primary
from tf_transformer.documents.files import SUFFIXES
from tf_transformer.export.manifest import MAX_EXPLAINED_TOKENS
from tf_transformer.serving.core import Core
from tf_transformer.serving.inputs import utf8
from tf_transformer.serving.languages import detect
from tf_transformer.serving.routing import Route, languages_of, named
from tf_transformer.serving.translation import TranslationRequest
from tf_transformer.serving.web import Call, json_object, route
from tf_transformer.translation.segments import LOOPS, SHORT, TRUNCATED, UNCHANGED

_FOLDER = Path(__file__).with_name("page")
_FILES = {"/": "index.html", **{f"/page/{file.name}": file.name for file in _FOLDER.iterdir()}}
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'none'",
    "Cache-Control": "no-cache",
}
_FEWEST_BYTES, _SURE = 10, 0.8
_PROBLEMS = {TRUNCATED: "cut", LOOPS: "loops", SHORT: "short", UNCHANGED: "unchanged", None: None}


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
    ((result,),) = await job.run(lambda: job.ranked([text], way.hops[0], 1))
    served = languages_of(await call.core.directions())
    detected = await call.core.in_thread(_other_language, text, way.source, served)
    sentences = [
        {"source": old, "translation": new, "problem": _PROBLEMS[problem]}
        for old, new, _, problem in result.sentences
    ]
    return {"translation": result.text, "sentences": sentences, "detected": detected}


def _other_language(text: str, source: str | None, served: list[str]) -> str | None:
    """The text's language, if that is very likely not the model's source."""
    if source is None or len(text.encode()) < _FEWEST_BYTES:
        return None
    code, probability = detect(text, dict.fromkeys(served, 1) | {source: 3})
    return code if probability > _SURE and primary(code) != primary(source) else None


async def page_explain(call: Call) -> dict[str, Any]:
    """A sentence's alternatives, and its attention, if the model can give that."""
    text, way, job = await _parse(call)
    servable, text = way.hops[0].servable, way.hops[0].with_task(text)
    if not servable.translator.engine.has_attention or servable.count(text) >= MAX_EXPLAINED_TOKENS:
        return {}
    alternatives, alignment = await job.run(lambda: job.explain(text, servable))
    return {
        "alternatives": [(each.text, each.score) for each in alternatives],
        "source": alignment.source,
        "target": alignment.target,
        "attention": alignment.weights.astype(float).round(5).tolist(),
    }


async def _parse(call: Call) -> tuple[str, Route, TranslationRequest]:
    fields = json_object(call.body)
    hop = named(await call.core.directions(), fields.get("model"))
    call.record.model = hop.servable.name
    text, job = utf8("text", fields.get("text")).decode(), TranslationRequest(call.core)
    way = Route([hop], hop.source, hop.target)
    await call.core.in_thread(job.require_affordable, [text], way)
    return text, way, job


async def _file(name: str, _: Request) -> Response:
    return FileResponse(_FOLDER / name, headers=_HEADERS)
