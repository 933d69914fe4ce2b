"""Takes a caller's texts line by line through the pipeline, each for the task that it names."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from statistics import fmean
from typing import NamedTuple

import numpy as np

from tf_transformer.data.languages import primary_code
from tf_transformer.errors import InputError
from tf_transformer.tasks.runner import Runner
from tf_transformer.tasks.translate.engine import Engine
from tf_transformer.tasks.translate.lexicon import lexicon_of
from tf_transformer.text.pipeline.layout import cut_long
from tf_transformer.text.pipeline.model import Model, Output, Request, Translate
from tf_transformer.text.pipeline.pipeline import Pipeline, SentencePair, Translation
from tf_transformer.text.pipeline.raw import in_parts, translate_raw


@dataclass(frozen=True)
class Treatment:
    """What the pipeline does. See `Translator.translate`."""

    split: bool = True
    glossary: Mapping[str, str] | None = None
    raw: bool = False


class Result(NamedTuple):
    """A whole text's translation."""

    text: str
    score: float
    warnings: list[str]
    sentences: list[SentencePair]


class Lines:
    """The text pipeline for one translator."""

    def __init__(self, runner: Runner, engine: Engine) -> None:
        self._runner, self._manifest, self._engine = runner, runner.manifest, engine

    def translate(
        self,
        texts: Sequence[str],
        target_prefixes: Sequence[str],
        translate: Translate,
        treatment: Treatment,
    ) -> list[Result]:
        """Each text's translation, with its line breaks."""
        lines = [text.split("\n") for text in texts]
        by_task = defaultdict(list)
        for index, (own, target_prefix) in enumerate(zip(lines, target_prefixes, strict=True)):
            for number, line in enumerate(own):
                if line.strip():
                    task, line = self.split_task(line)
                    by_task[task].append((index, number, line, target_prefix))
                    target_prefix = ""
        done: list[list[Translation]] = [[] for _ in texts]
        for task, jobs in by_task.items():
            indices, numbers, sources, prefixes = zip(*jobs, strict=True)
            found = self._translate_task(task, sources, prefixes, translate, treatment)
            for index, number, translation in zip(indices, numbers, found, strict=True):
                lines[index][number] = "".join(map(str, translation.segment))
                done[index].append(translation)
        return [
            Result(
                "\n".join(own),
                fmean(each.score for each in translations) if translations else 0.0,
                [warning for each in translations for warning in each.warnings],
                [sentence for each in translations for sentence in each.sentences],
            )
            for own, translations in zip(lines, done, strict=True)
        ]

    def model(self, task: str, translate: Translate) -> Model:
        """The model of one task, whose prefix then goes before each sentence."""
        (tokenizer, target_tokenizer), start = self._runner.subwords, f"{task} " if task else ""
        skipped = tokenizer.count(task)

        def translate_task(requests: Sequence[Request]) -> Sequence[Output]:
            return translate([request._replace(text=start + request.text) for request in requests])

        def align(pairs: Sequence[tuple[str, str]]) -> list[np.ndarray]:
            maps = self._engine.cross_attention([(start + old, new) for old, new in pairs])
            return [weights[..., skipped:] for weights in maps]

        most = self._manifest.max_length - skipped
        fitting = partial(cut_long, count=tokenizer.count, max_tokens=most)
        return Model(
            in_parts(translate_task, fitting),
            source=lexicon_of(tokenizer, self._manifest.source),
            target=lexicon_of(target_tokenizer, self.target_language(task)),
            longest_source=self._manifest.longest_source - skipped,
            align=align,
        )

    def target_language(self, task: str) -> str | None:
        """The model's, or the one that a task's prefix ends in, as "to French:" does."""
        return primary_code(task.split()[-1].strip(":<>[]")) if task else self._manifest.target

    def split_task(self, line: str) -> tuple[str, str]:
        """The prefix that names a line's task, if the model has several, and the rest."""
        prefixes = self._manifest.prefixes
        if not prefixes:
            return "", line
        found = [prefix for prefix in prefixes if _begins_with(line.lstrip(), prefix)]
        if not found:
            choices = ", ".join(map(repr, prefixes))
            raise InputError(f"begin each line with its task, or give --prefix: one of {choices}")
        prefix = max(found, key=len)
        return prefix, line.lstrip().removeprefix(prefix).removeprefix(" ")

    def translates(self, task: str, model: Model) -> bool:
        """The pipeline would spoil another task, such as spelling out dates or adding commas."""
        names = self._manifest.source, self._manifest.target
        if task:
            return model.target.language is not None
        are_languages = all(name in ("source", "target") or primary_code(name) for name in names)
        return are_languages and names[0] != names[1] and model.source.has_letters

    def _translate_task(
        self,
        task: str,
        lines: Sequence[str],
        target_prefixes: Sequence[str],
        translate: Translate,
        treatment: Treatment,
    ) -> list[Translation]:
        model = self.model(task, translate)
        if treatment.raw or not self.translates(task, model):
            if treatment.glossary:
                raise InputError("a glossary needs a task that translates, and not raw output")
            return translate_raw(lines, target_prefixes, model, treatment.split)
        pipeline = Pipeline(model, treatment.glossary, treatment.split)
        return pipeline.translate([[line] for line in lines], target_prefixes)


def checked_text(text: str) -> str:
    """`text`, unless it is not a string of valid Unicode."""
    if not isinstance(text, str):
        raise InputError(f"texts must be strings, not {type(text).__name__}")
    try:
        text.encode()
    except UnicodeEncodeError as error:
        raise InputError(f"character {error.start + 1} of a text is not valid Unicode") from None
    return text


def _begins_with(line: str, prefix: str) -> bool:
    """As whole words, so that "de" does not begin "dear". Chinese needs no space."""
    border = line[len(prefix) - 1 : len(prefix) + 1]
    is_inside_word = len(border) == 2 and border.isascii() and border.isalnum()
    return line.startswith(prefix) and not is_inside_word
