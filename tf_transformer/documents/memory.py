"""A document's translation memory: each distinct sentence or paragraph is translated once."""

from collections.abc import Iterator, Sequence
from typing import Any, TypeAlias

from tqdm import tqdm

from tf_transformer.documents.markup import Segment, Tagged, TranslateSegments, Verbatim, joined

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
