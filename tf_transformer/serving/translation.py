"""One request for translations. It runs in a thread, with the batcher in front of the engine."""

from __future__ import annotations

import asyncio
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from tf_transformer.data.languages import in_script
from tf_transformer.documents.files import translate_document
from tf_transformer.documents.html import translate_html
from tf_transformer.documents.job import DocumentJob, TranslationMemory
from tf_transformer.documents.markup import Segment, Tagged, TranslateSegments, with_text
from tf_transformer.errors import InputError
from tf_transformer.export.manifest import DEFAULT_BEAM_SIZE, MAX_EXPLAINED_TOKENS
from tf_transformer.serving.batching import Work, is_small
from tf_transformer.serving.core import Core
from tf_transformer.serving.costs import require_affordable, sentence_costs
from tf_transformer.serving.limits import Refusal
from tf_transformer.serving.routing import Route
from tf_transformer.translation.engine import Output, Request, SearchOptions
from tf_transformer.translation.segments import Translation
from tf_transformer.translation.texts import Alignment, TextTranslator, TranslateOptions

if TYPE_CHECKING:
    from tf_transformer.serving.servable import Direction, Servable

_Answer = TypeVar("_Answer")
_MOST_SMALL_CHARACTERS = 2000


class TranslationRequest:
    """One request's work. Call its methods from the function that `run` is given."""

    def __init__(self, core: Core) -> None:
        self.warnings: list[str] = []
        self._core, self._loop = core, asyncio.get_running_loop()
        self._batch: Future[list[Any]] | None = None
        self._is_over = False

    async def run(self, function: Callable[[], _Answer]) -> _Answer:
        """The function's result. Cancelling this ends it at its next batch."""
        try:
            return await self._core.in_thread(function)
        except InputError as error:
            raise Refusal(str(error)) from None
        finally:
            self._is_over = True
            if self._batch is not None:
                self._batch.cancel()

    def require_affordable(self, texts: Iterable[str], route: Route, searches: int = 1) -> None:
        """Refuses more text than a request may have."""
        beams = DEFAULT_BEAM_SIZE * (len(route.hops) + searches - 1)
        for hop in route.hops[:1]:
            require_affordable(texts, hop.servable, beams, self._core.limits)

    def texts(self, texts: Sequence[str], route: Route, count: int = 1) -> list[list[str]]:
        """For each text its translation, and then up to `count - 1` alternatives."""
        found = [[text] for text in texts]
        for hop in route.hops:
            sources = [best for best, *_ in found]
            ranked = self.ranked(sources, hop, count if hop is route.hops[-1] else 1)
            found = [[each.text for each in own] for own in ranked]
        script = route.script
        return [[in_script(text, script) for text in each] for each in found] if script else found

    def ranked(self, texts: Sequence[str], hop: Direction, count: int) -> list[list[Translation]]:
        """What `Translator.alternatives` gives."""
        translator, texts = self.translator(hop.servable), [*map(hop.with_task, texts)]
        search = translator.search_options()
        if count == 1:
            found = [[each] for each in self.translate(texts, hop.servable, search)]
        else:
            found = translator.alternatives(texts, count, TranslateOptions(search, split=None))
        self.warnings += [warning for best, *_ in found for warning in best.warnings]
        return found

    def translate(
        self, texts: Sequence[str], servable: Servable, search: SearchOptions
    ) -> list[Translation]:
        """What `Translator.translate` gives."""
        options = TranslateOptions(search, split=None)
        if sum(map(len, texts)) <= _MOST_SMALL_CHARACTERS:
            costs = [(servable.count(text) + 1) * search.beam_size for text in texts]
            if is_small(costs):  # the pipeline too is several times quicker on a batch
                translator = servable.translator.searching_with(servable.search)
                run = partial(translator.translate, options=options)
                return self._wait_for(Work((servable, search, "whole"), run, texts, costs))
        return self.translator(servable).translate(texts, options)

    def explain(self, text: str, servable: Servable) -> tuple[list[Translation], Alignment]:
        """A sentence's alternatives, and the attention between it and the best of them."""
        if servable.count(text) >= MAX_EXPLAINED_TOKENS:
            raise Refusal(f"explain takes at most {MAX_EXPLAINED_TOKENS} tokens: send one sentence")
        translator = self.translator(servable)
        options = TranslateOptions(translator.search_options(), split=None)
        (found,) = translator.alternatives([text], DEFAULT_BEAM_SIZE, options)
        most = servable.manifest.max_length
        return found, translator.alignment(text, found[0].text, most, as_pieces=True)

    def translator(self, servable: Servable) -> TextTranslator:
        """The servable's translator, whose searches share batches with other requests."""

        def search(requests: Sequence[Request], options: SearchOptions) -> list[list[Output]]:
            costs = sentence_costs(servable, (text for text, _ in requests), options.beam_size)
            run = partial(servable.search, options=options)
            return self._wait_for(servable.work((servable, options), run, requests, costs))

        return servable.translator.searching_with(search)

    def html(self, texts: Sequence[str], route: Route) -> list[str]:
        """Pages or fragments of HTML, translated."""
        memory = TranslationMemory()
        job = DocumentJob("q", memory.collect, route.source or "", route.target or "")
        for text in texts:
            translate_html(text, job)
        memory.fill(partial(self._segments, route), progress=False)
        return [translate_html(text, replace(job, translate=memory.look_up)) for text in texts]

    def file(self, name: str, data: bytes, route: Route) -> bytes:
        """A document, translated."""
        return _through_files(name, data, partial(self._segments, route), route)

    def _segments(self, route: Route, segments: Sequence[Segment]) -> list[Segment]:
        for hop in route.hops:
            translator = self.translator(hop.servable)
            options = TranslateOptions(translator.search_options())
            translations = translator.for_segments(hop.task, options)(segments)
            self.warnings += [warning for each in translations for warning in each.warnings]
            segments = [each.segment for each in translations]
        if route.script:
            return [with_text(each, partial(in_script, label=route.script)) for each in segments]
        return list(segments)

    def _wait_for(self, work: Work) -> list[Any]:
        if not work.items:
            return []
        batch = self._core.batcher.submit(work, is_under_way=self._batch is not None)
        self._batch = asyncio.run_coroutine_threadsafe(batch, self._loop)
        if self._is_over:
            self._batch.cancel()
        return self._batch.result()


