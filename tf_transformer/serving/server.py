"""Opens the listening socket, and configures uvicorn."""

import errno
import os
import socket
from typing import Any

import uvicorn

from tf_transformer.errors import InputError


def listen(host: str, port: int) -> socket.socket:
    """Binds the port. Clients that connect before the models are loaded wait in its backlog."""
    if not 0 <= port <= 65535:
        raise InputError(f"the port must be 0 to 65535, not {port}")
    try:
        family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        listener = socket.create_server(address, family=family, backlog=2048)
    except (socket.gaierror, UnicodeError):
        raise InputError(f"{host!r} is no address of this machine: check --host") from None
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise InputError(f"port {port} is already in use: choose another with --port") from None
        cause = os.strerror(error.errno or 0)
        raise InputError(f"cannot listen on {host}:{port} ({cause}): check both") from None
    # asyncio does this only for sockets that it made. Without it, each answer is 40 ms late.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def url_of(listener: socket.socket) -> str:
    """The server's URL."""
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def create_server(app: Any) -> uvicorn.Server:
    """A uvicorn server, whose `run([listener])` answers accepted requests on SIGTERM and ends."""
    config = uvicorn.Config(
        app,
        ws="none",
        lifespan="on",
        log_config=None,
        access_log=False,
        server_header=False,
        timeout_keep_alive=75,  # longer than proxies keep an idle connection
    )
    return uvicorn.Server(config)
