"""An engine runs a model on sentences just as they are given. It searches, scores and attends.

One engine is TensorFlow's. The other is LiteRT's, which starts in a moment and imports no
TensorFlow until it is asked for something that the LiteRT form lacks.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral, Real
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from tf_transformer.errors import InputError
from tf_transformer.export.folders import has_litert_form, litert_file
from tf_transformer.export.interpreters import Interpreters
from tf_transformer.export.manifest import (
    MAX_BEAM_SIZE,
    MAX_SOURCE_TOKENS,
    TARGET,
    Manifest,
    extras_in,
    verify_checksums,
)
from tf_transformer.export.runner import call_signature, padded, plain
from tf_transformer.process import claim_tensorflow
from tf_transformer.text.subwords import END_ID, START_ID, Subwords
from tf_transformer.translation.batching import batches

if TYPE_CHECKING:
    from tf_transformer.export.bundle import Bundle


class Request(NamedTuple):
    """One sentence for the model."""

    text: str
    target_prefix: str = ""  # what the output must begin with


class Output(NamedTuple):
    """The model's translation of one sentence."""

    text: str
    score: float = 0.0  # higher is better
    truncated: bool = False  # whether it met the length limit before it ended


@dataclass(frozen=True)
class SearchOptions:
    """See `Translator.translate`. `count` is how many outputs each sentence gets at most."""

    beam_size: int
    length_penalty: float
    no_repeat_ngram_size: int = 0
    count: int = 1

    def __post_init__(self) -> None:
        require_within(self.beam_size, 1, MAX_BEAM_SIZE, "the beam size")
        require_within(self.no_repeat_ngram_size, 0, MAX_SOURCE_TOKENS, "no_repeat_ngram_size")
        penalty = self.length_penalty
        if not (isinstance(penalty, Real) and 0 <= penalty < math.inf):
            raise InputError(f"the length penalty must be 0 or more, not {penalty!r}")


def require_within(number: object, least: int, most: int, name: str) -> None:
    """Refuses what is not a whole number in this range."""
    if not isinstance(number, Integral) or not least <= int(number) <= most:
        raise InputError(f"{name} must be {least} to {most}, not {number!r}")


class Engine:
    """TensorFlow's engine, for a saved translator or for a Keras model whose weights it follows."""

    def __init__(self, model: Path | Bundle) -> None:
        self.folder = model if isinstance(model, Path) else None
        self._live = None if isinstance(model, Path) else model
        self.manifest = Manifest.read(model, True) if isinstance(model, Path) else model.manifest

    def search(self, requests: Sequence[Request], options: SearchOptions) -> list[list[Output]]:
        """Each request's outputs, best first."""
        if not requests:
            return []
        texts, prefixes = map(list, zip(*requests, strict=True))
        inputs = {"text": texts, "length_penalty": float(options.length_penalty)}
        if options.beam_size == 1 and not any(prefixes) and not options.no_repeat_ngram_size:
            # Up to format 3, a SavedModel's `greedy` had no pipeline around it.
            greedy = self.functions.get("greedy_search") or self.functions["greedy"]
            found = call_signature(greedy, **inputs)
            found = {name: [[value] for value in values] for name, values in found.items()}
        else:
            inputs |= {"beam_size": int(options.beam_size), "count": options.count}
            inputs |= {"no_repeat_ngram_size": int(options.no_repeat_ngram_size)}
            found = call_signature(self.functions["search"], **inputs, target_prefix=prefixes)
        return list(map(_ranked, found["translation"], found["score"], found["truncated"]))

    def score(self, sources: Sequence[str], targets: Sequence[str]) -> list[float]:
        """Each target's mean log-probability by token, or -inf if the pair does not fit."""
        if not sources:
            return []
        return call_signature(self.functions["score"], text=[*sources], target=[*targets])["score"]

    def attention(self, pairs: Sequence[tuple[str, str]]) -> list[np.ndarray]:
        """Each pair's cross-attention, `(layers, heads, target, source)`, with both end tokens."""
        sources = [[*ids, END_ID] for ids in self.subwords[0].encode([old for old, _ in pairs])]
        targets = [[START_ID, *ids] for ids in self.subwords[1].encode([new for _, new in pairs])]
        maps = {}
        for rows in batches([*map(max, map(len, sources), map(len, targets))], beam_size=4):
            weights = self._attend(
                *(padded([side[n] for n in rows]) for side in (sources, targets))
            )
            for n, own in zip(rows, weights, strict=True):
                maps[n] = own[:, :, : len(targets[n]), : len(sources[n])]
        return [maps[n] for n in range(len(pairs))]

    def _attend(self, source_ids: np.ndarray, target_ids: np.ndarray) -> np.ndarray:
        claim_tensorflow()
        outputs = self.functions["attention"](source_ids=source_ids, target_ids=target_ids)
        return np.array(outputs["weights"])

    @property
    def has_attention(self) -> bool:
        return "attention" in self.functions

    @property
    def is_only_a_graph(self) -> bool:
        """The SavedModel of a model of a user's own design does not say how to build it."""
        return self.folder is not None and self.manifest.architecture is None

    @cached_property
    def functions(self) -> Mapping[str, Any]:
        """Those of `SearchGraph`."""
        if self.folder is not None and self.is_only_a_graph:
            from tf_transformer.export.loading import load_graph

            self._require_saved_model(self.folder)
            self._graph = load_graph(self.folder)  # its signatures do not keep it alive
            return self._graph.signatures
        bundle = self._own_bundle
        from tf_transformer.translation.search_graph import SearchGraph

        return SearchGraph(bundle).functions

    @cached_property
    def subwords(self) -> tuple[Any, Any]:
        """The source's and the target's tokeniser, without TensorFlow where that is possible."""
        if self.folder is None or self.manifest.tokenizer != "sentencepiece":
            return self.tokenizers
        source = Subwords.read(extras_in(self.folder) / Subwords.FILE)
        if not self.manifest.target_tokenizer:
            return source, source
        return source, Subwords.read(extras_in(self.folder) / f"{TARGET}{Subwords.FILE}")

    @cached_property
    def tokenizers(self) -> tuple[Any, Any]:
        if self.folder is None:
            return self.bundle.tokenizer, self.bundle.output_tokenizer
        from tf_transformer.export.loading import read_tokenizers

        source, target = read_tokenizers(self.folder, self.manifest)
        return source, target or source

    @cached_property
    def bundle(self) -> Bundle:
        """The Keras model, for the caller. That of a saved translator is a copy of its own."""
        return self._live or self._read_bundle()

    @cached_property
    def _own_bundle(self) -> Bundle:
        return self._live or self._read_bundle()

    def _read_bundle(self) -> Bundle:
        assert self.folder is not None
        self._require_saved_model(self.folder)
        from tf_transformer.export.saved_model import read_bundle

        return read_bundle(self.folder)

    @staticmethod
    def _require_saved_model(folder: Path) -> None:
        if extras_in(folder) == folder:
            raise InputError(
                f"{folder} is a LiteRT export, which only searches: for this, "
                "use the SavedModel that it was made from"
            )


