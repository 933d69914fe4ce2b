"""The server's HTTP routes, as a Starlette application."""

import asyncio
import gc
import json
import logging
import re
import time
from collections.abc import AsyncIterator, Coroutine, Mapping
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path
from typing import Any

from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import FileResponse, Response
from starlette.routing import Route

from tf_transformer.serving import limits
from tf_transformer.serving.batching import Batcher
from tf_transformer.serving.limits import Refusal
from tf_transformer.serving.metrics import Metrics
from tf_transformer.serving.predict import predict
from tf_transformer.serving.servable import Servable
from tf_transformer.serving.served_model import ServedModel

_log = logging.getLogger(__name__)
_SECONDS_BETWEEN_LOOKS = 1.0
_MODEL = r"(?i)/v1/models/([^/:]+)(?:/versions/([0-9]{1,18}))?"
_PAGE = Path(__file__).with_name("page")
_PAGE_FILES = {"/": "index.html", **{f"/page/{file.name}": file.name for file in _PAGE.iterdir()}}
_PAGE_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'none'",
    "Cache-Control": "no-cache",
}


def create_app(models: Mapping[str, ServedModel]) -> Starlette:
    """The ASGI application that serves these models."""
    api = _Api(models)
    routes = [
        Route("/v1/{rest:path}", api.predict, methods=["POST"]),
        Route("/v1/{rest:path}", api.describe),
        Route("/health", api.health),
        Route("/metrics", api.prometheus),
        Route("/monitoring/prometheus/metrics", api.prometheus),
        Route("/page/models", api.listing),
        *(Route(path, partial(_page_file, name)) for path, name in _PAGE_FILES.items()),
    ]
    handlers: dict[Any, Any] = {Refusal: _refused, HTTPException: _no_route}
    return Starlette(routes=routes, exception_handlers=handlers, lifespan=api.lifespan)


class _Api:
    batcher: Batcher

    def __init__(self, models: Mapping[str, ServedModel]) -> None:
        self.models, self.metrics = models, Metrics(models)

    @asynccontextmanager
    async def lifespan(self, _: Starlette) -> AsyncIterator[None]:
        self.batcher = Batcher(self.metrics.batch_size.observe)
        self.metrics.waiting.set_function(lambda: self.batcher.waiting_rows)
        chores = [asyncio.create_task(chore) for chore in (self._warm_up(), self._watch())]
        yield
        for chore in chores:
            chore.cancel()
        self.batcher.close()

    async def _warm_up(self) -> None:
        """Warms up the other signatures in the background. The page needs `explain` first."""
        for signature in ("explain", "greedy", "beam", "sample", "pair"):
            for model in self.models.values():
                if signature in (servable := model.servable).signatures:
                    await asyncio.to_thread(servable.warm_up, signature)

    async def _watch(self) -> None:
        swapped = False
        while watched := [model for model in self.models.values() if model.source.watched]:
            await asyncio.sleep(_SECONDS_BETWEEN_LOOKS)
            if swapped:
                gc.collect()  # a graph has reference cycles, which keep the old one in memory
            swapped = any([await asyncio.to_thread(model.refresh) for model in watched])

    def _find(self, request: Request, ending: str) -> tuple[str, Servable, re.Match[str]]:
        found = re.fullmatch(_MODEL + ending, request.scope["path"])
        if found is None:
            raise Refusal(
                "Malformed request: use GET /v1/models/NAME[/versions/N][/metadata] "
                "or POST /v1/models/NAME[/versions/N]:predict"
            )
        name, version = found[1], found[2]
        if name not in self.models:
            served = ", ".join(self.models)
            raise Refusal(f"there is no model {name[:100]!r}: this server has {served}", 404)
        servable = self.models[name].servable
        if version is not None and int(version) != servable.version:
            raise Refusal(f"{name} serves version {servable.version}, not {version}", 404)
        return name, servable, found

    async def describe(self, request: Request) -> Response:
        name, servable, found = self._find(request, "(/metadata)?")
        version = str(servable.version)  # protobuf's JSON writes an int64 as a string
        if found[3]:
            spec = {"name": name, "signature_name": "", "version": version}
            metadata = {"signature_def": servable.signature_definitions()}
            return _json({"model_spec": spec, "metadata": metadata})
        fine = {"error_code": "OK", "error_message": ""}
        status = {"version": version, "state": "AVAILABLE", "status": fine}
        return _json({"model_version_status": [status]})

    async def predict(self, request: Request) -> Response:
        began, name = time.monotonic(), ""
        try:
            name, servable, _ = self._find(request, ":predict")
            answer = predict(await _body(request), servable, self.batcher)
            response = _json(await _while_connected(request, answer))
        except Refusal as refusal:
            response = await _refused(request, refusal)
        except ClientDisconnect:
            response = Response(status_code=499)  # nginx's code for this; only the metrics see it
        except Exception as error:
            # Only the error's type is logged, because its message may quote the user's text.
            _log.error("%s: a request failed with %s", name, type(error).__name__)
            response = _json({"error": f"the model failed with {type(error).__name__}"}, 500)
        self.metrics.requests.labels(name, response.status_code).inc()
        self.metrics.seconds.labels(name).observe(time.monotonic() - began)
        return response

    async def health(self, _: Request) -> Response:
        return _json({"status": "ok"})

    async def prometheus(self, _: Request) -> Response:
        return Response(generate_latest(self.metrics.registry), media_type=CONTENT_TYPE_LATEST)

    async def listing(self, _: Request) -> Response:
        """Lists the translators, which are the only models that the page can show."""
        manifests = {name: model.servable.manifest for name, model in self.models.items()}
        return _json(
            [
                {"name": name, "source": manifest.source, "target": manifest.target}
                for name, manifest in manifests.items()
                if manifest.translates
            ]
        )


