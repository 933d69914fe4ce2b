"""What a request's texts cost, as tokens × beams, and whether that is within the limits."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from tf_transformer.export.manifest import MAX_NEW_TOKENS, OWN_LENGTH
from tf_transformer.serving.inputs import Arrays
from tf_transformer.serving.limits import MAX_COST, Limits, Refusal

if TYPE_CHECKING:
    from tf_transformer.serving.servable import Servable

_BYTES_PER_TOKEN = 3
_CHARACTERS_AT_ONCE = 2000


def require_affordable(
    texts: Iterable[str], servable: Servable, beams: int, limits: Limits
) -> None:
    """Refuses too much text before any work is done on it, and before all of it is counted."""
    tokens = 0
    for line in (line for text in texts for line in text.split("\n") if line.strip()):
        for start in range(0, len(line), _CHARACTERS_AT_ONCE):
            tokens += servable.count(line[start : start + _CHARACTERS_AT_ONCE]) + 1
            limits.require_few_tokens(tokens * beams)


def sentence_costs(servable: Servable, texts: Iterable[str], beams: int) -> list[int]:
    """The cost of each text that a translator's model is to get whole."""
    most = max(2 * servable.manifest.longest_source, MAX_COST // beams)  # the pipeline cuts sooner
    counts = [servable.count(text) + 1 for text in texts]
    if (tokens := max(counts, default=0)) > most:
        message = f"a text has {tokens:,} tokens, and a beam of {beams} takes {most:,}"
        raise Refusal(f"{message}: send it in parts")
    return [tokens * beams for tokens in counts]


def estimated_costs(servable: Servable, inputs: Arrays) -> list[int]:
    """The cost of each row of a signature's inputs."""
    generates = servable.manifest.task in ("generate", "summarize")
    usual = servable.manifest.new_tokens if generates else 0
    new_tokens = int(inputs.get("max_new_tokens", usual))
    if new_tokens == OWN_LENGTH:
        own = servable.manifest.generation
        new_tokens = min(own.get("max_new_tokens") or own.get("max_length", 0), MAX_NEW_TOKENS)
    beams = int(inputs.get("beam_size", 1))
    columns = (array for array in inputs.values() if array.ndim and array.dtype == object)
    rows = zip(*columns, strict=True)
    costs = [(sum(map(len, row)) // _BYTES_PER_TOKEN + new_tokens) * beams for row in rows]
    if not costs or max(costs) > MAX_COST:
        raise Refusal(f"give 1 or more texts, each with at most {MAX_COST:,} tokens × beams")
    return [max(cost, 1) for cost in costs]
