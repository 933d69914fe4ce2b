"""Converts the JSON of TensorFlow Serving's `:predict` to arrays, and arrays to its response."""

import base64
import json
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from tf_transformer.serving.limits import MAX_CHARACTERS, MAX_JSON_DEPTH, MAX_SENTENCES, Refusal

DEFAULT_SIGNATURE = "serving_default"
Arrays = dict[str, np.ndarray]
_FLOAT32_MAX = float(np.finfo("float32").max)


class Input(NamedTuple):
    """One input of a signature."""

    dtype: str  # "string", "int32" or "float32"
    batched: bool  # a list with a value for each row, and otherwise one value


Signatures = Mapping[str, Mapping[str, Input]]


class Prediction(NamedTuple):
    """A parsed `:predict` request."""

    signature: str
    inputs: Arrays
    by_row: bool  # it came as "instances", so it is answered as "predictions"


def parse_request(body: bytes, signatures: Signatures) -> Prediction:
    """Checks a request's body against the signature that it names."""
    request = _json_object(body)
    signature = request.get("signature_name", "")
    if not isinstance(signature, str):
        raise Refusal("'signature_name' must be a string")
    signature = signature or DEFAULT_SIGNATURE
    if signature not in signatures:
        raise Refusal(
            f'Serving signature name: "{signature[:100]}" not found in signature def: '
            f"choose {', '.join(sorted(signatures))}"
        )
    by_row = "instances" in request
    if by_row == ("inputs" in request):
        raise Refusal("give exactly one of the keys 'instances' and 'inputs'")
    wanted = signatures[signature]
    if by_row:
        columns = _columns_of_instances(request["instances"], wanted)
    else:
        columns = _columns_of_inputs(request["inputs"], wanted)
    inputs = {name: _array(name, columns[name], wanted[name]) for name in wanted}
    return Prediction(signature, inputs, by_row)


def format_response(outputs: Arrays, by_row: bool) -> dict[str, Any]:
    """The response's JSON. If a signature has only one output, its name is left out."""
    columns = {name: _plain(array) for name, array in outputs.items()}
    if len(columns) == 1:
        return {"predictions" if by_row else "outputs": next(iter(columns.values()))}
    if not by_row:
        return {"outputs": columns}
    rows = zip(*columns.values(), strict=True)
    return {"predictions": [dict(zip(columns, row, strict=True)) for row in rows]}


def _json_object(body: bytes) -> dict[str, Any]:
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
        raise Refusal('the body must be a JSON object, such as {"instances": ["text"]}')
    return request


def _children(value: Any) -> Any:
    if isinstance(value, dict):
        return value.values()
    return value if isinstance(value, list) else ()


def _columns_of_instances(instances: Any, wanted: Mapping[str, Input]) -> dict[str, Any]:
    if not isinstance(instances, list) or not instances:
        raise Refusal("'instances' must be a list with at least one value")
    if scalars := [name for name in sorted(wanted) if not wanted[name].batched]:
        raise Refusal(
            f"this signature takes one {' and one '.join(scalars)}: use 'inputs', not 'instances'"
        )
    if len(wanted) == 1 and not any(map(_is_named, instances)):
        return dict.fromkeys(wanted, instances)
    for index, instance in enumerate(instances):
        if not _is_named(instance) or instance.keys() != wanted.keys():
            raise Refusal(
                f"instance {index} must be an object with just the keys {', '.join(wanted)}, "
                "or else all instances must be plain values"
            )
    return {name: [instance[name] for instance in instances] for name in wanted}


def _columns_of_inputs(inputs: Any, wanted: Mapping[str, Input]) -> dict[str, Any]:
    if not _is_named(inputs):
        if len(wanted) > 1:
            raise Refusal(f"'inputs' must be an object with the keys {', '.join(sorted(wanted))}")
        return dict.fromkeys(wanted, inputs)
    if missing := sorted(wanted.keys() - inputs.keys()):
        raise Refusal(f"Missing named input: {', '.join(missing)} in 'inputs' object")
    return inputs


def _is_base64(value: Any) -> bool:
    return isinstance(value, dict) and value.keys() == {"b64"} and isinstance(value["b64"], str)


def _is_named(value: Any) -> bool:
    return isinstance(value, dict) and not _is_base64(value)


def _array(name: str, value: Any, wanted: Input) -> np.ndarray:
    # NumPy's own string types would drop a NUL at the end.
    dtype = "object" if wanted.dtype == "string" else wanted.dtype
    convert = _CONVERTERS[wanted.dtype]
    if not wanted.batched:
        return np.array(convert(name, value), dtype)
    if not isinstance(value, list):
        raise Refusal(f"{name} must be a list, with a value for each sentence")
    if len(value) > MAX_SENTENCES:
        raise Refusal(f"a request takes at most {MAX_SENTENCES} sentences, not {len(value):,}")
    return np.array([convert(f"{name}[{row}]", item) for row, item in enumerate(value)], dtype)


def _string(field: str, value: Any) -> bytes:
    if _is_base64(value):
        digits = "".join(value["b64"].split()).rstrip("=")
        try:
            encoded = base64.b64decode(digits + "=" * (-len(digits) % 4), validate=True)
        except ValueError:
            raise Refusal(f"{field} is not valid base64") from None
        value = encoded.decode(errors="replace")
    elif isinstance(value, str):
        try:
            encoded = value.encode()
        except UnicodeEncodeError:
            raise Refusal(f"{field} has a lone surrogate, which is not valid Unicode") from None
    else:
        raise Refusal(f'{field} must be a string, or {{"b64": "…"}}')
    if len(value) > MAX_CHARACTERS:
        raise Refusal(
            f"{field} has more than {MAX_CHARACTERS:,} characters: send its sentences one by one"
        )
    return encoded


def _int32(field: str, value: Any) -> int:
    if type(value) is not int or not -(2**31) <= value < 2**31:
        raise Refusal(f"{field} must be a whole number that fits 32 bits")
    return value


def _float32(field: str, value: Any) -> float:
    if type(value) not in (int, float) or not abs(value) <= _FLOAT32_MAX:
        raise Refusal(f"{field} must be a finite number that fits 32 bits")
    return value


_CONVERTERS: dict[str, Any] = {"string": _string, "int32": _int32, "float32": _float32}


def _plain(array: np.ndarray) -> Any:
    if array.dtype == object:
        return np.frompyfunc(lambda text: text.decode(errors="replace"), 1, 1)(array).tolist()
    if array.dtype == np.float32:  # the shortest digits that give the same float32
        return array.astype(str).astype(float).tolist()
    return array.tolist()
