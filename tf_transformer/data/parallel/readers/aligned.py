"""Reads two files in which line n of one translates line n of the other."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import zip_longest

from tf_transformer.data.formats.files import CorpusFile
from tf_transformer.data.formats.reading import Entry, Pair, Reading
from tf_transformer.data.languages import choose_languages, is_known_language, matching
from tf_transformer.errors import InputError


def read_aligned(name: str, files: dict[str, CorpusFile], reading: Reading) -> Iterator[Pair]:
    """Yields the pairs of the two `files`, which are by language, that `reading` asks for."""
    labels = list(files)
    given = reading.asked
    if not given:
        # Unlike columns, files have no order that could stand for a direction.
        raise InputError(
            f"{name} has the languages {', '.join(labels)}: choose with --source and --target"
        )
    if len(given) == 1:
        asked = matching(given[0], labels)
        known = [label for label in labels if label in asked or is_known_language(label)]
        labels = known if len(known) == 2 else labels
    source, target = choose_languages(labels, reading.source, reading.target, name)
    reading.settle(source, target)
    reading.begin(name)
    yield from reading.usable(_side_by_side(files[source], files[target], reading))


def _side_by_side(source: CorpusFile, target: CorpusFile, reading: Reading) -> Iterator[Entry]:
    source_count = target_count = 0
    text_left_over = False
    for source_line, target_line in zip_longest(
        source.lines(replace(reading.decoding(), languages=[reading.source])),
        target.lines(replace(reading.decoding(), languages=[reading.target])),
    ):
        source_count += 0 if source_line is None else 1
        target_count += 0 if target_line is None else 1
        if source_line is None or target_line is None:
            # Blank lines after the end of the other file shift nothing.
            text_left_over |= bool((source_line or target_line or "").strip())
        yield max(source_count, target_count), source_line or "", target_line or ""
    if text_left_over:
        raise InputError(
            f"{source} has {source_count:,} lines but {target} has {target_count:,}: "
            "line n of one must translate line n of the other"
        )
