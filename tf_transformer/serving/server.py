"""Gathers the routes, opens the ports, loads the models meanwhile, and stops in good order."""

import asyncio
import errno
import ipaddress
import logging
import os
import socket
from collections.abc import Callable, Sequence
from typing import Any

import uvicorn
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from tf_transformer.errors import InputError
from tf_transformer.serving import libretranslate_api, page_api, rest_api
from tf_transformer.serving.connections import ACCEPTED_AT_ONCE, guarded_protocol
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


_BACKLOG = 2048
_GRPC_GRACE_SECONDS = 600


def listen(host: str, port: int, flag: str = "--port") -> socket.socket:
    """Binds a port."""
    if not 0 <= port <= 65535:
        raise InputError(f"the port must be 0 to 65535, not {port}")
    try:
        family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        listener = socket.create_server(address, family=family, backlog=_BACKLOG)
    except (socket.gaierror, UnicodeError):
        raise InputError(f"{host!r} is no address of this machine: check --host") from None
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise InputError(f"port {port} is already in use: choose another with {flag}") from None
        cause = os.strerror(error.errno or 0)
        raise InputError(f"cannot listen on {host}:{port} ({cause}): check both") from None
    # asyncio does this only for sockets that it made. Without it, each answer is 40 ms late.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def address_of(listener: socket.socket) -> str:
    """HOST:PORT, as in a URL."""
    host, port = listener.getsockname()[:2]
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def is_loopback(listener: socket.socket) -> bool:
    """Whether only this machine can connect."""
    return ipaddress.ip_address(listener.getsockname()[0]).is_loopback


class Server(uvicorn.Server):
    """`run([listener])` serves until SIGTERM or `should_exit`, and finishes what it accepted.

    Args:
        grpc_listener: Holds gRPC's port until the models are loaded.
        load: Calls `core.load`, in a thread.
        on_ready: Is called when all ports answer.
    """

    def __init__(
        self,
        core: Core,
        origins: Sequence[str],
        grpc_listener: socket.socket | None,
        load: Callable[[], None],
        on_ready: Callable[[], None],
    ) -> None:
        config = uvicorn.Config(
            create_app(core, origins),
            http=guarded_protocol(core.limits),
            loop="asyncio",
            ws="none",
            lifespan="off",
            log_config=None,
            log_level=logging.ERROR,  # it would warn of each malformed request
            access_log=False,
            server_header=False,
            backlog=ACCEPTED_AT_ONCE,
            timeout_keep_alive=core.limits.idle_seconds,
        )
        super().__init__(config)
        self._core, self._load, self._on_ready = core, load, on_ready
        self._grpc_listener = grpc_listener
        self._grpc: Any = None

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        self._core.batcher.start()
        await super().startup(sockets)
        for listener in sockets or ():
            listener.listen(_BACKLOG)  # asyncio has one figure for this and for accepts at once
        self._life = asyncio.create_task(self._load_and_watch())

    async def _load_and_watch(self) -> None:
        try:
            await asyncio.to_thread(self._load)
            if self._grpc_listener and not self.should_exit:
                await self._start_grpc(self._grpc_listener)
        except Exception:
            self.should_exit = True
            raise
        finally:
            self._core.ready.set()  # even after a failure, or requests would wait for ever
        if not self.should_exit:
            self._on_ready()
            await self._core.warm_up()
            await self._core.watch()

    async def _start_grpc(self, listener: socket.socket) -> None:
        from tf_transformer.serving.grpc_api import create_server

        address, self._grpc = address_of(listener), create_server(self._core)
        listener.close()
        self._grpc.add_insecure_port(address)
        await self._grpc.start()

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        stopping = [self._grpc.stop(_GRPC_GRACE_SECONDS)] if self._grpc else []
        await asyncio.gather(super().shutdown(sockets), *stopping)
        self._core.close()
        if not self._life.cancel():
            self._life.result()  # raises what stopped the loading
