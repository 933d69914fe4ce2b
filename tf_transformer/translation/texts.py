"""From a caller's texts to an engine and back: `Translator` and the server both come through here.

Each line goes to the task that it names, and then through the pipeline, unless it is to be raw.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np

from tf_transformer.data.languages import primary_code
from tf_transformer.errors import InputError
from tf_transformer.export.manifest import MAX_BEAM_SIZE, Manifest
from tf_transformer.text.subwords import END_ID
from tf_transformer.translation import sentences as cutting
from tf_transformer.translation.arrays import NUMPY, Array
from tf_transformer.translation.engine import Engine, Output, Request, SearchOptions
from tf_transformer.translation.lexicon import Lexicon, lexicon_of
from tf_transformer.translation.pipeline import Pipeline
from tf_transformer.translation.segments import (
    TRUNCATED,
    SegmentTranslator,
    SentencePair,
    Translate,
    Translation,
)
from tf_transformer.translation.spans import CUT, JOINT

Search = Callable[[Sequence[Request], SearchOptions], list[list[Output]]]
_LONGEST_UNSPLIT, _LONGEST_TO_ALIGN = 1024, 256  # tokens


@dataclass(frozen=True)
class TranslateOptions:
    """See `Translator.translate`. With `split=None`, only a task that translates is split."""

    search: SearchOptions
    split: bool | None = True
    glossary: Mapping[str, str] = field(default_factory=dict)
    raw: bool = False


class Alignment(NamedTuple):
    """Where the decoder looked as it generated each piece of a translation."""

    translation: str
    source: list[str]
    target: list[str]
    weights: np.ndarray  # (layers, heads, target, source)


def is_translation(manifest: Manifest, source: Lexicon) -> bool:
    """The pipeline would spoil another task, such as spelling out dates or adding commas."""
    names = manifest.source, manifest.target
    are_languages = all(name in ("source", "target") or primary_code(name) for name in names)
    return are_languages and names[0] != names[1] and source.has_letters


class TextTranslator:
    """One model's way from texts to their translations."""

    def __init__(self, engine: Engine) -> None:
        self.engine, self.manifest = engine, engine.manifest
        self.search: Search = engine.search
        self._pipelines: dict[str, Pipeline] = {}

    def searching_with(self, search: Search) -> Self:
        """The same translator with something in front of its engine, such as a queue."""
        other = copy(self)
        other.search = search
        return other

    def search_options(
        self,
        beam_size: int | None = None,
        length_penalty: float | None = None,
        no_repeat_ngram_size: int = 0,
    ) -> SearchOptions:
        """What is not given is the model's own."""
        return SearchOptions(
            self.manifest.beam_size if beam_size is None else beam_size,
            self.manifest.length_penalty if length_penalty is None else length_penalty,
            no_repeat_ngram_size,
        )

    def translate(
        self, texts: Sequence[str], options: TranslateOptions, target_prefixes: Sequence[str] = ()
    ) -> list[Translation]:
        """Each text's translation, with its line breaks."""
        return self._translate(
            texts, options, target_prefixes, self._of_rank(options.search, 0, {})
        )

    def alternatives(
        self,
        texts: Sequence[str],
        count: int,
        options: TranslateOptions,
        target_prefixes: Sequence[str] = (),
    ) -> list[list[Translation]]:
        """Up to `count` different translations of each text. The first is what `translate` gives.

        The others keep the pipeline's guarantees too, since it runs once on each rank of the beam.
        """
        found = [{each.text: each} for each in self.translate(texts, options, target_prefixes)]
        ranks = min(2 * count, MAX_BEAM_SIZE)  # several runs of tokens can spell one text
        wide = replace(options.search, beam_size=max(options.search.beam_size, ranks), count=ranks)
        beams: dict[Request, list[Output]] = {}
        for rank in range(ranks):
            if all(len(own) >= count for own in found):
                break
            others = self._translate(
                texts, options, target_prefixes, self._of_rank(wide, rank, beams)
            )
            for own, other in zip(found, others, strict=True):
                is_copy = any(each.source == each.translation for each in other.sentences)
                if other.score <= next(iter(own.values())).score and not (
                    other.warnings or is_copy
                ):
                    own.setdefault(other.text, other)
        return [sorted(own.values(), key=lambda each: -each.score)[:count] for own in found]

    def for_segments(self, task: str, options: TranslateOptions) -> SegmentTranslator:
        """What translates the segments of a document."""
        return self._for_segments(task, options, self._of_rank(options.search, 0, {}))

    def score(self, sources: Sequence[str], targets: Sequence[str]) -> list[float]:
        for source in filter(str.strip, sources):
            self.split_task(source)  # refuses one that names no task
        return self.engine.score(self.normalize(sources), targets)

    def alignment(
        self, text: str, translation: str, most_tokens: int, as_pieces: bool = False
    ) -> Alignment:
        """The cross-attention between a text and a translation of it.

        The tokens are named for a plot, or `as_pieces` just as the vocabulary has them.
        """
        if not self.engine.has_attention:
            raise InputError(
                "this model gives no attention weights: train a Transformer to see them"
            )
        (text,) = self.normalize([text])
        sides = zip(self.engine.subwords, (text, translation), strict=True)
        source, target = (
            (own.pieces if as_pieces else own.labels)([*own.encode([side])[0], END_ID])
            for own, side in sides
        )
        if len(source) > most_tokens:
            raise InputError(f"attention takes at most {most_tokens} tokens: give a sentence")
        return Alignment(translation, source, target, *self.engine.attention([(text, translation)]))

    def normalize(self, texts: Sequence[str]) -> list[str]:
        if self.manifest.generation:  # a published tokeniser normalises by itself
            return list(texts)
        return self._pipeline("").source.normalize(NUMPY, NUMPY.texts(texts)).tolist()

    def target_language(self, task: str) -> str | None:
        """The model's, or the one that a task's prefix ends in, as "to French:" does."""
        return primary_code(task.split()[-1].strip(":<>[]")) if task else self.manifest.target

    def translates(self, task: str) -> bool:
        if task:
            return self.target_language(task) is not None
        return is_translation(self.manifest, self._pipeline(task).source)

    def split_task(self, line: str) -> tuple[str, str]:
        """The prefix that names a line's task, if the model has several, and the rest."""
        prefixes = self.manifest.prefixes
        if not prefixes:
            return "", line
        found = [prefix for prefix in prefixes if _begins_with(line.lstrip(), prefix)]
        if not found:
            choices = ", ".join(map(repr, prefixes))
            raise InputError(f"begin each line with its task, or give --prefix: one of {choices}")
        prefix = max(found, key=len)
        return prefix, line.lstrip().removeprefix(prefix).removeprefix(" ")

    def _of_rank(
        self, options: SearchOptions, rank: int, beams: dict[Request, list[Output]]
    ) -> Translate:
        """A search for the outputs of one rank. `beams` remembers them, so none is made twice."""

        def search(requests: Sequence[Request]) -> list[Output]:
            new = [request for request in dict.fromkeys(requests) if request not in beams]
            beams.update(zip(new, self.search(new, options), strict=True))
            return [beams[request][: rank + 1][-1] for request in requests]

        return search

    def _translate(
        self,
        texts: Sequence[str],
        options: TranslateOptions,
        target_prefixes: Sequence[str],
        search: Translate,
    ) -> list[Translation]:
        lines = [text.split("\n") for text in texts]
        by_task = defaultdict(list)
        for index, own in enumerate(lines):
            prefix = target_prefixes[index] if target_prefixes else ""
            for number, line in enumerate(own):
                if line.strip():
                    task, line = self.split_task(line)
                    by_task[task].append((index, number, line, prefix))
                    prefix = ""
        sentences: list[list[SentencePair]] = [[] for _ in texts]
        for task, jobs in by_task.items():
            indices, numbers, sources, prefixes = zip(*jobs, strict=True)
            if options.raw or not self.translates(task):
                found = self._translate_raw(task, sources, prefixes, options, search)
            else:
                translate = self._for_segments(task, options, search)
                found = translate([[source] for source in sources], prefixes)
            for index, number, translation in zip(indices, numbers, found, strict=True):
                lines[index][number] = translation.text
                sentences[index] += translation.sentences
        return [
            Translation(["\n".join(own)], each) for own, each in zip(lines, sentences, strict=True)
        ]

    def _translate_raw(
        self,
        task: str,
        lines: Sequence[str],
        prefixes: Sequence[str],
        options: TranslateOptions,
        search: Translate,
    ) -> list[Translation]:
        """Gives the model each line as it is, or with `split` each of its sentences."""
        if options.glossary:
            raise InputError("a glossary needs a task that translates, and not raw output")
        requests = list(map(Request, self.normalize(lines), prefixes))
        outputs = self._in_parts(task, search, bool(options.split), requests)
        return [
            Translation([text], [SentencePair(line, text, score, TRUNCATED if is_cut else None)])
            for line, (text, score, is_cut) in zip(lines, outputs, strict=True)
        ]

    def _for_segments(
        self, task: str, options: TranslateOptions, search: Translate
    ) -> SegmentTranslator:
        split = options.split is not False
        most = self._room(task, self.manifest.longest_source) if split else _LONGEST_UNSPLIT
        search, align = partial(self._in_parts, task, search, False), partial(self._align, task)
        return SegmentTranslator(self._pipeline(task), search, align, most, options.glossary, split)

    def _in_parts(
        self, task: str, search: Translate, split: bool, requests: Sequence[Request]
    ) -> list[Output]:
        """Searches with the task's prefix. What is too long for the model goes in parts."""
        texts, manifest = NUMPY.texts(text for text, _ in requests), self.manifest
        parts, rows = NUMPY.split(cutting.split_sentences(NUMPY, texts) if split else texts, CUT)
        most = self._room(task, manifest.longest_source if split else manifest.max_length)
        count = self._pipeline(task).counts[0]
        parts, rows = cutting.cut_long(NUMPY, parts, rows, count, most)
        asked = [
            Request(f"{task} {part.rstrip(JOINT).strip()}".lstrip(), "" if n else requests[row][1])
            for part, row, n in zip(parts, rows, NUMPY.occurrence(rows), strict=True)
        ]
        outputs = search(asked)
        if len(outputs) == len(requests):
            return list(outputs)
        texts = NUMPY.join(
            NUMPY.texts(each.text.strip() for each in outputs), rows, len(requests), JOINT
        )
        grouped: list[list[Output]] = [[] for _ in requests]
        for row, output in zip(rows, outputs, strict=True):
            grouped[row].append(output)
        return [
            Output(
                text,
                sum(each.score for each in own) / len(own),
                any(each.truncated for each in own),
            )
            for text, own in zip(cutting.respace(NUMPY, texts), grouped, strict=True)
        ]

    def _align(self, task: str, pairs: Sequence[tuple[str, str]]) -> list[np.ndarray]:
        """Each pair's cross-attention, or nothing if the model has none or the pair is long."""
        source, target = self.engine.subwords
        pairs = [(f"{task} {old}".lstrip(), new) for old, new in pairs]
        most = min(_LONGEST_TO_ALIGN, self.manifest.max_length) if self.engine.has_attention else 0
        fitting = [
            pair for pair in pairs if max(source.count(pair[0]), target.count(pair[1])) < most
        ]
        maps = dict(zip(fitting, self.engine.attention(fitting), strict=True))
        first = source.count(task)
        return [maps[pair][..., :-1, first:-1] if pair in maps else np.zeros(0) for pair in pairs]

    def _room(self, task: str, tokens: int) -> int:
        return tokens - self.engine.subwords[0].count(task)

    def _pipeline(self, task: str) -> Pipeline:
        if task not in self._pipelines:
            source, target = self.engine.subwords
            languages = self.manifest.source, self.target_language(task)
            lexicons = lexicon_of(source, languages[0]), lexicon_of(target, languages[1])
            counts = partial(_count, source), partial(_count, target)
            self._pipelines[task] = Pipeline(NUMPY, lexicons, counts, self.manifest.placeholders)
        return self._pipelines[task]


def _count(tokenizer: Any, texts: Array) -> Array:
    return np.array([tokenizer.count(text) if text else 0 for text in texts], int)


def _begins_with(line: str, prefix: str) -> bool:
    """As whole words, so that "de" does not begin "dear". Chinese needs no space."""
    border = line[len(prefix) - 1 : len(prefix) + 1]
    is_inside_word = len(border) == 2 and border.isascii() and border.isalnum()
    return line.startswith(prefix) and not is_inside_word
