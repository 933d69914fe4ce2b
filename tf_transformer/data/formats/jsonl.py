"""Reads JSON Lines: an object on each line. One small array of objects will do too."""

import json
from collections.abc import Iterable, Iterator
from itertools import dropwhile
from typing import Any

from tf_transformer.data.formats.files import CorpusFile
from tf_transformer.data.formats.reading import Pair, Reading
from tf_transformer.data.formats.records import Record, read_records
from tf_transformer.errors import InputError

MAX_ARRAY_CHARACTERS = 50_000_000  # an array is parsed whole


def read_jsonl(file: CorpusFile, reading: Reading) -> Iterator[Pair]:
    """Yields the pairs of flat objects, or of Hugging Face's `{"translation": {…}}`."""
    return read_records(jsonl_records(file, reading), reading)


def jsonl_records(file: CorpusFile, reading: Reading) -> Iterator[Record]:
    """Yields the objects."""
    reading.begin(file)
    languages = reading.source, reading.target
    first = next(dropwhile(lambda line: not line.strip(), file.undecoded_lines()), "")
    lines = file.lines(languages, reading.notes, reading.hints.encoding)
    if first.lstrip().startswith("["):
        reading.begin(file, "item")
        values = enumerate(_array(lines, str(file)), 1)
        return _objects(values, reading)
    return _objects(_values(lines, reading), reading)


def _parse(text: str) -> Any:
    try:
        return json.loads(text, strict=False)  # which lets a raw tab stand in a string
    except (ValueError, RecursionError):
        return None


def _values(lines: Iterable[str], reading: Reading) -> Iterator[tuple[int, Any]]:
    for number, line in enumerate(lines, 1):
        if line.strip():
            yield number, _parse(line.rstrip().removesuffix(","))  # as if cut from an array
        else:
            reading.skip("empty line", number)


def _objects(values: Iterable[tuple[int, Any]], reading: Reading) -> Iterator[Record]:
    for number, value in values:
        if isinstance(value, dict):
            yield number, value
        else:
            reading.skip("not a JSON object", number)


def _array(lines: Iterable[str], name: str) -> list[Any]:
    kept, size = [], 0
    for line in lines:
        kept.append(line)
        if (size := size + len(line) + 1) > MAX_ARRAY_CHARACTERS:
            break
    array = _parse("\n".join(kept))
    if not isinstance(array, list):
        raise InputError(
            f"{name} is not one JSON array of under {MAX_ARRAY_CHARACTERS:,} characters: "
            'put an object such as {"en": …, "de": …} on each line'
        )
    return array
