"""Chooses the translators for a pair of languages."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from tf_transformer.serving.core import Record
from tf_transformer.serving.languages import CHINESE, code_of, detect, name_of
from tf_transformer.serving.limits import Refusal
from tf_transformer.serving.web import missing

if TYPE_CHECKING:
    from tf_transformer.serving.servable import Direction


class Route(NamedTuple):
    """A way from one language to another."""

    hops: Sequence[Direction]  # two go through a third language
    source: str | None
    target: str | None

    @property
    def script(self) -> str | None:
        """The form of Chinese that the last output has yet to be converted to, if any."""
        written = self.hops[-1].target if self.hops else self.source
        return self.target if self.target != written else None


class Choice:
    """The languages that a request asks for, or the `model` that it names in their place."""

    def __init__(self, record: Record, fields: dict[str, Any], directions: list[Direction]) -> None:
        self.detected: list[tuple[str, float]] = []
        self._record, self._directions = record, directions
        self._served = languages_of(directions)
        self._route: Route | None = None
        if "model" in fields:
            if "source" in fields or "target" in fields:
                raise Refusal("Invalid request: give either model, or source and target")
            hop = named(directions, fields["model"])
            self._route = Route([hop], hop.source, hop.target)
        else:
            is_auto = str(fields.get("source")).lower() == "auto"
            source = None if is_auto else self._code(fields, "source")
            self._target = self._code(fields, "target")
            self._route = self._route_from(source) if source else None
        self.source = self._route.source if self._route else None

    def group(self, texts: Sequence[str], warnings: list[str]) -> list[tuple[Route, list[int]]]:
        """Each route with the indices of its texts. One foreign text does not fail the others."""
        groups = [(self._route, list(range(len(texts))))] if self._route else []
        if not groups:
            self.detected = self._detect(texts)
            codes = [code for code, _ in self.detected]
            for source in dict.fromkeys(codes):
                indices = [index for index, code in enumerate(codes) if code == source]
                try:
                    groups.append((self._route_from(source), indices))
                except Refusal as refusal:
                    warnings.append(f"q{indices} was left as it is: {refusal}")
            if not groups:
                self._route_from(codes[0])
        self._record.model = "+".join(hop.servable.name for hop in groups[0][0].hops)
        return groups

    def _detect(self, texts: Sequence[str]) -> list[tuple[str, float]]:
        """A doubtful text is likelier to need translating, and to be in its request's language."""
        prior = dict.fromkeys(self._served, 1)
        for code in self._served:
            if (way := find_route(self._directions, code, self._target)) and way.hops:
                prior[code] = 2
        if len(texts) > 1 and (whole := detect("\n".join(texts), prior)[0]) in prior:
            prior[whole] *= 2
        return [detect(text, prior) for text in texts]

    def _code(self, fields: dict[str, Any], name: str) -> str:
        if not fields.get(name):
            raise missing(name)
        if (code := code_of(str(fields[name]))) not in self._served:
            raise Refusal(f"{str(fields[name])[:100]} is not supported")
        return str(code)

    def _route_from(self, source: str) -> Route:
        if (way := find_route(self._directions, source, self._target)) is None:
            new, old = (f"{name_of(code)} ({code})" for code in (self._target, source))
            raise Refusal(f"{new} is not available as a target language from {old}")
        return way


def named(directions: Sequence[Direction], name: object) -> Direction:
    """The direction of this name."""
    for direction in directions:
        if direction.name == name:
            return direction
    names = ", ".join(each.name for each in directions) or "none"
    raise Refusal(f"there is no translator {str(name)[:100]!r}: this server has {names}", 404)


def languages_of(directions: Sequence[Direction]) -> list[str]:
    """All that are read or written. Either form of Chinese brings the other."""
    codes = {code for each in _between_languages(directions) for code in (each.source, each.target)}
    return sorted(filter(None, codes | set(CHINESE) if codes & set(CHINESE) else codes))


def find_route(directions: Sequence[Direction], source: str, target: str) -> Route | None:
    """The first model for a pair. Failing that two that join, by preference in English."""
    known = _between_languages(directions)
    firsts = [each for each in known if _same(each.source, source)]
    lasts = [each for each in known if _same(each.target, target)]
    joined = [(a, b) for a in firsts for b in lasts if _same(a.target, b.source)]
    ways: list[Sequence[Direction]] = [()] if _same(source, target) else []
    direct = [(each,) for each in firsts if each in lasts]
    ways += sorted(direct, key=lambda way: (way[0].source != source, way[0].target != target))
    ways += sorted(joined, key=lambda way: way[0].target != "en")
    return Route(ways[0], source, target) if ways else None


def _between_languages(directions: Sequence[Direction]) -> list[Direction]:
    return [each for each in directions if each.source and each.target]


def _same(first: str | None, second: str | None) -> bool:
    return first == second or {first, second} == set(CHINESE)
