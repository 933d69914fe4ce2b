"""A saved translator, for use from Python."""

from __future__ import annotations

import math
import os
import warnings
from collections.abc import Iterable, Iterator, Sequence
from itertools import compress
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from tf_transformer.errors import InputError
from tf_transformer.export.folders import find_saved_model
from tf_transformer.export.manifest import DEFAULT_BEAM_SIZE, MAX_BEAM_SIZE
from tf_transformer.tasks.runner import Runner, SavedRunner
from tf_transformer.text.sentences import join_sentences, split_in_two, split_sentences
from tf_transformer.text.special_ids import END_ID, START_ID

if TYPE_CHECKING:
    import keras


class Alignment(NamedTuple):
    """Where the decoder looked as it generated each piece of a translation."""

    translation: str
    source: list[str]
    target: list[str]
    weights: np.ndarray  # (layers, heads, target, source)


class Translator:
    """Translates text. Make one with `Translator.load`, or with `Translator.from_model`.

    Attributes:
        source, target: The two languages.
        prefixes: For a model of several tasks, what a line must begin with to choose one.
        tokenizer: The `Tokenizer` of both, or of the source if `target_tokenizer` is another.

    >>> from tf_transformer import Translator
    >>> translator = Translator.load("zh-en")
    >>> translator.translate(["我想跑步"], beam_size=4)
    ['I want to run.']
    """

    def __init__(self, folder: Path | Runner) -> None:
        self._runner = (
            folder if isinstance(folder, Runner) else SavedRunner(folder, translates=True)
        )
        self._manifest, self.tokenizer = self._runner.manifest, self._runner.tokenizer
        self.source, self.target = self._manifest.source, self._manifest.target
        self.prefixes, self.target_tokenizer = (
            self._manifest.prefixes,
            self._runner.output_tokenizer,
        )

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Translator:
        """Opens a run folder, a SavedModel folder, or a shipped translator such as `"zh-en"`."""
        runner = SavedRunner(find_saved_model(path), translates=True)
        _ = runner.signatures  # a damaged graph is refused now, and not at its first use
        return cls(runner)

    @classmethod
    def from_model(
        cls, model: keras.Model, tokenizer: Any, *, source: str = "source", target: str = "target"
    ) -> Translator:
        """Makes a translator of any fitted Keras model from `(source_ids, target_ids)` to logits.

        The ids are those of `translation_batches`. A `Transformer` decodes with its KV cache. Any
        other model is run on the whole target at each step, which is slower. The translator
        follows the model's weights, so it may be made once and used while training goes on.

        Args:
            tokenizer: A `Tokenizer`, or a `(source, target)` pair of them.
            source, target: The languages, such as `"pt"` and `"en"`.

        >>> from tf_transformer import Translator
        >>> shipped = Translator.load("zh-en")
        >>> own = Translator.from_model(shipped.model, shipped.tokenizer, source="zh", target="en")
        >>> own.translate("我想跑步", beam_size=1)
        'I want to run.'
        """
        from tf_transformer.tasks.live import LiveRunner
        from tf_transformer.tasks.translate.own_model import bundle_of

        return cls(LiveRunner(bundle_of(model, tokenizer, source, target)))

    def translate(
        self,
        texts: str | Iterable[str],
        beam_size: int = DEFAULT_BEAM_SIZE,
        *,
        length_penalty: float | None = None,
        split: bool = True,
    ) -> Any:
        """Translates a string into a string, or several into a list. Line breaks are kept.

        An output that meets its length limit before it ends gives a warning that names its text.

        Args:
            texts: Sentences or paragraphs.
            beam_size: 1 is greedy search. At most 64.
            length_penalty: Higher favours longer outputs. Defaults to the model's own.
            split: Translates sentence by sentence, and cuts a sentence that is longer than any
                in training into clauses. Without it, only a line over 1,024 tokens is cut.
        """
        if isinstance(texts, str):
            return self.translate([texts], beam_size, length_penalty=length_penalty, split=split)[0]
        # texts → lines → parts
        layout = [[self._parts(line, split) for line in _lines(text)] for text in texts]
        parts = [part for lines in layout for line in lines for part in line]
        outputs = iter(self._translate_parts(parts, beam_size, length_penalty))
        return [
            "\n".join(join_sentences([next(outputs) for _ in line]) for line in lines)
            for lines in layout
        ]

    def evaluate(
        self,
        pairs: Any,
        beam_size: int = DEFAULT_BEAM_SIZE,
        *,
        tokenize: str | None = None,
    ) -> dict[str, Any]:
        """Scores the translator: `bleu` and `chrf`, their `signature`s, and the `sentences`.

        Each source is translated whole, as it is for published scores.

        Args:
            pairs: `(source, reference)` pairs, or any other data that `train` takes.
            tokenize: sacreBLEU's tokeniser. By default the target language chooses it.

        >>> from tf_transformer import Translator
        >>> round(Translator.load("zh-en").evaluate([("我想跑步", "I want to run.")])["chrf"])
        100
        """
        from tf_transformer.data.parallel.corpus import read_corpus
        from tf_transformer.tasks.translate.metrics import Metrics

        corpus = read_corpus(pairs, self.source, self.target, default_split="test")
        if corpus.skipped:
            reasons = ", ".join(f"{count:,} ({why})" for why, count in corpus.skipped.items())
            warnings.warn(f"not scored: {reasons}", stacklevel=2)
        sources, references = zip(*corpus.pairs, strict=True)
        metrics = Metrics(references, corpus.target, tokenize)
        return metrics(self.translate(sources, beam_size, split=False))

    def attention(self, text: str, beam_size: int = DEFAULT_BEAM_SIZE) -> Alignment:
        """Translates a text whole, and returns `translation`, the `source` and `target` pieces,
        and the cross-attention `weights`, shaped `(layers, heads, target, source)`.

        >>> from tf_transformer import Translator
        >>> Translator.load("zh-en").attention("我想跑步").weights.ndim
        4
        """
        if not self._runner.bundle.model.has_cross_attention:
            raise InputError(
                "this model gives no attention weights: train a Transformer to see them"
            )
        translation = self.translate(text, beam_size, split=False)
        source = [*self.tokenizer.encode([text])[0], END_ID]
        target = [*self.target_tokenizer.encode([translation])[0], END_ID]
        if len(source) > (most := self._manifest.max_length):
            raise InputError(f"attention takes at most {most} tokens: give a sentence")
        inputs = np.array([source]), np.array([[START_ID, *target[:-1]]])
        _, weights = self.model(inputs, return_attention_scores=True)
        labels = self.tokenizer.labels(source), self.target_tokenizer.labels(target)
        return Alignment(translation, *labels, np.array(weights["cross"][0]))

    @property
    def model(self) -> keras.Model:
        """The Keras model, to study or train. After `load`, it has a copy of the weights.

        >>> from tf_transformer import Translator
        >>> Translator.load("zh-en").model.count_params() > 1_000_000
        True
        """
        model = self._runner.bundle.model
        return getattr(model, "keras_model", model)

    def export(
        self,
        folder: str | os.PathLike[str],
        format: str = "savedmodel",
        quantization: str = "float32",
    ) -> None:
        """Writes a new folder with the weights that `self.model` has now.

        After `load`, `translate` keeps to the weights that were loaded: load the export to use
        new ones.

        Args:
            format: `"savedmodel"` or `"ctranslate2"`.
            quantization: `"float32"`, or `"int8"` for CTranslate2.
        """
        from tf_transformer.tasks.exporting import export

        export(self._runner, Path(folder), format, quantization)

    def _parts(self, line: str, split: bool) -> list[str]:
        if not line.strip():
            return []
        prefix, line = self._without_prefix(line)
        sentences = split_sentences(line) if split else [line]
        limit = self._manifest.longest_source if split else self._manifest.max_length
        limit -= self.tokenizer.count(prefix)
        parts = (part for sentence in sentences for part in self._cut(sentence.strip(), limit))
        return [prefix + part for part in parts if part or not prefix]

    def _without_prefix(self, line: str) -> tuple[str, str]:
        """The task's prefix, which each of the line's sentences needs, and the rest."""
        if not self.prefixes:
            return "", line
        found = [prefix for prefix in self.prefixes if _begins_with(line.lstrip(), prefix)]
        if not found:
            choices = ", ".join(map(repr, self.prefixes))
            raise InputError(f"begin each line with its task, or give --prefix: one of {choices}")
        prefix = max(found, key=len)
        return f"{prefix} ", line.lstrip().removeprefix(prefix)

    def _cut(self, text: str, max_tokens: int) -> Iterator[str]:
        if self.tokenizer.count(text) < max_tokens or len(text) < 2:
            yield text
        else:
            for half in split_in_two(text):
                yield from self._cut(half.strip(), max_tokens)

    def _translate_parts(
        self, parts: Sequence[str], beam_size: int, length_penalty: float | None
    ) -> list[str]:
        if not isinstance(beam_size, int | np.integer) or not 1 <= beam_size <= MAX_BEAM_SIZE:
            raise InputError(f"the beam size must be 1 to {MAX_BEAM_SIZE}, not {beam_size!r}")
        penalty = self._manifest.length_penalty if length_penalty is None else length_penalty
        if not 0 <= penalty < math.inf:
            raise InputError(f"the length penalty must be 0 or more, not {penalty}")
        if not parts:
            return []
        inputs = {"text": parts, "length_penalty": float(penalty)}
        if beam_size == 1:
            results = self._runner.call("greedy", **inputs)
        else:
            results = self._runner.call("beam", **inputs, beam_size=int(beam_size))
        for part in compress(parts, results["truncated"]):
            message = f"the translation of {part[:60]!r} was cut at its length limit"
            warnings.warn(message, stacklevel=3)
        return results["translation"]


def _lines(text: str) -> list[str]:
    if not isinstance(text, str):
        raise InputError(f"texts must be strings, not {type(text).__name__}")
    try:
        text.encode()
    except UnicodeEncodeError as error:
        raise InputError(f"character {error.start + 1} of a text is not valid Unicode") from None
    return text.split("\n")


def _begins_with(line: str, prefix: str) -> bool:
    """As whole words, so that "de" does not begin "dear". Chinese needs no space."""
    border = line[len(prefix) - 1 : len(prefix) + 1]
    is_inside_word = len(border) == 2 and border.isascii() and border.isalnum()
    return line.startswith(prefix) and not is_inside_word
