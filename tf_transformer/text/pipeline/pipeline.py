"""The pipeline's steps, in order.

1. Placeholders, addresses, tags, terms and numbers give way to marks. The rest is normalised.
2. The text is cut into sentences. The gaps between them stay as they are.
3. Each sentence is truecased, its rare names become marks too, and its tags are taken out.
4. The model translates it, with stand-ins for the marks.
5. Tags are placed by alignment, and the spans take the place of their marks.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from statistics import fmean
from typing import NamedTuple

import regex

from tf_transformer.text.markup import Segment
from tf_transformer.text.pipeline import casing, checks, dates, layout, names, numbers, protect
from tf_transformer.text.pipeline.alignment import Pair, align
from tf_transformer.text.pipeline.attempts import Draft, Sentence, translate_sentences
from tf_transformer.text.pipeline.glossary import Glossary
from tf_transformer.text.pipeline.marks import TERM, WORD_LIKE, Kind, Span, Spans
from tf_transformer.text.pipeline.model import Model
from tf_transformer.text.pipeline.tags import place_tags, strip_tags
from tf_transformer.text.pipeline.typography import typography_of
from tf_transformer.text.sentences import join_sentences, whole_word

_SENTENCES_AT_ONCE = 1024
_LONGEST_UNSPLIT = 1024  # tokens
_LINE_BREAK = regex.compile(r"([\n\v\f\r\x1c-\x1e\x85\u2028\u2029])")
_KEPT_SPACE = regex.compile(r"^\s++|(?<!\s)\s++$|(?<!\s)(?=\s*?\t)\s++|\p{Cc}")


class SentencePair(NamedTuple):
    """One sentence as it was typed, and its translation."""

    source: str
    translation: Segment
    problem: str | None  # one of those in `checks`


class Translation(NamedTuple):
    """A segment's translation."""

    segment: Segment
    score: float  # the mean of the model's scores for its sentences
    sentences: list[SentencePair]

    @property
    def warnings(self) -> list[str]:
        """One for each sentence whose translation is not whole."""
        return [checks.warning(old, problem) for old, _, problem in self.sentences if problem]


