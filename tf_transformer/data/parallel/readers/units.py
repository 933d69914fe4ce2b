"""From entries that label each text with its language, to the two languages asked for."""

from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from itertools import chain, islice

from tf_transformer.data.formats.reading import Entry, Pair, Reading
from tf_transformer.data.formats.rows import SAMPLE_ROWS
from tf_transformer.data.languages import canonical, choose_languages, matching, primary
from tf_transformer.errors import InputError

Unit = tuple[int, Mapping[str, str]]  # its line or row, and its texts by language, source first


def read_units(units: Iterable[Unit], reading: Reading) -> Iterator[Pair]:
    """Yields the pairs of the units that have both languages, and counts the others."""
    units = iter(units)
    sample = list(islice(units, SAMPLE_ROWS))
    # The first language is the source, unless the user says. A unit that is skipped has no say.
    in_order = sorted((texts for _, texts in sample), key=lambda texts: len(texts) < 2)
    labels = list(dict.fromkeys(canonical(label) for texts in in_order for label in texts))
    if labels and not (reading.source and reading.target):
        if len(labels) > 2 and all(len(texts) <= 2 for _, texts in sample):
            labels = list(dict.fromkeys(map(primary, labels)))  # zh here, and zh-CN there
        reading.settle(*choose_languages(labels, reading.source, reading.target, reading.name))
    return reading.usable(_entries(chain(sample, units), reading))


def _entries(units: Iterable[Unit], reading: Reading) -> Iterator[Entry]:
    source, target = reading.source or "", reading.target or ""
    seen: dict[str, None] = {}
    used: tuple[set[str], set[str]] = (set(), set())

    @lru_cache(256)
    def choose(labels: tuple[str, ...]) -> tuple[str, str] | None:
        seen.update(dict.fromkeys(labels))
        if len(labels) < 2 or not (matching(source, labels) and matching(target, labels)):
            return None
        chosen = choose_languages(labels, source, target, reading.name)
        for side, label in zip(used, chosen, strict=True):
            side.add(canonical(label))
        return chosen

    for number, texts in units:
        if chosen := choose(tuple(texts)):
            yield number, texts[chosen[0]], texts[chosen[1]]
        else:
            reading.skip("lacks one of the languages", number)
    if seen and not used[0]:
        choose_languages(list(seen), source, target, reading.name)  # names the missing one
    for language, side in zip((source, target), used, strict=True):
        if len(side) > 1:
            reading.notes.append(
                f"{reading.name}: {' and '.join(sorted(side))} were all read as {language}"
            )


def is_reversed(source: str | None, target: str | None, reading: Reading) -> bool:
    """Whether a bilingual file runs against the direction asked for. It may name no language."""
    if source and target and canonical(source) != canonical(target):
        chosen = choose_languages([source, target], reading.source, reading.target, reading.name)
        reading.settle(*map(canonical, chosen))
        return chosen[0] == target
    named = [label for label in (source, target) if label]
    asked = [
        bool(wanted and matching(wanted, named)) for wanted in (reading.source, reading.target)
    ]
    if named and reading.source and reading.target and not any(asked):
        raise InputError(
            f"{reading.name} has the language {named[0]}, which is neither {reading.source} nor "
            f"{reading.target}: check --source and --target"
        )
    backwards = asked[1] and not asked[0] if source else asked[0] and not asked[1]
    if len(named) == 1 and not any(asked):  # then the one asked for is the one it does not name
        backwards = bool(reading.source if source else reading.target)
    labels = [label and canonical(label) for label in (source, target)]
    reading.settle(*(labels[::-1] if backwards else labels))
    return backwards
