"""Takes one request through the text pipeline. It runs in a thread, and waits for the batcher."""

from __future__ import annotations

import asyncio
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from tf_transformer.documents.files import translate_document
from tf_transformer.documents.html import translate_html
from tf_transformer.documents.job import Job
from tf_transformer.documents.memory import TranslationMemory
from tf_transformer.errors import InputError
from tf_transformer.export.manifest import DEFAULT_BEAM_SIZE
from tf_transformer.serving.batching import Work
from tf_transformer.serving.core import Core
from tf_transformer.serving.costs import require_affordable
from tf_transformer.serving.inputs import Arrays
from tf_transformer.serving.languages import in_script
from tf_transformer.serving.limits import Refusal
from tf_transformer.serving.predict import stack, work_of
from tf_transformer.serving.routing import Route
from tf_transformer.text.markup import Segment, Tagged, TranslateSegments
from tf_transformer.text.pipeline.model import Output, Request, Translate
from tf_transformer.text.pipeline.pipeline import Pipeline

if TYPE_CHECKING:
    from tf_transformer.serving.servable import Direction, Servable
    from tf_transformer.tasks.translate.lines import Result

_Answer = TypeVar("_Answer")


class Translation:
    """One request's work. Call its methods from the function that `run` is given."""

    def __init__(self, core: Core) -> None:
        self.warnings: list[str] = []
        self.explained: dict[str, Arrays | None] = {}  # by the sentence that the model read
        self._core, self._loop = core, asyncio.get_running_loop()
        self._batch: Future[list[Any]] | None = None
        self._is_over = False

    async def run(self, function: Callable[[], _Answer]) -> _Answer:
        """The function's result. Cancelling this ends it at its next batch."""
        try:
            return await self._core.in_thread(function)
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
            found = [[text for text, _ in each] for each in ranked]
        script = route.script
        return [[in_script(text, script) for text in each] for each in found] if script else found

    def results(self, texts: Sequence[str], hop: Direction) -> list[Result]:
        """What `Translator.translate` gives."""
        results = _through_lines(texts, hop, partial(self._best, hop.servable))
        self.warnings += [warning for result in results for warning in result.warnings]
        return results

    def ranked(
        self, texts: Sequence[str], hop: Direction, count: int
    ) -> list[list[tuple[str, float]]]:
        """Up to `count` translations of each text, with their scores. `explain` has the others."""
        from tf_transformer.tasks.translate.alternatives import from_ranks

        best = self.results(texts, hop)
        count = count if "explain" in hop.servable.signatures else 1
        translate_with, beams = partial(_through_lines, texts, hop), partial(self._beams, hop)
        return from_ranks(best, translate_with, beams, DEFAULT_BEAM_SIZE, count)

    def html(self, texts: Sequence[str], route: Route) -> list[str]:
        """Pages or fragments of HTML, translated."""
        memory = TranslationMemory()
        job = Job("q", memory.collect, route.source or "", route.target or "")
        for text in texts:
            translate_html(text, job)
        memory.fill(partial(self._segments, route), progress=False)
        return [translate_html(text, replace(job, translate=memory.look_up)) for text in texts]

    def file(self, name: str, data: bytes, route: Route) -> bytes:
        """A document, translated."""
        return _through_files(name, data, partial(self._segments, route), route)

    def _segments(self, route: Route, segments: Sequence[Segment]) -> list[Segment]:
        for hop in route.hops:
            model = hop.servable.lines.model(hop.task, partial(self._best, hop.servable))
            translations = Pipeline(model).translate(segments)
            self.warnings += [warning for each in translations for warning in each.warnings]
            segments = [each.segment for each in translations]
        return [_in_script(each, route.script) if route.script else each for each in segments]

    def _best(self, servable: Servable, requests: Sequence[Request]) -> list[Output]:
        if not requests:
            return []
        inputs = {
            "text": np.array([request.text.encode() for request in requests], object),
            "beam_size": np.array(servable.manifest.beam_size, "int32"),
            "length_penalty": np.array(servable.manifest.length_penalty, "float32"),
        }
        found = stack(self._wait_for(work_of(servable, "beam", inputs)))
        rows = zip(found["translation"], found["score"], found["truncated"], strict=True)
        return [Output(_text(text), float(score), bool(cut)) for text, score, cut in rows]

    def _beams(self, hop: Direction, requests: Sequence[Request]) -> list[list[Output]]:
        texts = [request.text for request in requests]
        costs = [(hop.servable.count(text) + 1) * DEFAULT_BEAM_SIZE for text in texts]
        work = Work((hop.servable, "explain"), partial(_explain, hop.servable), texts, costs)
        self.explained.update(zip(texts, self._wait_for(work), strict=True))
        return [
            list(map(Output, map(_text, found["translations"]), map(float, found["scores"])))
            if (found := self.explained[request.text])
            else self._best(hop.servable, [request])
            for request in requests
        ]

    def _wait_for(self, work: Work) -> list[Any]:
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

    translate_html(text, Job("q", collect, "", ""))
    return _prose(segments)


def prose_of_file(name: str, data: bytes, source: str | None) -> str:
    """The words that would be translated."""
    segments: list[Segment] = []

    def collect(batch: Sequence[Segment]) -> list[Segment]:
        segments.extend(batch)
        return list(batch)

    _through_files(name, data, collect, Route((), source, None))
    return _prose(segments)


def _through_lines(texts: Sequence[str], hop: Direction, translate: Translate) -> list[Result]:
    from tf_transformer.tasks.translate.lines import Treatment

    def with_task(text: str) -> str:
        return "\n".join(
            f"{hop.task} {line}" if line.strip() else line for line in text.split("\n")
        )

    texts = list(map(with_task, texts)) if hop.task else texts
    return hop.servable.lines.translate(
        texts, [""] * len(texts), translate, Treatment(hop.translates)
    )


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


def _explain(servable: Servable, texts: list[str]) -> list[Arrays | None]:
    def explain(text: str) -> Arrays | None:
        try:
            return servable.run("explain", {"text": np.array(text.encode(), object)})
        except Refusal:  # it is too long
            return None

    return list(map(explain, texts))


def _prose(segments: Sequence[Segment]) -> str:
    def words(segment: Segment) -> Iterator[str]:
        for part in segment:
            if isinstance(part, Tagged):
                yield from words(part.content)
            else:
                yield part if isinstance(part, str) else " "

    return "\n".join("".join(words(segment)) for segment in segments)


def _in_script(segment: Segment, script: str) -> Segment:
    def converted(part: Any) -> Any:
        if isinstance(part, Tagged):
            return replace(part, content=_in_script(part.content, script))
        return in_script(part, script) if isinstance(part, str) else part

    return list(map(converted, segment))


def _text(encoded: bytes) -> str:
    return encoded.decode(errors="replace")
