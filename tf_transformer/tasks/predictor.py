"""An imported, pretrained or fine-tuned model, for use from Python."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from tf_transformer.data.labelled.task_files import Row, TaskFile
from tf_transformer.errors import InputError
from tf_transformer.export.folders import find_saved_model
from tf_transformer.export.runner import Runner, SavedRunner
from tf_transformer.tasks.generate import Generate, continuation, log_likelihoods
from tf_transformer.tasks.table import TASKS, LiveRunner, for_task
from tf_transformer.text.published import PublishedTokenizer


class Predictor:
    """Runs what `import_model`, `pretrain` or `finetune` wrote. Make one with `Predictor.load`.

    Attributes:
        task: `"classify"`, `"tag"`, `"answer"`, `"fill-mask"`, `"embed"`, `"generate"` or
            `"summarize"`.
        labels: Those of the first two.

    >>> import pathlib, tempfile
    >>> from tf_transformer import Predictor
    >>> from tf_transformer.training import pretrain
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = (text := pathlib.Path(folder, "text.txt")).write_text("Tom runs fast. " * 99)
    ...     small = {"num_layers": 1, "context": 8, "batch_size": 16, "steps": 1, "verbose": False}
    ...     model = Predictor.load(pretrain(text, f"{folder}/run", objective="mlm", **small))
    ...     len(model.predict("Tom [MASK] fast.")["words"])
    5
    """

    def __init__(self, _runner: Runner) -> None:
        self._runner, self._manifest = _runner, _runner.manifest
        self.task, self.labels = self._manifest.task, self._manifest.labels

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Predictor:
        """Opens a SavedModel's folder, or a run folder."""
        return cls(SavedRunner(find_saved_model(path), translates=False))

    @property
    def model(self) -> Any:
        """A Keras model with a copy of the weights. Pad its ids with -1."""
        return self._runner.bundle.model

    @property
    def tokenizer(self) -> PublishedTokenizer:
        """Its `encode(texts)` gives ids without special tokens, and `pieces(ids)` their pieces."""
        return self._runner.tokenizer

    def predict(self, inputs: str | Iterable[Any]) -> Any:
        """A dict of results for a string, or a list of them for a list.

        An item of the list is a text, or a pair: two texts to classify, or a question and its
        context. It may also be a dict with the names of the signature's inputs.
        """
        if isinstance(inputs, str):
            return self.predict([inputs])[0]
        task, rows = TASKS[self.task], [self._named(item) for item in inputs]
        if len({len(row) for row in rows}) > 1:
            raise InputError("give either single texts or pairs, not both")
        return task.predict(self._runner, rows)

    def generate(
        self,
        prompts: str | Iterable[str],
        max_new_tokens: int | None = None,
        *,
        temperature: float | None = None,
        top_k: int | None = None,
        top_p: float | None = None,
        seed: int = 0,
        beam_size: int | None = None,
    ) -> Any:
        """What the model generates after a prompt, or after each of several, without the prompt.

        Without a temperature it is greedy search, or beam search if `beam_size` is above 1. With
        one it samples as `sample_search` does, and the prompt at index i has the seed `seed + i`.
        What is not given is as a published model's generation_config sets it. If that says nothing,
        the search is greedy, for 64 tokens.
        """
        self._require_generator()
        own = self._manifest.generation
        if temperature is None:
            temperature = own.get("temperature", 0.0) if beam_size in (None, 1) else 0.0
        if beam_size is None:
            beam_size = 1 if temperature else self._manifest.beam_size
        drawing = own if temperature else {}
        top_k = drawing.get("top_k", 0) if top_k is None else top_k
        top_p = drawing.get("top_p", 1.0) if top_p is None else top_p
        max_new_tokens = self._manifest.new_tokens if max_new_tokens is None else max_new_tokens
        rows = [self._named(text) for text in ([prompts] if isinstance(prompts, str) else prompts)]
        if not all(abs(number) < 2**30 for number in (max_new_tokens, top_k, seed, beam_size)):
            raise InputError(f"max_new_tokens, top_k, seed and beam_size must be under {2**30:,}")
        if (temperature and beam_size != 1) or (not temperature and (top_k or top_p != 1)):
            raise InputError("top_k and top_p need a temperature, and beam search takes none")
        if beam_size != 1:
            outputs = self._runner.run(
                "beam", rows, max_new_tokens=max_new_tokens, beam_size=beam_size
            )
        else:
            seeded = [row | {"seed": seed + index} for index, row in enumerate(rows)]
            shares = {"temperature": float(temperature), "top_p": float(top_p)}
            outputs = self._runner.run(
                "sample", seeded, max_new_tokens=max_new_tokens, top_k=top_k, **shares
            )
        texts = [output["output"] for output in outputs]
        return texts[0] if isinstance(prompts, str) else texts

    def choose(self, prompts: Iterable[str], choices: Sequence[str]) -> list[str]:
        """The likeliest choice after each prompt: how few-shot prompting classifies.

        A GPT-2 choice usually begins with a space, as a word after another does.
        """
        self._require_generator()
        texts = [self._manifest.prefix + self._named(prompt)["text"] for prompt in prompts]
        answers, prompt_ids = self.tokenizer.encode(choices), self.tokenizer.encode(texts)
        if not answers or not all(answers):
            raise InputError("give some choices, each with text")
        examples = [
            continuation(self._runner.bundle, ids, answer)
            for ids in prompt_ids
            for answer in answers
        ]
        if any(len(example.inputs[0]) > self._manifest.max_length for example in examples):
            raise InputError(
                f"a prompt has more than {self._manifest.max_length:,} tokens: shorten it"
            )
        scores = log_likelihoods(self.model, examples, rows_at_once=8).reshape(-1, len(choices))
        return [choices[index] for index in scores.argmax(1)]

    def evaluate(
        self,
        data: str | os.PathLike[str],
        *,
        task: str | None = None,
        columns: str | None = None,
        encoding: str | None = None,
        delimiter: str | None = None,
        header: bool | None = None,
        tag_names: str | Sequence[str] | None = None,
        unlabelled: str | None = None,
    ) -> dict[str, Any]:
        """The task's scores on a file, with the count of `rows`, and of those `skipped` by reason.

        `task="summarize"` scores a T5 or BART model that was not fine-tuned for it.
        """
        manifest, runner = for_task(self._manifest, task or self.task), self._runner
        if manifest.task not in (self.task, "summarize"):
            raise InputError(f"this model's head is for {self.task}: fine-tune it for {task} first")
        unlabelled = unlabelled or ("none" if "-1" in self.labels else None)
        file = TaskFile(data, columns, encoding, delimiter, header, tag_names, unlabelled)
        rows = TASKS[manifest.task].read(file)
        if manifest.task != self.task:
            runner = LiveRunner(replace(self._runner.bundle, manifest=manifest))
        scores = TASKS[manifest.task].score(runner, rows)
        return scores | {"rows": len(rows), "skipped": dict(file.skipped)}

    def _require_generator(self) -> None:
        if not isinstance(TASKS[self.task], Generate):
            raise InputError(f"a model for {self.task} generates no text: use predict")

    def _named(self, item: Any) -> Row:
        names = TASKS[self.task].inputs
        forms = [names, ("text", "text_pair")] if self.task == "classify" else [names]
        values = list(item) if isinstance(item, tuple | list) else [item]
        for form in forms:
            if isinstance(item, dict) and item.keys() == {*form}:
                values = [item[name] for name in form]
            if len(values) == len(form) and all(isinstance(value, str) for value in values):
                if any("\ud800" <= letter <= "\udfff" for value in values for letter in value):
                    raise InputError("a text is not valid Unicode")
                return dict(zip(form, values, strict=True))
        wanted = ", or ".join(" and ".join(form) for form in forms)
        raise InputError(f"each input of a model for {self.task} must be its {wanted}, as text")
