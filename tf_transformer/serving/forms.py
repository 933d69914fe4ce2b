"""A request's fields, whether they come in the query, as JSON or as a form."""

from collections.abc import AsyncGenerator
from typing import Any
from urllib.parse import parse_qs

from starlette.datastructures import UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser

from tf_transformer.serving.limits import Refusal
from tf_transformer.serving.web import Call, json_object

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
