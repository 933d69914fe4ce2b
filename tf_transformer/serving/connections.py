"""Bounds how many HTTP connections are open, and how long each may keep the server waiting."""

import asyncio
import logging
import resource
from http import HTTPStatus
from typing import Any

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from tf_transformer.serving.limits import MAX_HEADER_BYTES, Limits

ACCEPTED_AT_ONCE = 16  # before any is counted, so that a burst cannot use up the open files
_OTHER_FILES = 200
_log = logging.getLogger(__name__)


def affordable_connections(wanted: int, ports: int) -> int:
    """Raises the limit on open files as far as needed. Returns how many it allows on each port."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    needed = wanted * ports + _OTHER_FILES
    files = needed if hard == resource.RLIM_INFINITY else min(needed, hard)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, files), hard))
    allowed = max(1, (files - _OTHER_FILES) // ports)
    if allowed < wanted:
        _log.info("the limit of %d open files allows %d connections on each port", hard, allowed)
    return allowed


def guarded_protocol(limits: Limits) -> type[asyncio.Protocol]:
    """uvicorn's protocol, which alone would wait for ever for a request, with a cap and clocks."""
    # The connections on which it is the client's turn, longest first, each with its deadline.
    stalled: dict[Any, asyncio.TimerHandle] = {}

    class Guarded(HttpToolsProtocol):
        _header_bytes: int | None = None  # while the headers are arriving

        def connection_made(self, transport: Any) -> None:
            super().connection_made(transport)
            if len(self.connections) > limits.max_connections:
                if not stalled:
                    self._refuse(503, f"{limits.max_connections:,} requests are open: try again")
                    return
                next(iter(stalled)).drop()
            self._allow(limits.send_seconds)

        def data_received(self, data: bytes) -> None:
            if self._header_bytes is not None:
                self._header_bytes += len(data)
            if (self._header_bytes or 0) > MAX_HEADER_BYTES:
                self._refuse(431, f"the headers have more than {MAX_HEADER_BYTES:,} bytes")
            else:
                super().data_received(data)

        def on_message_begin(self) -> None:
            super().on_message_begin()
            self._header_bytes = 0

        def on_headers_complete(self) -> None:
            self._header_bytes = None
            super().on_headers_complete()
            self._allow(limits.send_seconds + 1)  # the route answers 408 first

        def on_message_complete(self) -> None:
            super().on_message_complete()
            self._take_turn()

        def on_response_complete(self) -> None:
            if not self.pipeline:
                self._allow(limits.idle_seconds)
            super().on_response_complete()

        def pause_writing(self) -> None:
            super().pause_writing()
            self._allow(limits.idle_seconds)  # the client is not reading

        def resume_writing(self) -> None:
            super().resume_writing()
            self._take_turn()

        def connection_lost(self, exc: Exception | None) -> None:
            self._allow(None)
            super().connection_lost(exc)

        def drop(self) -> None:
            self._allow(None)
            self.connections.discard(self)
            self.transport.abort()

        def _take_turn(self) -> None:
            """No clock runs while the server works on a whole request."""
            if not self.cycle.response_complete and not self.flow.write_paused:
                self._allow(None)

        def _allow(self, seconds: float | None) -> None:
            if self in stalled:
                stalled.pop(self).cancel()
            if seconds is not None and self in self.connections:
                stalled[self] = self.loop.call_later(seconds, self.drop)

        def _refuse(self, status: int, message: str) -> None:
            body = f'{{"error": "{message}"}}\n'
            head = (
                f"HTTP/1.1 {status} {HTTPStatus(status).phrase}\r\nconnection: close\r\n"
                f"content-type: application/json\r\ncontent-length: {len(body)}\r\n\r\n"
            )
            self.transport.write((head + body).encode())
            self.transport.close()

    return Guarded
