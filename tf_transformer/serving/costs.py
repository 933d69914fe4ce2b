"""What a request's texts cost, as tokens × beams, and whether that is within the limits."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from tf_transformer.export.manifest import MAX_BEAM_SIZE, MAX_NEW_TOKENS, OWN_LENGTH
from tf_transformer.serving.inputs import Arrays
from tf_transformer.serving.limits import MAX_COST, Limits, Refusal

if TYPE_CHECKING:
    from tf_transformer.serving.servable import Servable

_BYTES_PER_TOKEN = 3
_CHARACTERS_AT_ONCE = 2000


def beam_size(servable: Servable, signature: str, inputs: Arrays) -> int:
    """That of a request to a translator."""
    default = 1 if signature == "greedy" else servable.manifest.beam_size
    beams = int(inputs.get("beam_size", default))
    if not 1 <= beams <= MAX_BEAM_SIZE or inputs.get("length_penalty", 0) < 0:
        raise Refusal(f"beam_size must be 1 to {MAX_BEAM_SIZE}, and length_penalty at least 0")
    return beams


def require_affordable(
    texts: Iterable[str], servable: Servable, beams: int, limits: Limits
) -> None:
    """Refuses too much text before any work is done on it, and before all of it is counted."""
    tokens = 0
    for line in (line for text in texts for line in text.split("\n") if line.strip()):
        for start in range(0, len(line), _CHARACTERS_AT_ONCE):
            tokens += servable.count(line[start : start + _CHARACTERS_AT_ONCE]) + 1
            limits.require_few_tokens(tokens * beams)


def costs_of(servable: Servable, signature: str, inputs: Arrays) -> list[int]:
    """The cost of each row, as the model will get it."""
    if not servable.manifest.translates:
        return _estimated_costs(servable, inputs)
    beams = beam_size(servable, signature, inputs)
    most = min(servable.manifest.max_length, MAX_COST // beams)
    counts = [servable.count(text.decode(errors="replace")) + 1 for text in inputs["text"].flat]
    for row, tokens in enumerate(counts):
        if tokens > most:
            message = f"text[{row}] has {tokens:,} tokens, and a beam of {beams} takes {most:,}"
            raise Refusal(f"{message}: send it in parts")
    return [tokens * beams for tokens in counts]


def _estimated_costs(servable: Servable, inputs: Arrays) -> list[int]:
    generates = servable.manifest.task in ("generate", "summarize")
    new_tokens = int(inputs.get("max_new_tokens", servable.manifest.new_tokens * generates))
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
