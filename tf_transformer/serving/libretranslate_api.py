"""LibreTranslate's API, written from its public description."""

from __future__ import annotations

import asyncio
import secrets
from pathlib import PurePosixPath
from typing import Any
from urllib.parse import quote

from starlette.responses import Response
from starlette.routing import Route as WebRoute

from tf_transformer import __version__
from tf_transformer.documents.files import SUFFIXES
from tf_transformer.errors import printable
from tf_transformer.serving import languages as language
from tf_transformer.serving.core import Core
from tf_transformer.serving.inputs import utf8
from tf_transformer.serving.limits import Refusal
from tf_transformer.serving.routing import Choice, Route, find_route, languages_of
from tf_transformer.serving.translation import TranslationRequest, prose_of_file, prose_of_html
from tf_transformer.serving.web import Call, fields_of, missing, route

MAX_ALTERNATIVES = 3
FILE_SECONDS, MAX_FILES = 600, 100
_FIELDS = {
    "/translate": "q source target format alternatives",
    "/translate_file": "file source target",
    "/detect": "q",
}


def routes(core: Core) -> list[WebRoute]:
    """Its clients send their key as a field, and none for the list or a download."""
    files = _Files()
    handlers = [
        ("GET", "/languages", languages),
        ("GET", "/frontend/settings", settings),
        ("GET", "/spec", spec),
        ("POST", "/detect", detect),
        ("POST", "/translate", translate),
        ("POST", "/translate_file", files.translate_file),
        ("GET", "/download_file/{token}/{name}", files.download_file),
    ]
    return [route(core, *handler, needs_key=False) for handler in handlers]


async def languages(call: Call) -> list[dict[str, Any]]:
    directions = await call.core.directions()
    codes = {code: code for code in languages_of(directions)}
    if language.SIMPLIFIED in codes:
        codes["zh"] = language.SIMPLIFIED  # Mastodon knows Chinese by no other code
    return [
        {
            "code": code,
            "name": language.name_of(code),
            "targets": [to for to in sorted(codes) if find_route(directions, source, codes[to])],
        }
        for code, source in sorted(codes.items())
    ]


async def settings(call: Call) -> dict[str, Any]:
    """What a client may offer its user."""
    directions = [each for each in await call.core.directions() if each.source and each.target]
    first = (directions[0].source, directions[0].target) if directions else ()
    needs_key = not call.core.keys.accept("")
    return {
        "apiKeys": needs_key,
        "keyRequired": needs_key,
        "charLimit": -1,  # the limit is in tokens
        "frontendTimeout": 200,
        "suggestions": False,
        "filesTranslation": True,
        "supportedFilesFormat": SUFFIXES,
        "language": {
            side: {"code": code, "name": language.name_of(str(code))}
            for side, code in zip(("source", "target"), first, strict=False)
        },
    }


async def spec(call: Call) -> dict[str, Any]:
    """The API in Swagger's form. Dialect takes a server only if it has this title."""
    answers = {"200": {"description": "The answer"}, "400": {"description": "A bad request"}}
    paths: dict[str, Any] = {
        path: {"get": {"responses": answers}} for path in ("/languages", "/frontend/settings")
    }
    for path, names in _FIELDS.items():
        fields = [
            {"name": name, "in": "formData", "type": "file" if name == "file" else "string"}
            for name in [*names.split(), "api_key"]
        ]
        operation = {"consumes": ["multipart/form-data"], "parameters": fields}
        paths[path] = {"post": operation | {"responses": answers}}
    description = "LibreTranslate's API, as tf-transformer serves it"
    info = {"title": "LibreTranslate", "description": description, "version": __version__}
    return {"swagger": "2.0", "info": info, "paths": paths}


async def detect(call: Call) -> list[dict[str, Any]]:
    text = "\n".join(_texts(call, await _fields(call)))
    served = dict.fromkeys(languages_of(await call.core.directions()), 1)
    return [_detection(*await call.core.in_thread(language.detect, text, served))]


