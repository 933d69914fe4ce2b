"""The records of JSON Lines, which has an object on each line, and of one JSON array."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

from tf_transformer.data.formats.files import CorpusFile
from tf_transformer.data.formats.reading import Reading, Record
from tf_transformer.data.formats.text_files import Decoding
from tf_transformer.errors import InputError

MAX_JSON_CHARACTERS = 200_000_000  # of a file that is parsed whole


def json_records(file: CorpusFile, reading: Reading) -> Iterator[Record]:
    """Yields the objects."""
    peeked = file.chunks(Decoding(given=reading.hints.encoding, declared="latin-1"))
    starts = (text.lstrip("\ufeff \t\r\n") for text in peeked)
    # An object that is spread over several lines is no JSON Lines either.
    if re.match(r"\[|\{\s*[\r\n]", next(filter(None, starts), "")):
        reading.begin(file, "item")
        try:
            whole = whole_json(file, reading.decoding())
        except (json.JSONDecodeError, RecursionError) as error:
            raise InputError(
                f"{file} is not valid JSON ({error}): mend it, or put an object on each line"
            ) from None
        items = whole if isinstance(whole, list) else [whole]
        values: Iterable[tuple[int, Any]] = enumerate(items, 1)
    else:
        reading.begin(file)
        values = _values(file.lines(reading.decoding()), reading)
    for number, value in values:
        if isinstance(value, dict):
            yield number, value
        else:
            reading.skip("not a JSON object", number)


def whole_json(file: CorpusFile, known: Decoding) -> Any:
    """The file as one value, however long its lines."""
    pieces, size = [], 0
    for piece in file.chunks(known):
        pieces.append(piece)
        if (size := size + len(piece)) > MAX_JSON_CHARACTERS:
            raise InputError(
                f"{file} has over {MAX_JSON_CHARACTERS:,} characters: split it, or use JSON Lines"
            )
    return _parse("".join(pieces).strip("\ufeff\x1a"))


def _parse(text: str) -> Any:
    # Not strict, so that a raw tab may stand in a string. Python refuses an int of many digits.
    return json.loads(text, strict=False, parse_int=lambda n: int(n) if len(n) < 1000 else n)


def _values(lines: Iterable[str], reading: Reading) -> Iterator[tuple[int, Any]]:
    for number, line in enumerate(lines, 1):
        if not line.strip():
            reading.skip("empty line", number)
            continue
        try:
            yield number, _parse(line.rstrip().removesuffix(","))  # as if cut from an array
        except (ValueError, RecursionError):
            yield number, None
