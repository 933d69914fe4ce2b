"""A translator's signatures and weights, in the form that the text pipeline asks for."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral, Real
from typing import Any

import numpy as np

from tf_transformer.errors import InputError
from tf_transformer.export.manifest import MAX_BEAM_SIZE, MAX_SOURCE_TOKENS
from tf_transformer.tasks.runner import Runner, SavedRunner, padded
from tf_transformer.text.pipeline.model import Output, Request
from tf_transformer.text.special_ids import END_ID, START_ID

_PAIRS_TO_ALIGN_AT_ONCE, _LONGEST_TO_ALIGN = 16, 256


@dataclass(frozen=True)
class Search:
    """How to search for a translation. See `Translator.translate`."""

    beam_size: int
    length_penalty: float | None = None
    no_repeat_ngram_size: int = 0

    def __post_init__(self) -> None:
        require_within(self.beam_size, 1, MAX_BEAM_SIZE, "the beam size")
        require_within(self.no_repeat_ngram_size, 0, MAX_SOURCE_TOKENS, "no_repeat_ngram_size")
        penalty = self.length_penalty
        if penalty is not None and not (isinstance(penalty, Real) and 0 <= penalty < math.inf):
            raise InputError(f"the length penalty must be 0 or more, not {penalty!r}")


def require_within(number: object, least: int, most: int, name: str) -> None:
    """Refuses what is not a whole number in this range."""
    if not isinstance(number, Integral) or not least <= int(number) <= most:
        raise InputError(f"{name} must be {least} to {most}, not {number!r}")


class Engine:
    """Translates, scores and aligns sentences just as they are given."""

    def __init__(self, runner: Runner) -> None:
        self._runner, self._manifest = runner, runner.manifest

    def best(self, requests: Sequence[Request], search: Search) -> list[Output]:
        """Each request's translation."""
        return [outputs[0] for outputs in self.n_best(requests, search, count=1)]

    def n_best(self, requests: Sequence[Request], search: Search, count: int) -> list[list[Output]]:
        """Up to `count` outputs for each request, best first."""
        if not requests:
            return []
        texts, prefixes = map(list, zip(*requests, strict=True))
        penalty = search.length_penalty
        penalty = self._manifest.length_penalty if penalty is None else penalty
        inputs = {"text": texts, "length_penalty": float(penalty)}
        is_free = not any(prefixes) and not search.no_repeat_ngram_size
        if search.beam_size > 1 or count > 1 or not is_free:
            inputs["beam_size"] = int(search.beam_size)
        if is_free and count == 1:
            found = self._runner.call("beam" if search.beam_size > 1 else "greedy", **inputs)
            found = {name: [[value] for value in values] for name, values in found.items()}
        elif is_free and self._runner.offers("n_best"):
            found = self._runner.call("n_best", **inputs, count=count)
        else:
            inputs |= {"count": count, "no_repeat_ngram_size": int(search.no_repeat_ngram_size)}
            found = self._options.call("search", **inputs, target_prefix=prefixes)
        rows = zip(found["translation"], found["score"], found["truncated"], strict=True)
        ranked = ([Output(*each) for each in zip(*row, strict=True)] for row in rows)
        return [[best, *(o for o in others if o.score > -math.inf)] for best, *others in ranked]

    def score(self, sources: Sequence[str], targets: Sequence[str]) -> list[float]:
        """Each target's mean log-probability by token, or -inf if the pair does not fit."""
        if not sources:
            return []
        return self._options.call("score", text=list(sources), target=list(targets))["score"]

    def cross_attention(self, pairs: Sequence[tuple[str, str]]) -> list[np.ndarray]:
        """For each pair `(layers, heads, target, source)`, or nothing if there are no weights."""
        maps = [np.zeros(0)] * len(pairs)
        if self._manifest.architecture is None and isinstance(self._runner, SavedRunner):
            return maps
        sources, targets = (
            tokenizer.encode([pair[side] for pair in pairs])
            for side, tokenizer in enumerate(self._runner.subwords)
        )
        longest = min(_LONGEST_TO_ALIGN, self._manifest.max_length)
        fitting = [n for n in range(len(pairs)) if max(len(sources[n]), len(targets[n])) < longest]
        fitting *= self._runner.has_cross_attention
        for start in range(0, len(fitting), _PAIRS_TO_ALIGN_AT_ONCE):
            rows = fitting[start : start + _PAIRS_TO_ALIGN_AT_ONCE]
            weights = self._runner.cross_attention(
                padded([[*sources[n], END_ID] for n in rows]),
                padded([[START_ID, *targets[n]] for n in rows]),
            )
            for n, own in zip(rows, weights, strict=True):
                maps[n] = own[:, :, : len(targets[n]), : len(sources[n])]
        return maps

    @cached_property
    def _options(self) -> Runner:
        """Has `search` and `score`. They would slow each SavedModel's start, so few hold them."""
        if self._runner.offers("search"):
            return self._runner
        bundle = self._runner.own_bundle
        from tf_transformer.tasks.translate.graph import TranslationGraph

        return _Functions(TranslationGraph(bundle).options)


class _Functions(Runner):
    def __init__(self, functions: Mapping[str, Any]) -> None:
        self._functions = functions

    @property
    def signatures(self) -> Mapping[str, Any]:
        return self._functions