class LiteRTEngine(Engine):
    """Gives the results of TensorFlow's engine, from a translator's LiteRT form."""

    has_attention = True

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        verify_checksums(folder)
        self._interpreters = Interpreters(litert_file(folder))

    def search(self, requests: Sequence[Request], options: SearchOptions) -> list[list[Output]]:
        if options.no_repeat_ngram_size or any(prefix for _, prefix in requests):
            return super().search(requests, options)
        settings = {"length_penalty": np.array(options.length_penalty, "float32")}
        if options.beam_size > 1:
            settings["beam_size"] = np.array(options.beam_size, "int32")
            settings["count"] = np.array(options.count, "int32")
        kept = [index for index, (text, _) in enumerate(requests) if text.strip()]
        sources = [
            [*ids, END_ID] for ids in self.subwords[0].encode([requests[n][0] for n in kept])
        ]
        outputs = [[Output("")] for _ in requests]

        def search(rows: list[int]) -> None:
            signature = "beam" if options.beam_size > 1 else "greedy"
            source_ids = padded([sources[row] for row in rows])
            found = self._interpreters.run(signature, source_ids=source_ids, **settings)
            ranked = zip(rows, found["ids"].tolist(), plain(found["scores"]), strict=True)
            for row, ids, scores in ranked:
                # A model can spell a line break in bytes, which would shift every later line.
                texts = [
                    t.replace("\r", " ").replace("\n", " ") for t in self.subwords[1].decode(ids)
                ]
                outputs[kept[row]] = _ranked(texts, scores, [END_ID not in each for each in ids])

        workers = self._interpreters.count
        groups = list(batches([*map(len, sources)], options.beam_size, workers))
        if len(groups) == 1:
            search(groups[0])
        else:
            with ThreadPoolExecutor(workers) as pool:
                list(pool.map(search, groups))
        return outputs

    def _attend(self, source_ids: np.ndarray, target_ids: np.ndarray) -> np.ndarray:
        inputs = {"source_ids": source_ids, "target_ids": target_ids}
        return self._interpreters.run("attention", **inputs)["weights"]


def open_engine(folder: Path) -> Engine:
    """The quickest engine for a saved translator. A damaged one is refused now."""
    if has_litert_form(folder):
        return LiteRTEngine(folder)
    engine = Engine(folder)
    _ = engine.functions
    return engine


def _ranked(texts: Sequence[str], scores: Sequence[float], are_cut: Sequence[bool]) -> list[Output]:
    """A beam that was never filled has no output."""
    best, *others = map(Output, texts, scores, are_cut)
    return [best, *(each for each in others if each.score > -math.inf)]