def prose_of_html(text: str) -> str:
    """The words that would be translated."""
    segments: list[Segment] = []

    def collect(segment: Segment) -> Segment:
        segments.append(segment)
        return segment

    translate_html(text, DocumentJob("q", collect, "", ""))
    return _prose(segments)


def prose_of_file(name: str, data: bytes, source: str | None) -> str:
    """The words that would be translated."""
    segments: list[Segment] = []

    def collect(batch: Sequence[Segment]) -> list[Segment]:
        segments.extend(batch)
        return list(batch)

    _through_files(name, data, collect, Route((), source, None))
    return _prose(segments)


def _through_files(name: str, data: bytes, translate: TranslateSegments, route: Route) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        source, out = Path(folder, f"upload{Path(name).suffix}"), Path(folder, "translation")
        source.write_bytes(data)
        try:
            translate_document(source, out, translate, route.source or "", route.target or "")
        except InputError as error:
            message = str(error).replace(
                "name the file's encoding with --encoding", "save it as UTF-8"
            )
            raise Refusal(message.replace(str(source), name)) from None
        return out.read_bytes()


def _prose(segments: Sequence[Segment]) -> str:
    def words(segment: Segment) -> Iterator[str]:
        for part in segment:
            if isinstance(part, Tagged):
                yield from words(part.content)
            else:
                yield part if isinstance(part, str) else " "

    return "\n".join("".join(words(segment)) for segment in segments)
