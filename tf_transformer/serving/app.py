"""All the HTTP routes, as a Starlette application."""

from collections.abc import Sequence
from typing import Any

from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from tf_transformer.serving import libretranslate_api, page_api, rest_api
from tf_transformer.serving.core import Core
from tf_transformer.serving.web import Call, json_response, route


def create_app(core: Core, origins: Sequence[str] = ()) -> Starlette:
    """`origins` are those whose pages may call it."""

    async def live(_: Request) -> Response:
        return json_response({"status": "ok"})

    async def ready(request: Request) -> Response:
        return (
            await live(request)
            if core.ready.is_set() and core.models
            else json_response({"status": "loading"}, 503)
        )

    routes = [
        *rest_api.routes(core),
        *libretranslate_api.routes(core),
        *page_api.routes(core),
        Route("/health/live", live),
        *(Route(path, ready) for path in ("/health", "/health/ready")),
        *(
            route(core, "GET", path, metrics)
            for path in ("/metrics", "/monitoring/prometheus/metrics")
        ),
    ]
    cors = Middleware(CORSMiddleware, origins, allow_methods=["GET", "POST"], allow_headers=["*"])
    handlers: dict[Any, Any] = {HTTPException: _no_route}
    return Starlette(
        routes=routes, middleware=[cors] if origins else [], exception_handlers=handlers
    )


async def metrics(call: Call) -> Response:
    return Response(generate_latest(call.core.metrics.registry), media_type=CONTENT_TYPE_LATEST)


async def _no_route(_: Request, error: HTTPException) -> Response:
    return json_response({"error": error.detail}, error.status_code, error.headers)
