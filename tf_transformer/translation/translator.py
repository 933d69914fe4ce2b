"""A saved translator, for use from Python."""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from tf_transformer.documents.markup import Segment
from tf_transformer.errors import InputError
from tf_transformer.export.folders import find_translator
from tf_transformer.export.manifest import MAX_BEAM_SIZE
from tf_transformer.text.pairs import tokenizer_pair
from tf_transformer.translation.engine import Engine, open_engine, require_within
from tf_transformer.translation.glossary import read_glossary
from tf_transformer.translation.segments import Translation
from tf_transformer.translation.texts import Alignment, TextTranslator, TranslateOptions

if TYPE_CHECKING:
    import keras

Glossary: TypeAlias = "Mapping[str, str] | str | os.PathLike[str] | None"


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

    def __init__(self, folder: Path | Engine) -> None:
        self._engine = folder if isinstance(folder, Engine) else open_engine(folder)
        self._texts, manifest = TextTranslator(self._engine), self._engine.manifest
        self.source, self.target = manifest.source, manifest.target
        self.prefixes = manifest.prefixes

    @classmethod
    def load(
        cls, path: str | os.PathLike[str], *, source: str | None = None, target: str | None = None
    ) -> Translator:
        """Opens a run folder, a SavedModel, a LiteRT export, or a shipped name, as `"zh-en"`.

        A name on the Hugging Face hub, as `"Helsinki-NLP/opus-mt-zh-en"`, is imported once into a
        cache. `source` and `target` choose the languages of a multilingual one.
        """
        return cls(find_translator(path, source, target, must_match=True))

    @property
    def tokenizer(self) -> Any:
        return self._engine.tokenizers[0]

    @property
    def target_tokenizer(self) -> Any:
        return self._engine.tokenizers[1]

    @classmethod
    def from_model(
        cls,
        model: keras.Model,
        tokenizer: Any,
        *,
        source: str = "source",
        target: str = "target",
        start_token: str | None = None,
        end_token: str | None = None,
        source_frame: str | None = None,
    ) -> Translator:
        """Makes a translator of any fitted Keras model from source ids and target ids to logits.

        A model whose decoder is made of our layers decodes with a KV cache. Any other is run on
        the whole target at each step, which is slower. The translator follows the model's
        weights, so it may be made once and used while training goes on.

        Args:
            tokenizer: A `Tokenizer`, a `keras.layers.TextVectorization`, or KerasHub's WordPiece
                or SentencePiece tokeniser. Or a `(source, target)` pair of any of them.
            source, target: The languages, such as `"pt"` and `"en"`.
            start_token, end_token: What a target begins and ends with. They default to
                SentencePiece's own, or to `[start]` and `[end]`, or `[START]` and `[END]`.
            source_frame: Which of those two a source had in training: `"none"`, `"end"` or
                `"start_end"`. The default is `"end"` for a `Tokenizer`, and for any other what
                it adds by itself.

        >>> from tf_transformer import Translator
        >>> shipped = Translator.load("zh-en")
        >>> own = Translator.from_model(shipped.model, shipped.tokenizer, source="zh", target="en")
        >>> own.translate("我想跑步", beam_size=1)
        'I want to run.'
        """
        from tf_transformer.translation.own_model import bundle_of

        tokenizers = tokenizer_pair(tokenizer, start_token, end_token, source_frame)
        return cls(Engine(bundle_of(model, tokenizers, source, target)))

    def translate(
        self,
        texts: str | Iterable[str],
        beam_size: int | None = None,
        *,
        length_penalty: float | None = None,
        split: bool = True,
        glossary: Glossary = None,
        target_prefix: str | Sequence[str] = "",
        no_repeat_ngram_size: int = 0,
        raw: bool = False,
    ) -> Any:
        """Translates a string into a string, or several into a list.

        Line breaks, indentation, placeholders, addresses, numbers and tags are kept. An output that
        meets its length limit, loops or is far too short gives a warning that quotes its source.

        Args:
            texts: Sentences or paragraphs.
            beam_size: 1 is greedy search. At most 64. Defaults to 4, or a published model's own.
            length_penalty: Higher favours longer outputs. Defaults to the model's own.
            split: Translates sentence by sentence, and a long sentence clause by clause. Without
                it, a line is cut only if it has over 1,024 tokens or the model loses a span.
            glossary: Terms and the translations to force for them: a dict, or a table's path.
            target_prefix: What each translation must begin with, or one such text for each.
            no_repeat_ngram_size: No run of this many tokens comes twice in a sentence. 0 is off.
            raw: Gives the model each sentence as it is, and returns the model's own output.

        >>> from tf_transformer import Translator
        >>> translator = Translator.load("en-fr")
        >>> text = translator.translate("Put %(item)s in the cart.", glossary={"cart": "panier"})
        >>> "%(item)s" in text and "panier" in text
        True
        """
        search = self._texts.search_options(beam_size, length_penalty, no_repeat_ngram_size)
        options = TranslateOptions(search, bool(split), self._terms(glossary), raw)
        sources, prefixes = _listed(texts, target_prefix)
        results = self._texts.translate(sources, options, prefixes)
        _warn(results)
        return results[0].text if isinstance(texts, str) else [each.text for each in results]

    def alternatives(
        self,
        text: str | Iterable[str],
        count: int = 3,
        *,
        beam_size: int | None = None,
        length_penalty: float | None = None,
        glossary: Glossary = None,
        target_prefix: str | Sequence[str] = "",
        no_repeat_ngram_size: int = 0,
        raw: bool = False,
    ) -> Any:
        """Up to `count` different `(translation, score)` of a string, or such a list for each.

        The first is what `translate` gives, whose arguments these are. A score is the search's:
        higher is better, and a text of several sentences has their mean.

        >>> from tf_transformer import Translator
        >>> best, other = Translator.load("zh-en").alternatives("我想跑步", count=2)
        >>> best[0], best[1] >= other[1]
        ('I want to run.', True)
        """
        require_within(count, 1, MAX_BEAM_SIZE, "the count of alternatives")
        search = self._texts.search_options(beam_size, length_penalty, no_repeat_ngram_size)
        options = TranslateOptions(search, True, self._terms(glossary), raw)
        sources, prefixes = _listed(text, target_prefix)
        ranked = self._texts.alternatives(sources, int(count), options, prefixes)
        _warn(best for best, *_ in ranked)
        found = [[(each.text, each.score) for each in own] for own in ranked]
        return found[0] if isinstance(text, str) else found

    def score(self, sources: str | Iterable[str], targets: str | Iterable[str]) -> Any:
        """How likely the model finds each given translation: its mean log-probability by token.

        Two strings give a number, and two lists a list. A pair whose source is blank, or that is
        longer than the model takes, gets `-inf`.

        >>> from tf_transformer import Translator
        >>> translator = Translator.load("en-fr")
        >>> right, wrong = translator.score(["Thank you."] * 2, ["Merci.", "Un chat."])
        >>> wrong < right < 0
        True
        """
        sides = [_listed(side, "")[0] for side in (sources, targets)]
        if len(sides[0]) != len(sides[1]):
            raise InputError(
                "give one target for each source, not {1} for {0}".format(*map(len, sides))
            )
        scores = self._texts.score(*sides)
        return scores[0] if isinstance(sources, str) else scores

    def translate_file(
        self,
        source: str | os.PathLike[str],
        out: str | os.PathLike[str],
        beam_size: int | None = None,
        *,
        glossary: Glossary = None,
        no_repeat_ngram_size: int = 0,
        prefix: str | None = None,
        encoding: str | None = None,
        progress: bool = True,
    ) -> None:
        """Translates the prose of a document, and leaves its code, markup and timings as they are.

        Args:
            source: Plain text, Markdown, HTML, SRT, WebVTT, PO or XLIFF, by its suffix.
            out: Where the translation goes, once it is whole. Never `source` itself.
            prefix: The task, for a model of several.
            encoding: The source's, if it is not Unicode and is unclear.
            progress: Whether a long file shows a progress bar on stderr.

        >>> import tempfile
        >>> from pathlib import Path
        >>> from tf_transformer import Translator
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     source, out = Path(folder, "note.md"), Path(folder, "note.en.md")
        ...     _ = source.write_text("# 我想跑步", "utf-8")
        ...     Translator.load("zh-en").translate_file(source, out)
        ...     out.read_text()
        '# I want to run.'
        """
        from tf_transformer.documents.files import translate_document

        task, rest = self._texts.split_task(" ".join((prefix or "").split()))
        if rest:
            raise InputError(f"this model has no task {prefix!r}")
        search = self._texts.search_options(beam_size, None, no_repeat_ngram_size)
        options = TranslateOptions(search, glossary=self._terms(glossary))
        translate_segments = self._texts.for_segments(task, options)
        doubtful: list[Translation] = []

        def translate(segments: Sequence[Segment]) -> list[Segment]:
            translations = translate_segments(segments)
            doubtful.extend(each for each in translations if each.warnings)
            return [each.segment for each in translations]

        languages = self.source, self._texts.target_language(task) or self.target
        translate_document(
            Path(source), Path(out), translate, *languages, encoding=encoding, progress=progress
        )
        _warn(doubtful)

    def evaluate(
        self,
        pairs: Any,
        beam_size: int | None = None,
        *,
        tokenize: str | None = None,
        raw: bool = False,
    ) -> dict[str, Any]:
        """Scores the translator: `bleu` and `chrf`, their `signature`s, and the `sentences`.

        Each source is translated whole, as it is for published scores.

        Args:
            pairs: `(source, reference)` pairs, or any other data that `train` takes.
            tokenize: sacreBLEU's tokeniser. By default the target language chooses it.
            raw: Whether to score the model's own output, without the text pipeline.

        >>> from tf_transformer import Translator
        >>> round(Translator.load("zh-en").evaluate([("我想跑步", "I want to run.")])["chrf"])
        100
        """
        from tf_transformer.data.parallel.corpus import read_corpus
        from tf_transformer.translation.metrics import Metrics

        corpus = read_corpus(pairs, self.source, self.target, default_split="test")
        if corpus.skipped:
            reasons = ", ".join(f"{count:,} ({why})" for why, count in corpus.skipped.items())
            warnings.warn(f"not scored: {reasons}", stacklevel=2)
        sources, references = zip(*corpus.pairs, strict=True)
        metrics = Metrics(references, corpus.target, tokenize)
        return metrics(self.translate(sources, beam_size, split=False, raw=raw))

    def attention(self, text: str, beam_size: int | None = None) -> Alignment:
        """Translates a text whole and raw. Returns `translation`, the `source` and `target` pieces,
        and the cross-attention `weights`, shaped `(layers, heads, target, source)`.

        >>> from tf_transformer import Translator
        >>> Translator.load("zh-en").attention("我想跑步").weights.ndim
        4
        """
        translation = self.translate(text, beam_size, split=False, raw=True)
        return self._texts.alignment(text, translation, self._engine.manifest.max_length)

    @property
    def model(self) -> keras.Model:
        """The Keras model, to study or train. After `load`, it has a copy of the weights.

        >>> from tf_transformer import Translator
        >>> Translator.load("zh-en").model.count_params() > 1_000_000
        True
        """
        return self._engine.bundle.keras_model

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
            format: `"savedmodel"`, `"litert"`, `"ctranslate2"` or `"transformers"`.
            quantization: `"float32"`, or `"int8"` for LiteRT and CTranslate2.
        """
        from tf_transformer.translation.exporting import export

        export(self._engine, Path(folder), format, quantization)

    def _terms(self, glossary: Glossary) -> Mapping[str, str]:
        if isinstance(glossary, str | os.PathLike):
            return read_glossary(glossary, self.source, self.target)
        return {} if glossary is None else glossary


def _listed(
    texts: str | Iterable[str], target_prefix: str | Sequence[str]
) -> tuple[list[str], list[str]]:
    """The texts, and the target prefix of each."""
    texts = [_checked(text) for text in ([texts] if isinstance(texts, str) else texts)]
    prefixes: Any = target_prefix or ""
    prefixes = prefixes if isinstance(prefixes, list | tuple) else [prefixes] * len(texts)
    if len(prefixes) != len(texts):
        raise InputError(f"give one target prefix, or {len(texts)}, not {len(prefixes)}")
    return texts, [" ".join(_checked(prefix).split()) for prefix in prefixes]


def _checked(text: str) -> str:
    """`text`, unless it is not a string of valid Unicode."""
    if not isinstance(text, str):
        raise InputError(f"texts must be strings, not {type(text).__name__}")
    try:
        text.encode()
    except UnicodeEncodeError as error:
        raise InputError(f"character {error.start + 1} of a text is not valid Unicode") from None
    return text


def _warn(results: Iterable[Translation]) -> None:
    for result in results:
        for warning in result.warnings:
            warnings.warn(warning, stacklevel=3)
