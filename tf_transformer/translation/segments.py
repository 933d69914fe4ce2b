"""What `Translator` adds around the pipeline, since a graph cannot do it.

Tags go around the same words in the translation. A glossary's terms and numbers in words are
checked, and forced if the model got them wrong. A translation can be made to begin with a prefix.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import regex
from babel.numbers import format_compact_decimal, format_decimal

from tf_transformer.data.languages import converter
from tf_transformer.documents import icu
from tf_transformer.documents.markup import Segment, Tagged
from tf_transformer.translation import sentences as cutting
from tf_transformer.translation import tags
from tf_transformer.translation.arrays import NUMPY, Array
from tf_transformer.translation.engine import Output, Request
from tf_transformer.translation.glossary import Glossary, whole_word
from tf_transformer.translation.languages import is_unspaced, locale_of
from tf_transformer.translation.marks import Marks, closer_of, kind_of
from tf_transformer.translation.number_words import (
    numbers_in_words,
    with_chinese_idioms_in_digits,
)
from tf_transformer.translation.pipeline import Layout, Pipeline
from tf_transformer.translation.spans import JOINT, Kind, marks

Translate = Callable[[Sequence[Request]], Sequence[Output]]
TRUNCATED, LOOPS, SHORT = "was cut at its length limit", "repeats itself", "is far too short"
UNCHANGED = "is just its source"

_SENTENCES_AT_ONCE = 1024
_TERM, _TAG = (
    regex.compile(f"[{marks(Kind.TERM)}]"),
    regex.compile(f"[{marks(Kind.OPEN, Kind.CLOSE)}]"),
)
_PREFIX = "\ufdd5"  # holds the place of a target prefix in the model's output
# A stretch four times in a row, a word three times, or a letter five times.
_LETTER = r"[^\W\d_]"
_LONG_LOOP = re.compile(rf"(?=.{{0,3}}{_LETTER})(.{{4,60}}?)\1\1\1")
_SHORT_LOOP = re.compile(
    rf"(?=.{{0,3}}{_LETTER})(...?)\1\1\1|\b({_LETTER}+)(?:[ ,-]+\2\b){{2}}|({_LETTER})\3{{4}}"
)


class SentencePair(NamedTuple):
    """One sentence as it was typed, and its translation."""

    source: str
    translation: str
    score: float
    problem: str | None  # in words that can follow "the translation"


class Translation(NamedTuple):
    """A segment's translation."""

    segment: Segment
    sentences: list[SentencePair]

    @property
    def text(self) -> str:
        return "".join(map(str, self.segment))

    @property
    def score(self) -> float:
        """The mean of the model's scores for its sentences."""
        return sum(each.score for each in self.sentences) / max(1, len(self.sentences))

    @property
    def warnings(self) -> list[str]:
        """One for each sentence whose translation is not whole."""
        faulty = (each for each in self.sentences if each.problem)
        return [f"the translation of {each.source[:60]!r} {each.problem}" for each in faulty]


class _Sentence(NamedTuple):
    text: str  # with marks, but without tags
    marks: Marks
    prefix: str


