"""Strings to strings through a translator's LiteRT form, with the results of its SavedModel."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from tf_transformer.errors import InputError
from tf_transformer.export.folders import has_litert_form, litert_file
from tf_transformer.export.interpreters import Interpreters
from tf_transformer.export.manifest import MAX_BEAM_SIZE, TARGET, extras_in
from tf_transformer.tasks.runner import SavedRunner, padded, plain
from tf_transformer.tasks.translate.lexicon import lexicon_of
from tf_transformer.text.pipeline.typography import typography_of
from tf_transformer.text.special_ids import END_ID
from tf_transformer.text.subwords import Subwords

if TYPE_CHECKING:
    from tf_transformer.export.bundle import Bundle

_SEARCHES = ("serving_default", "greedy", "beam", "n_best")
_HYPOTHESES_AT_ONCE, _TOKENS_AT_ONCE = 64, 2048  # more would not stay in the processor's cache


class LiteRTRunner(SavedRunner):
    """Searches and attends without TensorFlow. For all else it loads the SavedModel."""

    def __init__(self, folder: Path) -> None:
        super().__init__(folder, translates=True)
        self._extras = extras_in(folder)
        self._interpreters = Interpreters(litert_file(folder))

    @cached_property
    def subwords(self) -> tuple[Subwords, Subwords]:
        source = Subwords.read(self._extras / Subwords.FILE)
        if not self.manifest.target_tokenizer:
            return source, source
        return source, Subwords.read(self._extras / f"{TARGET}{Subwords.FILE}")

    def offers(self, signature: str) -> bool:
        return signature in _SEARCHES

    def call(self, signature: str, **inputs: Any) -> dict[str, list[Any]]:
        if signature not in _SEARCHES:
            return super().call(signature, **inputs)
        found = self._search(signature == "greedy", **inputs)
        if signature == "serving_default":
            del found["truncated"]
        return found if signature == "n_best" else {n: [r[0] for r in v] for n, v in found.items()}

    def cross_attention(self, source_ids: np.ndarray, target_ids: np.ndarray) -> np.ndarray:
        inputs = {"source_ids": source_ids, "target_ids": target_ids}
        return self._interpreters.run("attention", **inputs)["weights"]

    @property
    def has_cross_attention(self) -> bool:
        return True

    @property
    def signatures(self) -> Mapping[str, Any]:
        self._require_saved_model()
        return super().signatures

    def read_bundle(self) -> Bundle:
        self._require_saved_model()
        return super().read_bundle()

    def _require_saved_model(self) -> None:
        if self._extras == self.folder:
            raise InputError(
                f"{self.folder} is a LiteRT export, which only searches: for this, "
                "use the SavedModel that it was made from"
            )

    def _search(
        self,
        is_greedy: bool,
        text: Sequence[str],
        length_penalty: float | None = None,
        beam_size: int | None = None,
        count: int = 1,
    ) -> dict[str, list[Any]]:
        """Each text's `count` outputs. Those of a blank text are "", 0 and False."""
        penalty = self.manifest.length_penalty if length_penalty is None else length_penalty
        beam_size = self.manifest.beam_size if beam_size is None else beam_size
        if not (1 <= beam_size <= MAX_BEAM_SIZE and penalty >= 0):
            limits = f"beam_size must be 1 to {MAX_BEAM_SIZE}, and length_penalty at least 0"
            raise InputError(limits)
        options = {"length_penalty": np.array(penalty, "float32")}
        if not is_greedy:
            options |= {
                "beam_size": np.array(beam_size, "int32"),
                "count": np.array(count, "int32"),
            }
        sources = self._sources(text)
        found: dict[str, list[Any]] = {
            name: [[blank] * count] * len(text)
            for name, blank in (("score", 0.0), ("translation", ""), ("truncated", False))
        }

        def search(rows: list[int]) -> None:
            source_ids = padded([sources[row] for row in rows])
            name = "greedy" if is_greedy else "beam"
            outputs = self._interpreters.run(name, source_ids=source_ids, **options)
            ranked = zip(rows, outputs["ids"].tolist(), plain(outputs["scores"]), strict=True)
            for row, ids, scores in ranked:
                texts, found["score"][row] = self.subwords[1].decode(ids), scores
                # A model can spell a line break in bytes, which would shift every later line.
                found["translation"][row] = [t.replace("\r", " ").replace("\n", " ") for t in texts]
                found["truncated"][row] = [END_ID not in each for each in ids]

        groups = list(self._groups(sources, 1 if is_greedy else beam_size))
        if len(groups) == 1:
            search(groups[0])
        else:
            with ThreadPoolExecutor(self._interpreters.count) as pool:
                list(pool.map(search, groups))
        return found

    def _sources(self, texts: Sequence[str]) -> dict[int, list[int]]:
        """The ids of each text that is not blank, by its index."""
        if not self.manifest.generation:  # a published tokeniser normalises by itself
            typography = typography_of(lexicon_of(self.subwords[0], self.manifest.source))
            texts = [*map(typography.by_character, texts)]
        kept = {index: text for index, text in enumerate(texts) if text.strip()}
        sources = [[*ids, END_ID] for ids in self.subwords[0].encode(list(kept.values()))]
        if max(map(len, sources), default=0) > (most := self.manifest.max_length):
            raise InputError(f"a text has more than {most} tokens: send its sentences one by one")
        return dict(zip(kept, sources, strict=True))

    def _groups(self, sources: Mapping[int, list[int]], beam_size: int) -> Iterator[list[int]]:
        """The indices, longest source first, in groups that bound memory and fill the cores."""
        order = sorted(sources, key=lambda index: -len(sources[index]))
        most = min(
            _HYPOTHESES_AT_ONCE // max(2, beam_size), -(-len(order) // self._interpreters.count)
        )
        while order:
            size = max(1, min(most, _TOKENS_AT_ONCE // beam_size // len(sources[order[0]])))
            yield order[:size]
            del order[:size]


def open_translator(folder: Path) -> SavedRunner:
    """The quickest runner of a saved translator. A damaged one is refused now."""
    if has_litert_form(folder):
        return LiteRTRunner(folder)
    runner = SavedRunner(folder, translates=True)
    _ = runner.signatures
    return runner