async def _body(request: Request) -> bytes:
    too_large = Refusal(f"the body has more than {limits.MAX_BODY_BYTES:,} bytes", 413)
    if int(request.headers.get("content-length", 0)) > limits.MAX_BODY_BYTES:
        raise too_large
    body = bytearray()
    try:
        async with asyncio.timeout(limits.MAX_BODY_SECONDS):
            async for chunk in request.stream():
                body += chunk
                if len(body) > limits.MAX_BODY_BYTES:
                    raise too_large
    except TimeoutError:
        raise Refusal(f"the body took more than {limits.MAX_BODY_SECONDS} seconds", 408) from None
    return bytes(body)


async def _while_connected(request: Request, work: Coroutine[Any, Any, Any]) -> Any:
    """The result of `work`, which is cancelled if the client goes away."""
    # The body has been read, so the next message can only be the disconnection.
    answer, gone = asyncio.ensure_future(work), asyncio.ensure_future(request.receive())
    try:
        await asyncio.wait((answer, gone), return_when=asyncio.FIRST_COMPLETED)
        if not answer.done():
            raise ClientDisconnect
        return answer.result()
    finally:
        answer.cancel()
        gone.cancel()


def _json(content: Any, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    # An error may quote a lone surrogate, which this turns into JSON's own escape.
    body = json.dumps(content, ensure_ascii=False).encode(errors="backslashreplace") + b"\n"
    headers = {"X-Content-Type-Options": "nosniff", **(headers or {})}
    return Response(body, status, headers, "application/json")


async def _refused(_: Request, refusal: Refusal) -> Response:
    headers = {"Retry-After": "1"} if refusal.status == 503 else {}
    return _json({"error": str(refusal)}, refusal.status, headers)


async def _no_route(_: Request, error: HTTPException) -> Response:
    return _json({"error": error.detail}, error.status_code, error.headers)


async def _page_file(name: str, _: Request) -> Response:
    return FileResponse(_PAGE / name, headers=_PAGE_HEADERS)
