"""Answers one `:predict` request through the batcher."""

from typing import Any

import numpy as np

from tf_transformer.serving.batching import Batcher, Work
from tf_transformer.serving.protocol import format_response, parse_request
from tf_transformer.serving.servable import Servable


async def predict(body: bytes, servable: Servable, batcher: Batcher) -> dict[str, Any]:
    """Gives the JSON of the response, or raises a `Refusal`."""
    signature, inputs, by_row = parse_request(body, servable.signatures)
    costs = servable.costs(signature, inputs)
    batched = [name for name in inputs if inputs[name].ndim]
    if not batched or not costs:  # there are no rows to batch, so the request runs alone

        def run_alone(_: list[Any]) -> list[Any]:
            return [format_response(servable.run(signature, inputs), by_row)]

        return (await batcher.submit(Work(object(), run_alone, [None], [sum(costs)])))[0]

    settings = {name: array for name, array in inputs.items() if name not in batched}

    def run(rows: list[Any]) -> list[Any]:
        outputs = servable.run(signature, settings | _stack(rows))
        return _unstack(outputs)

    key = (servable, signature, *(array.item() for array in settings.values()))
    rows = _unstack({name: inputs[name] for name in batched})
    return format_response(_stack(await batcher.submit(Work(key, run, rows, costs))), by_row)


def _unstack(arrays: dict[str, np.ndarray]) -> list[dict[str, np.ndarray]]:
    count = len(next(iter(arrays.values())))
    return [{name: array[row : row + 1] for name, array in arrays.items()} for row in range(count)]


def _stack(rows: list[dict[str, np.ndarray]]) -> dict[str, np.ndarray]:
    return {name: _join([row[name] for row in rows]) for name in rows[0]}


def _join(rows: list[np.ndarray]) -> np.ndarray:
    if rows[0].ndim != 2:
        return np.concatenate(rows)
    # A tagger pads its entities to a batch's longest row, and these may be from several batches.
    shape = (len(rows), max(row.shape[1] for row in rows))
    joined = np.full(shape, b"" if rows[0].dtype == object else 0, rows[0].dtype)
    for line, (row,) in zip(joined, rows, strict=True):
        line[: len(row)] = row
    return joined
