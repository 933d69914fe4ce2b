"""What a document format is given besides the text, and the memory of its translations."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self, TypeAlias

import langcodes
from tqdm import tqdm

from tf_transformer.data.languages import in_script, is_traditional, primary_code
from tf_transformer.documents.markup import (
    Segment,
    Tagged,
    TranslateSegments,
    Verbatim,
    joined,
    with_text,
)
from tf_transformer.errors import InputError

TranslateSegment: TypeAlias = Callable[[Segment], Segment]


@dataclass(frozen=True)
class DocumentJob:
    """One pass over one document."""

    name: str  # stands for the document in messages
    translate: TranslateSegment
    source_language: str
    target_language: str

    @property
    def target_tag(self) -> str | None:
        """The target as a tag of BCP 47, such as `fr` or `zh-Hant`, if it is a language."""
        code = primary_code(self.target_language)
        return "zh-Hant" if is_traditional(self.target_language) else code

    def for_locale(self, locale: str) -> Self:
        """The job for a file that names its target. One in `zh_TW` gets Traditional characters."""
        is_chinese = primary_code(locale) == primary_code(self.target_language) == "zh"
        if not is_chinese or locale == "zh":
            return self

        def translate(segment: Segment) -> Segment:
            translation = self.translate(segment)
            if translation is segment:
                return segment
            return with_text(translation, partial(in_script, label=locale))

        return replace(self, translate=translate)

    def require_languages(self, source: str | None = None, target: str | None = None) -> None:
        """Refuses a bilingual file whose languages are known to differ from the model's."""
        if _differ(source, self.source_language):
            raise InputError(
                f"{self.name} is written in {source}, but the model reads "
                f"{self.source_language}: choose another model"
            )
        if _differ(target, self.target_language):
            raise InputError(
                f"{self.name} holds translations into {target}, but the model translates into "
                f"{self.target_language}: choose another model, or start from the untranslated file"
            )

    def require_prose_in_source(self, prose: str) -> None:
        """Refuses a file that is clearly in another language than the model reads."""
        from tf_transformer.data.language_detection import other_language

        code = primary_code(self.source_language)
        if code and (found := other_language(prose, code)):
            names = [langcodes.get(each).display_name() for each in (found, code)]
            raise InputError(
                f"{self.name} is written in {names[0]}, but the model reads {names[1]}: "
                "choose another model"
            )


def _differ(first: str | None, second: str) -> bool:
    codes = {primary_code(first), primary_code(second)}
    return None not in codes and len(codes) == 2


# About a hundred sentences: enough to fill the model's batches, few enough to show progress.
BATCH_CHARACTERS = 8000

# A segment as a key: a Verbatim is its payload's number, and a Tagged is (number, content).
_Key: TypeAlias = tuple[Any, ...]


class TranslationMemory:
    """Collects segments, translates them in batches, and looks the translations up."""

    def __init__(self) -> None:
        self._translations: dict[_Key, _Key] = {}

    def collect(self, segment: Segment) -> Segment:
        """Notes a segment that will be looked up, and returns it as it is."""
        key = _key(_numbered(segment, []))
        self._translations[key] = key
        return segment

    @property
    def prose(self) -> str:
        """The words of all that was collected."""
        return "\n".join(map(_text, self._translations))

    def fill(self, translate: TranslateSegments, progress: bool) -> None:
        """Translates what was collected."""
        batches = list(_batches(list(self._translations)))
        total = sum(len(_text(key)) for key in self._translations)
        is_quiet = not progress or len(batches) < 2
        with tqdm(
            desc="Translating", total=total, unit="char", unit_scale=True, disable=is_quiet
        ) as bar:
            for batch in batches:
                translations = translate([_segment(key) for key in batch])
                for key, translation in zip(batch, map(_key, translations), strict=True):
                    if sorted(_numbers(translation)) != sorted(_numbers(key)):
                        raise RuntimeError(f"markup was lost or repeated in {_text(key)!r}")
                    if _text(translation).strip():  # else the source is better than a hole
                        self._translations[key] = translation
                    bar.update(len(_text(key)))

    def look_up(self, segment: Segment) -> Segment:
        """The translation, with this segment's own payloads: `segment` itself if it is equal."""
        payloads: list[Any] = []
        key = _key(_numbered(segment, payloads))
        translation = self._translations[key]
        return segment if translation == key else _segment(translation, payloads)


def _numbered(segment: Segment, payloads: list[Any]) -> Segment:
    """Moves the payloads to `payloads`, and leaves their indices in their place."""
    parts: list[str | Verbatim | Tagged] = []
    for part in segment:
        if isinstance(part, str):
            parts.append(part)
            continue
        number = len(payloads)
        payloads.append(part.payload)
        if isinstance(part, Verbatim):
            parts.append(Verbatim(number))
        else:
            parts.append(Tagged(number, _numbered(part.content, payloads)))
    return parts


def _key(numbered: Segment) -> _Key:
    def key(part: str | Verbatim | Tagged) -> Any:
        if isinstance(part, Tagged):
            return part.payload, _key(part.content)
        return part.payload if isinstance(part, Verbatim) else part

    return tuple(map(key, joined(numbered)))


def _segment(key: _Key, payloads: Sequence[Any] = range(1 << 31)) -> Segment:
    def segment_part(part: Any) -> str | Verbatim | Tagged:
        if isinstance(part, tuple):
            return Tagged(payloads[part[0]], _segment(part[1], payloads))
        return Verbatim(payloads[part]) if isinstance(part, int) else part

    return list(map(segment_part, key))


def _leaves(key: _Key) -> Iterator[str | int]:
    for part in key:
        yield from _leaves(part) if isinstance(part, tuple) else [part]


def _text(key: _Key) -> str:
    return "".join(leaf for leaf in _leaves(key) if isinstance(leaf, str))


def _numbers(key: _Key) -> list[int]:
    return [leaf for leaf in _leaves(key) if isinstance(leaf, int)]


def _batches(keys: Sequence[_Key]) -> Iterator[list[_Key]]:
    batch: list[_Key] = []
    size = 0
    for key in keys:
        batch.append(key)
        size += len(_text(key))
        if size >= BATCH_CHARACTERS:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