@dataclass
class SegmentTranslator:
    """Takes segments through a model's pipeline.

    Attributes:
        search: Gives the model's output for each sentence.
        align: Gives the cross-attention of pairs, or is None if the model has none.
        most_tokens: A sentence is cut into parts of fewer tokens than this.
        split: Whether to translate sentence by sentence.
    """

    pipeline: Pipeline
    search: Translate
    align: tags.Align | None
    most_tokens: int
    glossary: Mapping[str, str]
    split: bool = True

    def __post_init__(self) -> None:
        self._glossary = Glossary(self.glossary, self.pipeline.source)

    def __call__(
        self, segments: Sequence[Segment], prefixes: Sequence[str] = ()
    ) -> list[Translation]:
        """`prefixes` has what each translation must begin with, if anything."""
        parts: list[Segment] = []
        finishes, starts, own_prefixes = [], [0], {}
        for index, segment in enumerate(segments):
            own_prefixes[len(parts)] = prefixes[index] if prefixes else ""
            finishes.append(icu.expand(segment, parts))
            starts.append(len(parts))
        found = self._translate_segments(parts, own_prefixes)
        translations = [each.segment for each in found]
        return [
            Translation(finish(translations), [s for each in found[a:b] for s in each.sentences])
            for finish, (a, b) in zip(finishes, pairwise(starts), strict=True)
        ]

    def _translate_segments(
        self, segments: Sequence[Segment], prefixes: Mapping[int, str]
    ) -> list[Translation]:
        tables = [Marks() for _ in segments]
        layout = self._lay_out(segments, tables)
        rows = layout.row[layout.is_prose].tolist()
        typed, sentences, own_tags = layout.sentence[layout.is_prose], [], []
        for text, row, earlier in zip(typed, rows, [-1, *rows], strict=False):
            bare, found = tags.strip_tags(text)
            prefix = prefixes.get(row, "") if row != earlier else ""
            sentences.append(_Sentence(bare, tables[row], prefix))
            own_tags.append(found)
        outputs: list[Output] = []
        for start in range(0, len(sentences), _SENTENCES_AT_ONCE):
            outputs += self._translate(sentences[start : start + _SENTENCES_AT_ONCE])
        pairs = [(old.text, new.text) for old, new in zip(sentences, outputs, strict=True)]
        texts = tags.place_all(own_tags, pairs, self.align, self.pipeline.counts)

        done: list[list[SentencePair]] = [[] for _ in segments]
        for source, text, output, row in zip(typed, texts, outputs, rows, strict=True):
            source, text = tables[row].typed(source), _as_text(text, tables[row])
            problem = problem_with(source, output._replace(text=text))
            done[row].append(SentencePair(source, text, output.score, problem))
        joined = self.pipeline.join(layout, NUMPY.texts(texts), len(segments))
        restored = (table.restore(text) for table, text in zip(tables, joined, strict=True))
        return list(map(Translation, restored, done))

    def _lay_out(self, segments: Sequence[Segment], tables: list[Marks]) -> Layout:
        texts = NUMPY.texts(
            table.with_names(
                self._glossary.mark(table.of_segment(segment), table), self.pipeline.bare_spans
            )
            for segment, table in zip(segments, tables, strict=True)
        )
        pieces, rows = self.pipeline.cut(texts, self.most_tokens, self.split)
        parts = [_cut_at_lone_tags(piece) for piece in pieces]
        rows = np.repeat(rows, [len(own) for own in parts] or 0)
        return self.pipeline.lay_out(NUMPY.texts(part for own in parts for part in own), rows)

    def _translate(self, sentences: list[_Sentence]) -> list[Output]:
        """Tries each sentence's versions in turn, until its terms and numbers come out right."""
        versions = [self._versions(sentence) for sentence in sentences]
        outputs: dict[int, Output] = {}
        while pending := [index for index in range(len(sentences)) if index not in outputs]:
            tried = [sentences[index]._replace(text=versions[index].pop(0)) for index in pending]
            for index, output in zip(pending, self._with_prefixes(tried), strict=True):
                text = (
                    output.text
                    if not versions[index]
                    else self._checked(sentences[index], output.text)
                )
                if text is not None:
                    outputs[index] = output._replace(text=_begun_well(sentences[index], text))
        return [outputs[index] for index in range(len(sentences))]

    def _versions(self, sentence: _Sentence) -> list[str]:
        """From the most natural form of a sentence to the one that leaves the model no choice."""
        text, source = sentence.text, self.pipeline.source
        # Only Traditional text is converted, since 著 and 乾 are also Simplified characters.
        if not text.isascii() and any(ord(character) in source.simplified for character in text):
            text = regex.sub(r"\p{Han}+", lambda run: converter("tw2s").convert(run[0]), text)
        if source.language == "zh" and not is_unspaced(self.pipeline.target.language):
            text = with_chinese_idioms_in_digits(text)
        in_digits = self._in_digits(text)
        # The model may know a term already, or copy it from the source (Dinu et al. 2019).
        natural = _TERM.sub(lambda mark: sentence.marks.terms[mark[0]], text)
        hinted = _TERM.sub(lambda mark: str(sentence.marks[mark[0]]), in_digits)
        versions = [natural, hinted, in_digits] if _TERM.search(text) else [text, in_digits]
        return list(dict.fromkeys(versions))

    def _in_digits(self, text: str) -> str:
        locale = locale_of(self.pipeline.source.language)
        for start, end, value in reversed(self._spelled_numbers(text)):
            digits = format_decimal(value, locale=locale)
            if value >= 10_000 and len(str(value).rstrip("0")) <= 4:
                digits = format_compact_decimal(
                    value, format_type="long", locale=locale, fraction_digits=3
                )
            text = text[:start] + (str(value) if value < 10_000 else digits) + text[end:]
        return text

    def _spelled_numbers(self, text: str) -> list[tuple[int, int, int]]:
        """A model seldom gets a single digit wrong, and in Chinese it is often part of a word."""
        source, target = self.pipeline.source.language, self.pipeline.target.language
        found = list(numbers_in_words(text, source)) if locale_of(target) else []
        starts = {start for start, _, value in found if value > 10}
        return [
            each
            for each in found
            if each.value > 10
            or any(
                text.startswith(to, each.end) and each.end + len(to) in starts
                for to in (" to ", "到", "至")
            )
        ]

    def _checked(self, sentence: _Sentence, text: str) -> str | None:
        """A translation with marks for its terms, or None if it lacks a term or a number."""
        if spelled := self._spelled_numbers(sentence.text):
            values = self.pipeline.values_in(text)
            has_currency = any(sentence.text.startswith(("块", "元"), end) for _, end, _ in spelled)
            if any(value not in values for *_, value in spelled):
                return None
            if has_currency and regex.search(r"(?i)dollar|\$", text):
                return None
        wanted: dict[str, list[str]] = {}
        for mark in _TERM.findall(sentence.text):
            wanted.setdefault(str(sentence.marks[mark]).lower(), []).append(mark)
        for term in sorted(wanted, key=len, reverse=True):
            between = regex.split(f"(?i){whole_word(regex.escape(term))}", text)
            if len(between) != len(wanted[term]) + 1:
                return None
            text = "".join(a + b for a, b in zip(between, [*wanted[term], ""], strict=True))
        return text

    def _with_prefixes(self, sentences: list[_Sentence]) -> list[Output]:
        """Sentences with the same target prefix go through the pipeline together."""
        groups: dict[str, list[int]] = {}
        for index, sentence in enumerate(sentences):
            groups.setdefault(sentence.prefix, []).append(index)
        outputs: dict[int, Output] = {}
        for prefix, indices in groups.items():
            texts = [_without_spans_of_prefix(sentences[index]) for index in indices]
            found = self._through_pipeline(texts, prefix)
            for index, text, output in zip(indices, texts, found, strict=True):
                if prefix and output.text.rfind(_PREFIX):  # it was translated in parts
                    (output,) = self._through_pipeline([text], "")
                    rest = cutting.respace(NUMPY, NUMPY.texts([prefix[-1] + JOINT + output.text]))
                    output = output._replace(text=_PREFIX + rest[0][1:])
                if prefix:
                    mark = sentences[index].marks.add(Kind.BREAK, prefix)
                    output = output._replace(text=output.text.replace(_PREFIX, mark))
                outputs[index] = output
        return [outputs[index] for index in range(len(sentences))]

    def _through_pipeline(self, texts: list[str], prefix: str) -> list[Output]:
        def search(shown: Array) -> tuple[Array, Array, Array]:
            found = self.search([Request(text, prefix) for text in shown])
            start = _PREFIX if prefix else ""
            return (
                NUMPY.texts(
                    start + each.text.removeprefix(prefix).replace(_PREFIX, "") for each in found
                ),
                np.array([each.score for each in found], float),
                np.array([each.truncated for each in found], bool),
            )

        drafts = self.pipeline.translate(NUMPY.texts(texts), search, self.split and not prefix)
        return list(map(Output, drafts.text, drafts.score.tolist(), drafts.is_cut.tolist()))