class Pipeline:
    """Translates text as people write it. Its guarantees hold whatever the model outputs.

    Args:
        glossary: Terms of the source language, each with the translation to force.
        split: Whether to translate sentence by sentence.
    """

    def __init__(
        self, model: Model, glossary: Mapping[str, str] | None = None, split: bool = True
    ) -> None:
        self._model, self._split = model, split
        self._typography = typography_of(model.source)
        self._glossary = Glossary({} if glossary is None else glossary, self._typography)

    def translate(
        self,
        segments: Sequence[Segment],
        target_prefixes: Sequence[str] = (),
    ) -> list[Translation]:
        """Translates all the segments' sentences together, in large batches.

        `target_prefixes` has what each translation must begin with, if anything.
        """
        tables = [Spans() for _ in segments]
        layouts = [self._lay_out(*each) for each in zip(segments, tables, strict=True)]
        prefixes = target_prefixes or [""] * len(segments)
        sentences = [
            sentence
            for each in zip(layouts, tables, prefixes, strict=True)
            for sentence in _sentences_of(*each)
        ]
        drafts: list[Draft] = []
        for start in range(0, len(sentences), _SENTENCES_AT_ONCE):
            drafts += self._translate_typed(sentences[start : start + _SENTENCES_AT_ONCE])
        remaining = iter(drafts)
        return [
            _assembled(parts, [next(remaining) for _ in parts[1::2]], spans)
            for parts, spans in zip(layouts, tables, strict=True)
        ]

    def _lay_out(self, segment: Segment, spans: Spans) -> list[str]:
        """Steps 1 and 2: a gap, and then each sentence with the gap after it."""

        def keep(found: regex.Match[str]) -> str:
            return spans.add(Kind.BREAK, Span(found[0]))

        def mark_line(line: str) -> str:
            if not layout.has_letters(line):
                return regex.sub(r"\P{Cn}+", keep, line)
            line = self._typography(_KEPT_SPACE.sub(keep, line))
            line = casing.with_chinese_stop(line, self._model.source)
            line = protect.mark_identifiers(self._glossary.mark(line, spans), spans)
            line = dates.mark_chinese_dates(line, spans, self._model.target.language)
            return numbers.mark_numbers(line, spans, self._model.target.language)

        text = protect.mark_segment(segment, spans)
        if not layout.has_letters(text):
            return [text]
        text = "".join(map(mark_line, _LINE_BREAK.split(text)))
        most = self._model.longest_source if self._split else _LONGEST_UNSPLIT
        return layout.lay_out(text, spans, self._model.source, most, self._split)

    def _translate_typed(self, typed: Sequence[Sentence]) -> list[Draft]:
        """Steps 3 to 5, for sentences with tags and in any case."""
        sentences, tags = [], []
        for sentence in typed:
            text = casing.truecase(sentence.text, self._model.source)
            text = names.mark_names(text, sentence.spans, self._model.source)
            text, own_tags = strip_tags(_without_spans_of_prefix(text, sentence))
            sentences.append(replace(sentence, text=text))
            tags.append(own_tags)

        drafts = translate_sentences(sentences, self._model, self._split)
        texts = [_begun_well(*each) for each in zip(sentences, drafts, strict=True)]

        tagged = [index for index, own_tags in enumerate(tags) if own_tags]
        pairs = [Pair(sentences[n].text, texts[n], sentences[n].spans) for n in tagged]
        for n, weights in zip(tagged, align(pairs, self._model), strict=True):
            texts[n] = place_tags(tags[n], sentences[n].text, texts[n], weights)
        return [
            draft._replace(text=text.upper() if casing.is_shouted(sentence.text) else text)
            for sentence, draft, text in zip(typed, drafts, texts, strict=True)
        ]


def _sentences_of(parts: list[str], spans: Spans, target_prefix: str) -> list[Sentence]:
    syntax = protect.syntax_of(spans)
    sentences = [Sentence(text, spans, syntax) for text in parts[1::2]]
    if sentences and target_prefix:
        mark = spans.add(Kind.BREAK, Span(target_prefix))
        sentences[0] = replace(sentences[0], target_prefix=mark)
    return sentences


def _assembled(parts: list[str], drafts: list[Draft], spans: Spans) -> Translation:
    sentences = [
        SentencePair(spans.typed(source), spans.restore(draft.text), draft.problem)
        for source, draft in zip(parts[1::2], drafts, strict=True)
    ]
    parts[1::2] = [draft.text for draft in drafts]
    score = fmean(draft.score for draft in drafts) if drafts else 0.0
    return Translation(spans.restore(layout.join(parts)), score, sentences)


def _without_spans_of_prefix(text: str, sentence: Sentence) -> str:
    """A span that the target prefix has already must not come a second time."""
    prefix = sentence.spans.typed(sentence.target_prefix)
    for mark in regex.findall(WORD_LIKE, text) if prefix else ():
        if isinstance(output := sentence.spans[mark].output, str):
            prefix, found = regex.subn(whole_word(regex.escape(output)), " ", prefix, count=1)
            text = text.replace(mark, "") if found else text
    return text


def _begun_well(sentence: Sentence, draft: Draft) -> str:
    """A translation that begins with its target prefix, or with a capital if a term is first."""
    text, spans = draft.text, sentence.spans
    if not text.startswith(sentence.target_prefix):
        return join_sentences([sentence.target_prefix, text.replace(sentence.target_prefix, "")])
    if regex.match(TERM, text) and spans.typed(sentence.text)[:1].isupper():
        term = spans[text[0]]
        if isinstance(term.output, str) and term.output.islower():
            spans[text[0]] = replace(term, output=casing.capitalised_first(term.output))
    return text
