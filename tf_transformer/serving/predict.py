"""Runs a signature for one request, through the batcher."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from tf_transformer.export.manifest import MAX_BEAM_SIZE
from tf_transformer.serving.batching import Work
from tf_transformer.serving.core import Core
from tf_transformer.serving.costs import estimated_costs, require_affordable
from tf_transformer.serving.inputs import DEFAULT_SIGNATURE, Arrays
from tf_transformer.serving.limits import Limits, Refusal
from tf_transformer.serving.translation import TranslationRequest
from tf_transformer.translation.segments import TRUNCATED

if TYPE_CHECKING:
    from tf_transformer.serving.servable import Servable


async def predict(core: Core, servable: Servable, signature: str, inputs: Arrays) -> Arrays:
    """A signature's outputs, as TensorFlow Serving gives them. Translations are `Translator`'s."""
    if len({len(array) for array in inputs.values() if array.ndim}) > 1:
        raise Refusal("every list in the inputs must have the same length")
    if servable.manifest.translates and signature in (DEFAULT_SIGNATURE, "greedy", "beam"):
        job = TranslationRequest(core)
        return await job.run(lambda: _translate(job, servable, signature, inputs, core.limits))
    for name, array in inputs.items():
        for text in _decoded(array) if array.dtype == object else ():
            if len(text) > core.limits.max_characters:
                most = f"{core.limits.max_characters:,} characters"
                raise Refusal(f"a {name} has more than {most}: send it in parts")
    if servable.manifest.translates and signature == "explain":
        job = TranslationRequest(core)
        return await job.run(lambda: _explain(job, servable, inputs))
    work = _work_of(servable, signature, inputs)
    core.limits.require_few_tokens(sum(work.costs))
    return _stack(await core.batcher.submit(work))


def _translate(
    job: TranslationRequest, servable: Servable, signature: str, inputs: Arrays, limits: Limits
) -> Arrays:
    settings = {name: array.item() for name, array in inputs.items() if name != "text"}
    if signature == "greedy":
        settings["beam_size"] = 1
    if (
        not 1 <= settings.get("beam_size", 1) <= MAX_BEAM_SIZE
        or settings.get("length_penalty", 0) < 0
    ):
        raise Refusal(f"beam_size must be 1 to {MAX_BEAM_SIZE}, and length_penalty at least 0")
    texts, search = _decoded(inputs["text"]), servable.translator.search_options(**settings)
    require_affordable(texts, servable, search.beam_size, limits)
    found = job.translate(texts, servable, search)
    outputs = {
        "score": np.array([each.score for each in found], "float32"),
        "translation": _encoded([each.text for each in found]),
    }
    if signature != DEFAULT_SIGNATURE:
        problems = ([sentence.problem for sentence in each.sentences] for each in found)
        outputs["truncated"] = np.array([TRUNCATED in own for own in problems], bool)
    return outputs


def _explain(job: TranslationRequest, servable: Servable, inputs: Arrays) -> Arrays:
    alternatives, alignment = job.explain(_decoded(inputs["text"])[0], servable)
    return {
        "attention": alignment.weights,
        "scores": np.array([each.score for each in alternatives], "float32"),
        "source": _encoded(alignment.source),
        "target": _encoded(alignment.target),
        "translations": _encoded([each.text for each in alternatives]),
    }


def _decoded(texts: np.ndarray) -> list[str]:
    return [text.decode(errors="replace") for text in texts.flat]


def _encoded(texts: list[str]) -> np.ndarray:
    return np.array([text.encode() for text in texts], object)


def _work_of(servable: Servable, signature: str, inputs: Arrays) -> Work:
    """The work for the batcher, whose results `_stack` turns into the signature's outputs."""
    settings = {name: array for name, array in inputs.items() if not array.ndim}

    def run(rows: list[Any]) -> list[Any]:
        return _unstack(servable.run(signature, settings | _stack(rows)))

    key = (servable, signature, *(settings[name].item() for name in sorted(settings)))
    rows = _unstack({name: array for name, array in inputs.items() if array.ndim})
    return servable.work(key, run, rows, estimated_costs(servable, inputs))


def _stack(rows: list[Arrays]) -> Arrays:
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