def problem_with(source: str, output: Output) -> str | None:
    """What shows that a translation is not whole, if anything does."""
    if output.truncated:
        return TRUNCATED
    if _loops(output.text.lower()) and not _loops(source.lower()):
        return LOOPS
    old, new = cutting.length(NUMPY, NUMPY.texts([source, output.text]))
    if (
        output.text == source
        and old > 20
        and re.search(rf"{_LETTER}{{2}} [a-z]{{2}}|[^\x00-\u2fff]", source)
    ):
        return UNCHANGED
    return SHORT if 3 * new + 10 < old else None


def _loops(text: str) -> bool:
    # The long pattern is slow. What it matches has at least seven runs of six that came before.
    runs = [text[start : start + 6] for start in range(len(text) - 5)]
    may_be_long = len(runs) - len(set(runs)) >= 7
    return bool(_SHORT_LOOP.search(text) or (may_be_long and _LONG_LOOP.search(text)))


def _as_text(text: str, table: Marks) -> str:
    def flat(segment: Segment) -> str:
        parts = (flat(part.content) if isinstance(part, Tagged) else part for part in segment)
        return "".join(part if isinstance(part, str) else "…" for part in parts)

    return flat(table.restore(text))


def _cut_at_lone_tags(text: str) -> list[str]:
    """Half of a pair of tags stays where it is, between the texts on its two sides."""
    found = list(_TAG.finditer(text))
    openers = {closer_of(tag[0]): tag.span() for tag in found if kind_of(tag[0]) == Kind.OPEN}
    lone = [t.span() for t in found if kind_of(t[0]) == Kind.CLOSE and not openers.pop(t[0], None)]
    cuts = {offset for span in [*lone, *openers.values()] for offset in span}
    return [text[a:b] for a, b in pairwise(sorted({0, *cuts, len(text)}))] if cuts else [text]


def _without_spans_of_prefix(sentence: _Sentence) -> str:
    """A span or a number that the target prefix has already must not come a second time."""
    prefix = sentence.prefix

    def unless_in_prefix(found: regex.Match[str]) -> str:
        nonlocal prefix
        typed = whole_word(regex.escape(_as_text(found[1], sentence.marks)))
        prefix, count = regex.subn(typed, " ", prefix, count=1)
        return "" if count else found[0]

    span = rf" ?([{marks(Kind.COUNT, Kind.TERM)}]|\d+(?:[.,:]\d+)*)"
    return regex.sub(span, unless_in_prefix, sentence.text) if prefix else sentence.text


def _begun_well(sentence: _Sentence, text: str) -> str:
    """A term that begins a sentence's translation gets the capital that the sentence had."""
    if _TERM.match(text) and sentence.marks.typed(sentence.text)[:1].isupper():
        term = str(sentence.marks[text[0]])
        sentence.marks[text[0]] = term[0].upper() + term[1:] if term.islower() else term
    return text
