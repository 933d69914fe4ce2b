"""What the HTTP protocols share: reading a body and its fields within the limits, and errors."""

import asyncio
import gzip
import io
import json
import re
import zlib
from collections.abc import AsyncGenerator, Callable, Coroutine, Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import parse_qs

from starlette.datastructures import UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route

from tf_transformer.serving.core import CLIENT_LEFT, Core, Record
from tf_transformer.serving.limits import MAX_JSON_DEPTH, Limits, Refusal

_ERROR_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "1"}}


@dataclass
class Call:
    """One HTTP request, with its whole body."""

    core: Core
    request: Request
    body: bytes
    record: Record


Handler = Callable[[Call], Coroutine[Any, Any, Any]]  # gives a `Response`, or what to send as JSON


def route(core: Core, method: str, path: str, handler: Handler, needs_key: bool = True) -> Route:
    """A route that checks the key, reads the body, stops if the client leaves, and is recorded."""

    async def endpoint(request: Request) -> Response:
        # A proxy's header may have replaced the address.
        host = re.fullmatch(r"[\da-f.:]{1,45}", request.client.host if request.client else "")
        record = Record(host[0] if host else "-", handler.__name__)
        try:
            with core.recording(record, is_counted=method == "POST"):
                if needs_key and not core.keys.accept(request.headers.get("authorization", "")):
                    raise Refusal("give an API key, in the header Authorization: Bearer KEY", 401)
                call = Call(core, request, await _body(request, core.limits), record)
                answer = await _while_connected(request, handler(call))
                return answer if isinstance(answer, Response) else json_response(answer)
        except Refusal as refusal:
            headers = _ERROR_HEADERS.get(refusal.status)
            return json_response({"error": str(refusal)}, refusal.status, headers)

    return Route(path, endpoint, methods=[method])


def json_response(
    content: Any, status: int = 200, headers: Mapping[str, str] | None = None
) -> Response:
    """`content` as UTF-8 JSON."""
    # An error may quote a lone surrogate, which this turns into JSON's own escape.
    body = json.dumps(content, ensure_ascii=False).encode(errors="backslashreplace") + b"\n"
    headers = {"X-Content-Type-Options": "nosniff", **(headers or {})}
    return Response(body, status, headers, "application/json")


def json_object(body: bytes) -> dict[str, Any]:
    """A request's JSON."""
    too_deep = Refusal(f"the JSON is nested more than {MAX_JSON_DEPTH} deep")
    try:
        request = json.loads(body.decode())
    except UnicodeDecodeError as error:
        raise Refusal(f"the body is not UTF-8, at byte {error.start}") from None
    except json.JSONDecodeError as error:
        raise Refusal(f"JSON Parse error: {error.msg} at offset {error.pos}") from None
    except ValueError:
        raise Refusal("JSON Parse error: a number has too many digits") from None
    except RecursionError:
        raise too_deep from None
    level = [request]
    for _ in range(MAX_JSON_DEPTH):
        level = [child for value in level for child in _children(value)]
    if any(isinstance(value, list | dict) for value in level):
        raise too_deep
    if not isinstance(request, dict):
        raise Refusal("the body must be a JSON object")
    return request


def _children(value: Any) -> Any:
    if isinstance(value, dict):
        return value.values()
    return value if isinstance(value, list) else ()


async def _body(request: Request, limits: Limits) -> bytes:
    most = limits.max_body_bytes
    too_large = Refusal(f"the body has more than {most:,} bytes", 413)
    if int(request.headers.get("content-length", 0)) > most:
        raise too_large
    body = bytearray()
    try:
        async with asyncio.timeout(limits.send_seconds):
            async for chunk in request.stream():
                body += chunk
                if len(body) > most:
                    raise too_large
    except TimeoutError:
        raise Refusal(f"the body took more than {limits.send_seconds} seconds", 408) from None
    except ClientDisconnect:
        raise Refusal("the client left", CLIENT_LEFT) from None
    encoding = request.headers.get("content-encoding", "identity").lower()
    if encoding == "identity":
        return bytes(body)
    if encoding != "gzip":
        raise Refusal("the only Content-Encoding that this server reads is gzip", 415)
    try:
        inflated = gzip.GzipFile(fileobj=io.BytesIO(body)).read(most + 1)
    except (OSError, EOFError, zlib.error):
        raise Refusal("the body is not whole, valid gzip") from None
    if len(inflated) > most:
        raise too_large
    return inflated


async def _while_connected(request: Request, work: Coroutine[Any, Any, Any]) -> Any:
    """The result of `work`, which is cancelled if the client goes away."""
    # The body has been read, so the next message can only be the disconnection.
    answer, gone = asyncio.ensure_future(work), asyncio.ensure_future(request.receive())
    try:
        await asyncio.wait((answer, gone), return_when=asyncio.FIRST_COMPLETED)
        if not answer.done():
            raise Refusal("the client left", CLIENT_LEFT)
        return answer.result()
    finally:
        answer.cancel()
        gone.cancel()


_MOST_FIELDS = 10_000  # they are read in the event loop


def missing(name: str) -> Refusal:
    """The error for a field that is absent or empty."""
    return Refusal(f"Invalid request: missing {name} parameter")


async def fields_of(call: Call) -> dict[str, Any]:
    """Those of the query and of the body. A file is (name, bytes)."""
    headers, body = call.request.headers, call.body
    fields = _form(call.request.scope["query_string"])
    kind = headers.get("content-type", "").lower()
    if kind.startswith("multipart/form-data"):
        fields |= await _parts(call)
    elif "json" in kind or body.lstrip().startswith(b"{"):  # `curl -d` calls anything a form
        fields |= json_object(body) if body else {}
    else:
        fields |= _form(body)
    return fields


def _form(data: bytes) -> dict[str, Any]:
    try:
        fields = parse_qs(
            data.decode(), keep_blank_values=True, errors="strict", max_num_fields=_MOST_FIELDS
        )
    except ValueError:
        raise Refusal("Invalid request: the form is not UTF-8, or has too many fields") from None
    return {name: values if len(values) > 1 else values[0] for name, values in fields.items()}


async def _parts(call: Call) -> dict[str, Any]:
    async def stream() -> AsyncGenerator[bytes, None]:
        yield call.body

    parser = MultiPartParser(
        call.request.headers, stream(), max_files=1, max_part_size=len(call.body)
    )
    try:
        form = await parser.parse()
    except (MultiPartException, ValueError):
        raise Refusal("Invalid request: the form is damaged, or has more than one file") from None
    fields: dict[str, Any] = {}
    for name in form:
        first, *others = values = form.getlist(name)
        if isinstance(first, UploadFile):
            fields[name] = first.filename or "", await first.read()
        else:
            fields[name] = values if others else first
    await form.close()
    return fields
