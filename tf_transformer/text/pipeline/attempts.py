"""Gets from a model a translation that has each of its source's marks exactly once.

A sentence is tried whole, with one set of stand-ins after another. Then its clauses are tried
apart. Last, the words around a mark are translated without it, which cannot fail.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import NamedTuple

import regex

from tf_transformer.text.pipeline import casing, checks, layout, numbers, protect
from tf_transformer.text.pipeline.marks import Spans
from tf_transformer.text.pipeline.model import Model, Output, Request
from tf_transformer.text.pipeline.stand_ins import Masking
from tf_transformer.text.sentences import join_sentences

_ATTEMPTS = 5
# A translation under this share of its source's length may lack a clause. It does, if the clauses
# come out this much longer on their own.
_SUSPECT_SHARE, _CONVINCING_GAIN = 0.8, 1.25


@dataclass(frozen=True)
class Sentence:
    """A sentence or a part of one, with marks."""

    text: str
    spans: Spans
    syntax: str  # characters that the model must not add
    target_prefix: str = ""  # the mark of the text that the translation must begin with
    continues: bool = False  # whether it is a later part of a sentence


class Draft(NamedTuple):
    """A translation with the same marks as its source."""

    text: str
    score: float = 0.0
    problem: str | None = None


def translate_sentences(sentences: Sequence[Sentence], model: Model, split: bool) -> list[Draft]:
    """Translates sentences without tags. With `split`, a doubtful one is also tried by clauses."""
    if not sentences:
        return []
    maskings = [Masking(each.text, each.spans, model.source, model.target) for each in sentences]
    wholes = _translate_whole(sentences, maskings, model)
    parts = [
        _parts_to_try(sentence, whole, masking.lost) if split or whole is None else []
        for sentence, whole, masking in zip(sentences, wholes, maskings, strict=True)
    ]
    translated = iter(translate_sentences([part for own in parts for part in own], model, split))
    drafts = []
    for sentence, whole, own in zip(sentences, wholes, parts, strict=True):
        if whole is not None and not own:
            drafts.append(whole)
            continue
        in_parts = _joined([next(translated) for _ in own], sentence, model)
        drafts.append(in_parts if whole is None or _is_better(in_parts, whole) else whole)
    return drafts


def _translate_whole(
    sentences: Sequence[Sentence], maskings: Sequence[Masking], model: Model
) -> list[Draft | None]:
    """Each sentence's translation, or None if the model keeps losing one of its marks."""
    drafts = [
        None
        if layout.has_letters(sentence.text)
        else Draft(casing.with_native_ending(sentence.text, model.target))
        for sentence in sentences
    ]
    for _ in range(_ATTEMPTS):
        requests = {}
        for index, sentence in enumerate(sentences):
            if drafts[index] is None and (text := maskings[index].next_source()):
                text = casing.as_sentence(text, model.source, sentence.continues)
                requests[index] = Request(text, sentence.spans.typed(sentence.target_prefix))
        if not requests:
            break
        distinct = list(dict.fromkeys(requests.values()))
        outputs = dict(zip(distinct, model.translate(distinct), strict=True))
        for index, request in requests.items():
            drafts[index] = _draft(
                sentences[index], maskings[index], request, outputs[request], model
            )
    return drafts


def _draft(
    sentence: Sentence, masking: Masking, request: Request, output: Output, model: Model
) -> Draft | None:
    continuation = output.text.removeprefix(request.target_prefix)
    text = masking.restore(protect.without_inventions(continuation, request.text, sentence.syntax))
    if text is None:
        return None
    text = (sentence.target_prefix + text).strip()
    if not regex.search(r"[\w\p{Cn}]", text):  # the user's words are better than none
        return Draft(sentence.text, output.score, checks.SHORT)
    text = casing.in_style_of(sentence.text, text, model, sentence.continues)
    return Draft(text, output.score, checks.problem_with(request.text, output))


def _parts_to_try(sentence: Sentence, whole: Draft | None, lost: list[str]) -> list[Sentence]:
    texts = layout.clauses(sentence.text)
    if whole is not None and (len(texts) == 1 or not _is_doubtful(whole, sentence)):
        return []
    if len(texts) == 1:
        runs = "|".join(map(regex.escape, lost))
        around = regex.split(rf"((?:{runs})[^\w\s\p{{Cn}}]*)", sentence.text)
        texts = [text.strip() for text in around if text.strip()]
    later = replace(sentence, target_prefix="", continues=True)
    return [replace(sentence, text=texts[0]), *(replace(later, text=text) for text in texts[1:])]


def _joined(parts: Sequence[Draft], sentence: Sentence, model: Model) -> Draft:
    text = join_sentences([part.text for part in parts])
    if not numbers.may_gain_digits(sentence.text, model.source.language):
        text = numbers.without_invented_numbers(text, sentence.text, model.source.language)
    problem = next((part.problem for part in parts if part.problem), None)
    return Draft(text.strip(), fmean(part.score for part in parts), problem)


def _is_doubtful(whole: Draft, sentence: Sentence) -> bool:
    is_short = layout.length(whole.text) < _SUSPECT_SHARE * layout.length(sentence.text)
    return is_short or whole.problem is not None


def _is_better(in_parts: Draft, whole: Draft) -> bool:
    if in_parts.problem or whole.problem:
        return not in_parts.problem
    return layout.length(in_parts.text) > _CONVINCING_GAIN * layout.length(whole.text)
