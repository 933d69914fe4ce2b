"""Checks a request's values against a signature's inputs, for REST and gRPC alike."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from tf_transformer.serving.limits import Limits, Refusal

DEFAULT_SIGNATURE = "serving_default"
Arrays = dict[str, np.ndarray]
_FLOAT32_MAX = float(np.finfo("float32").max)


class Input(NamedTuple):
    """One input of a signature."""

    dtype: str  # "string", "int32" or "float32"
    batched: bool  # a list with a value for each row, and otherwise one value


Signatures = Mapping[str, Mapping[str, Input]]


def chosen_signature(name: Any, signatures: Signatures) -> str:
    """The signature of this name, or the default one for an empty name."""
    if not isinstance(name, str):
        raise Refusal("'signature_name' must be a string")
    if (name := name or DEFAULT_SIGNATURE) not in signatures:
        raise Refusal(
            f'Serving signature name: "{name[:100]}" not found in signature def: '
            f"choose {', '.join(sorted(signatures))}"
        )
    return name


def as_array(name: str, value: Any, wanted: Input, limits: Limits) -> np.ndarray:
    """A plain value, or a list of them, as the input wants it."""
    # NumPy's own string types would drop a NUL at the end.
    dtype = "object" if wanted.dtype == "string" else wanted.dtype
    convert = _CONVERTERS[wanted.dtype]
    if not wanted.batched:
        return np.array(convert(name, value), dtype)
    if not isinstance(value, list):
        raise Refusal(f"{name} must be a list, with a value for each text")
    limits.require_few_texts(len(value))
    return np.array([convert(f"{name}[{row}]", item) for row, item in enumerate(value)], dtype)


def utf8(field: str, value: Any) -> bytes:
    """A string, or bytes as they are."""
    if not isinstance(value, str | bytes):
        raise Refusal(f"{field} must be a string")
    try:
        return value.encode() if isinstance(value, str) else value
    except UnicodeEncodeError:
        raise Refusal(f"{field} has a lone surrogate, which is not valid Unicode") from None


def _int32(field: str, value: Any) -> int:
    if type(value) is not int or not -(2**31) <= value < 2**31:
        raise Refusal(f"{field} must be a whole number that fits 32 bits")
    return value


def _float32(field: str, value: Any) -> float:
    if type(value) not in (int, float) or not abs(value) <= _FLOAT32_MAX:
        raise Refusal(f"{field} must be a finite number that fits 32 bits")
    return value


_CONVERTERS: dict[str, Any] = {"string": utf8, "int32": _int32, "float32": _float32}
