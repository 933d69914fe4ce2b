"""Runs a signature for one request, through the batcher."""

from __future__ import annotations

from contextlib import nullcontext
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from tf_transformer.serving import paragraphs
from tf_transformer.serving.batching import Work, is_small
from tf_transformer.serving.core import Core
from tf_transformer.serving.costs import beam_size, costs_of, require_affordable
from tf_transformer.serving.inputs import DEFAULT_SIGNATURE, Arrays
from tf_transformer.serving.limits import Limits, Refusal

if TYPE_CHECKING:
    from tf_transformer.serving.servable import Servable

_SPLITTING = (DEFAULT_SIGNATURE, "greedy", "beam")
_QUICK_BYTES = 2000  # less text is cut and counted in less time than a thread takes to start


async def predict(core: Core, servable: Servable, signature: str, inputs: Arrays) -> Arrays:
    """A signature's outputs, as TensorFlow Serving gives them, but with paragraphs split."""
    if len({len(array) for array in inputs.values() if array.ndim}) > 1:
        raise Refusal("every list in the inputs must have the same length")
    plan = partial(_plan, servable, signature, inputs, core.limits)
    size = sum(
        len(text) for array in inputs.values() if array.dtype == object for text in array.flat
    )
    work, layouts = plan() if size < _QUICK_BYTES else await core.in_thread(plan)
    outputs = stack(await core.batcher.submit(work))
    return paragraphs.join(layouts, outputs) if layouts else outputs


def _plan(
    servable: Servable, signature: str, inputs: Arrays, limits: Limits
) -> tuple[Work, list[paragraphs.Layout]]:
    layouts = []
    if servable.manifest.translates and signature in _SPLITTING:
        beams, texts = beam_size(servable, signature, inputs), inputs["text"]
        decoded = (text.decode(errors="replace") for text in texts)
        require_affordable(decoded, servable, beams, limits)
        layouts = [paragraphs.cut(text, servable, beams) for text in texts]
        sentences = [sentence for layout in layouts for line in layout for sentence in line]
        inputs = inputs | {"text": np.array(sentences, object)}
        layouts = layouts if len(sentences) > len(texts) else []  # else there is nothing to join
    for name, array in inputs.items():
        for text in array.flat if array.dtype == object else ():
            if len(text.decode(errors="replace")) > limits.max_characters:
                most = f"{limits.max_characters:,} characters"
                raise Refusal(f"a {name} has more than {most}: send it in parts")
    work = work_of(servable, signature, inputs)
    limits.require_few_tokens(sum(work.costs))
    return work, layouts


def work_of(servable: Servable, signature: str, inputs: Arrays) -> Work:
    """The work for the batcher, whose results `stack` turns into the signature's outputs."""
    costs = costs_of(servable, signature, inputs)
    settings = {name: array for name, array in inputs.items() if not array.ndim}
    if len(settings) == len(inputs) or not costs:  # there are no rows to batch, so it runs alone
        return Work(object(), lambda _: [servable.run(signature, inputs)], [None], [sum(costs)])

    turn = nullcontext() if is_small(costs) else servable.large_batches

    def run(rows: list[Any]) -> list[Any]:
        with turn:
            return _unstack(servable.run(signature, settings | stack(rows)))

    key = (servable, signature, *(settings[name].item() for name in sorted(settings)))
    rows = _unstack({name: array for name, array in inputs.items() if array.ndim})
    return Work(key, run, rows, costs)


def stack(rows: list[Arrays]) -> Arrays:
    """Joins batches into one."""
    if len(rows) == 1:
        return rows[0]
    return {name: _join([row[name] for row in rows]) for name in rows[0]}


def _unstack(arrays: Arrays) -> list[Arrays]:
    count = len(next(iter(arrays.values())))
    return [{name: array[row : row + 1] for name, array in arrays.items()} for row in range(count)]


def _join(rows: list[np.ndarray]) -> np.ndarray:
    if rows[0].ndim != 2:
        return np.concatenate(rows)
    # A tagger pads its entities to a batch's longest row, and these may be from several batches.
    shape = (len(rows), max(row.shape[1] for row in rows))
    joined = np.full(shape, b"" if rows[0].dtype == object else 0, rows[0].dtype)
    for line, (row,) in zip(joined, rows, strict=True):
        line[: len(row)] = row
    return joined