async def translate(call: Call) -> dict[str, Any]:
    fields = await _fields(call)
    texts, job = _texts(call, fields), TranslationRequest(call.core)
    if (kind := fields.get("format") or "text") not in ("text", "html"):
        raise Refusal(f"{str(kind)[:100]} format is not supported")
    if not (count := str(fields.get("alternatives") or 0)).isascii() or not count.isdecimal():
        raise Refusal("Invalid request: alternatives parameter is not a number")
    alternatives = min(int(count[:9]), MAX_ALTERNATIVES)
    choice = Choice(call.record, fields, await call.core.directions())

    def work() -> list[list[str]]:
        prose = list(map(prose_of_html, texts)) if kind == "html" else texts
        by_route = choice.group(prose, job.warnings)
        for way, _ in by_route:  # alternatives need a second search, with a wider beam
            job.require_affordable(prose, way, searches=4 if alternatives else 1)
        found = [[text] for text in texts]
        for way, indices in by_route:
            own = [texts[index] for index in indices]
            if kind == "html":
                done = [[text] for text in job.html(own, way)]
            else:
                done = job.texts(own, way, 1 + alternatives)
            for index, each in zip(indices, done, strict=True):
                found[index] = each
        return found

    found = await job.run(work)
    columns: dict[str, list[Any]] = {
        "translatedText": [best for best, *_ in found],
        "alternatives": [others for _, *others in found] if alternatives else [],
        "detectedLanguage": [_detection(*each) for each in choice.detected],
    }
    is_list = isinstance(fields["q"], list)
    answer = {name: each if is_list else each[0] for name, each in columns.items() if each}
    return answer | ({"warnings": job.warnings} if job.warnings else {})


class _Files:
    """Translated files, which stay in memory until they are old. Their address is their key."""

    def __init__(self) -> None:
        self._files: dict[str, tuple[str, bytes]] = {}

    async def translate_file(self, call: Call) -> dict[str, Any]:
        fields, job = await _fields(call), TranslationRequest(call.core)
        if not isinstance(fields.get("file"), tuple):
            raise missing("file")
        name, data = fields["file"]
        path = PurePosixPath(printable(name).replace("\\", "/"))
        if path.suffix.lower() not in SUFFIXES:
            raise Refusal(f"Invalid request: file format not supported: use {', '.join(SUFFIXES)}")
        choice = Choice(call.record, fields, await call.core.directions())

        def work() -> tuple[Route, bytes]:
            prose = [prose_of_file(path.name, data, choice.source)]
            ((way, _),) = choice.group(prose, job.warnings)
            job.require_affordable(prose, way)
            return way, job.file(path.name, data, way)

        way, translation = await job.run(work)
        token = secrets.token_urlsafe()
        name = quote(f"{path.stem[:100]}.{way.target or 'out'}{path.suffix}", safe="")
        self._files[token] = name, translation
        asyncio.get_running_loop().call_later(FILE_SECONDS, self._files.pop, token, None)
        if len(self._files) > MAX_FILES:
            del self._files[next(iter(self._files))]
        answer: Any = {"translatedFileUrl": f"{call.request.base_url}download_file/{token}/{name}"}
        return answer | ({"warnings": job.warnings} if job.warnings else {})

    async def download_file(self, call: Call) -> Response:
        if (found := self._files.get(call.request.path_params["token"])) is None:
            raise Refusal("this file is no longer kept: translate it again", 404)
        # Never as a page: an uploaded script must not run under this server's name.
        headers = {
            "Content-Disposition": f"attachment; filename*=UTF-8''{found[0]}",
            "X-Content-Type-Options": "nosniff",
        }
        return Response(found[1], headers=headers, media_type="application/octet-stream")


async def _fields(call: Call) -> dict[str, Any]:
    fields = await fields_of(call)
    if not call.core.keys.accept(
        call.request.headers.get("authorization", ""), fields.get("api_key")
    ):
        raise Refusal("Invalid API key", 403)
    return fields


def _texts(call: Call, fields: dict[str, Any]) -> list[str]:
    if not fields.get("q"):
        raise missing("q")
    texts = fields["q"] if isinstance(fields["q"], list) else [fields["q"]]
    call.core.limits.require_few_texts(len(texts))
    return [utf8("q", text).decode() for text in texts]


def _detection(code: str, probability: float) -> dict[str, Any]:
    return {"confidence": float(round(100 * probability)), "language": code}
