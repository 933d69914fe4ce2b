"""Runners-up that keep the pipeline's guarantees: it runs once on each rank of the beam."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from tf_transformer.export.manifest import MAX_BEAM_SIZE
from tf_transformer.tasks.translate.engine import Engine, Search
from tf_transformer.tasks.translate.lines import Result
from tf_transformer.text.pipeline.model import Output, Request, Translate


def with_runners_up(
    best: Sequence[Result],
    translate_with: Callable[[Translate], list[Result]],
    engine: Engine,
    search: Search,
    count: int,
) -> list[list[tuple[str, float]]]:
    """For each text, up to `count` different translations with their scores, best first."""
    # Twice as many, since several runs of tokens can spell one text.
    ranks = min(2 * count, MAX_BEAM_SIZE)
    search = replace(search, beam_size=max(search.beam_size, ranks))
    n_best = partial(engine.n_best, search=search, count=ranks)
    return from_ranks(best, translate_with, n_best, ranks, count)


def from_ranks(
    best: Sequence[Result],
    translate_with: Callable[[Translate], list[Result]],
    n_best: Callable[[Sequence[Request]], list[list[Output]]],
    ranks: int,
    count: int,
) -> list[list[tuple[str, float]]]:
    """`with_runners_up` for any search that gives up to `ranks` outputs for each request."""
    beams: dict[Request, list[Output]] = {}

    def of_rank(rank: int, requests: Sequence[Request]) -> list[Output]:
        new = [request for request in dict.fromkeys(requests) if request not in beams]
        beams.update(zip(new, n_best(new), strict=True))
        return [beams[request][: rank + 1][-1] for request in requests]

    found = [{result.text: result.score} for result in best]
    for rank in range(ranks):
        if all(len(scores) >= count for scores in found):
            break
        results = translate_with(partial(of_rank, rank))
        for scores, first, result in zip(found, best, results, strict=True):
            if result.score <= first.score:  # so that the first is what `translate` gives
                scores.setdefault(result.text, result.score)
    return [sorted(scores.items(), key=lambda each: -each[1])[:count] for scores in found]
