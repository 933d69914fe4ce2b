"""Text as lines, whatever its line endings, or whole."""

import io
import re
from collections.abc import Iterator
from typing import BinaryIO

from tf_transformer.data.formats.decoding import Decoding, decode_chunks
from tf_transformer.errors import InputError

MAX_LINE_CHARACTERS = 1_000_000

_CARRIAGE_RETURN_BEFORE_TEXT = re.compile(r"\r[^\r\n]")


def decode_text(data: bytes, name: str, known: Decoding) -> str:
    """A whole small file's text, with its own line endings and without a byte order mark."""
    return "".join(decode_chunks(io.BytesIO(data), name, known)).removeprefix("\ufeff")


def line_batches(stream: BinaryIO, name: str, known: Decoding) -> Iterator[list[str]]:
    r"""Yields the lines, without their endings, in the batches in which they arrive.

    >>> from io import BytesIO
    >>> from tf_transformer.data.formats.text_files import Decoding, line_batches
    >>> list(line_batches(BytesIO("你好\r\n\r\n再见".encode("gb18030")), "stdin", Decoding(["zh"])))
    [['你好', ''], ['再见']]
    """
    ending = None
    unfinished = ""
    count = 0
    for text in decode_chunks(stream, name, known):
        unfinished += text
        ending = ending or _line_ending(unfinished)
        if ending == "\r":
            # A final \r waits, since it may be the first half of \r\n.
            unfinished = re.sub(r"\r\n|\r(?!\Z)", "\n", unfinished)
        *lines, unfinished = unfinished.split("\n")
        for number, line in enumerate([*lines, unfinished], count + 1):
            if len(line) > MAX_LINE_CHARACTERS:
                raise InputError(
                    f"{name}, line {number}, has more than {MAX_LINE_CHARACTERS:,} characters: "
                    "break it into shorter lines"
                )
        count += len(lines)
        if lines:
            yield [_trim(line) for line in lines]
    # DOS tools end a file with Ctrl-Z.
    if last := unfinished.removeprefix("\ufeff").removesuffix("\x1a"):
        yield [_trim(last)]


def _line_ending(text: str) -> str | None:
    """The ending that most lines of `text` have, so that a stray carriage return ends nothing."""
    line_feeds = text.count("\n")
    if len(_CARRIAGE_RETURN_BEFORE_TEXT.findall(text)) > line_feeds:
        return "\r"
    return "\n" if line_feeds else None


def _trim(line: str) -> str:
    # Files joined with `cat` have byte order marks in the middle too.
    return line.rstrip("\r").lstrip("\ufeff")
