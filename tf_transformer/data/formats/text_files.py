"""Bytes to text and to lines, in the encoding that is stated or that charset-normalizer accepts."""

import codecs
import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import BinaryIO

from tf_transformer.errors import InputError

_CHUNK_BYTES = 1 << 16
_MOST_SAMPLE_BYTES = 1 << 22
_MARKED = ("UTF-8", "UTF-32-LE", "UTF-32-BE", "UTF-16-LE", "UTF-16-BE", "GB18030")
_CODE_PAGES = {"zh": "GB18030", "ja": "cp932", "ko": "cp949"}
_NOT_FOR_FILES = ("punycode", "unicode-escape", "raw-unicode-escape", "utf-7")
_WESTERN = "af ca da de en es eu fi fil fr ga gl id is it ms nb nl nn no pt sv sw"


@dataclass
class Decoding:
    """What is known of a text's encoding. `notes` is told when it is not read as Unicode."""

    languages: Sequence[str | None] = ()
    given: str | None = None  # by the user
    declared: str | None = None  # by the file. An editor that saves it as UTF-8 leaves that in
    notes: list[str] = field(default_factory=list)
    used: str = "UTF-8"  # what the text was read in


def decode_chunks(stream: BinaryIO, name: str, known: Decoding) -> Iterator[str]:
    """Yields the text in pieces of bounded size, as they arrive. `name` is for messages."""
    read = getattr(stream, "read1", stream.read)  # which does not wait for a pipe to fill
    chunk, line = read(_CHUNK_BYTES), 1
    while chunk and chunk.isascii() and b"\0" not in chunk and not known.given:
        yield chunk.decode()  # ASCII leaves the choice open
        line += chunk.count(b"\n") or chunk.count(b"\r")
        chunk = read(_CHUNK_BYTES)
    chunk = _with_whole_characters(chunk, stream)
    if chunk:
        known.used = _encoding(chunk, name, known)
    encoding = known.used
    decoder = codecs.getincrementaldecoder(encoding)()
    while True:
        _, mode = decoder.getstate()
        try:
            text, is_damaged = decoder.decode(chunk, final=not chunk), False
        except UnicodeDecodeError as error:  # the lines before the bad one still count
            decoder.setstate((b"", mode))
            text, is_damaged = decoder.decode(error.object[: error.start]), True
        if "\0" in text or (is_damaged and b"\0" in chunk and encoding == "UTF-8"):
            raise InputError(f"{name} is binary (it has NUL bytes): save it as plain text in UTF-8")
        yield text
        line += text.count("\n") or text.count("\r")
        if is_damaged:
            raise InputError(
                f"{name}, line {line}, is not valid {encoding}. "
                "Fix that line, or name the file's encoding with --encoding"
            )
        if not chunk:
            return
        chunk = read(_CHUNK_BYTES)


def known_encoding(name: str | None) -> str | None:
    """The encoding that a file declares, if Python has it. Files often declare too little."""
    try:
        "text".encode(name or "", "replace")  # which Python's idna refuses
        if codecs.lookup(name or "").name in _NOT_FOR_FILES:
            return None
    except (LookupError, ValueError):
        return None
    supersets = {"gb2312": "GB18030", "gbk": "GB18030", "iso8859-1": "cp1252"}
    return supersets.get(codecs.lookup(name or "").name, name)


def _with_whole_characters(chunk: bytes, stream: BinaryIO) -> bytes:
    """Reads on to a space, a comma or a line's end: no byte below "0" is inside a character."""
    sample, step = bytearray(chunk), 2 if b"\0" in chunk else 1
    while sample[-1:] >= b"0" and len(sample) < _MOST_SAMPLE_BYTES and (more := stream.read(step)):
        sample += more
    return bytes(sample)


def _encoding(sample: bytes, name: str, known: Decoding) -> str:
    """The encoding of the sample. Where none fits it is UTF-8, whose failure names the line."""
    if marked := [each for each in _MARKED if sample.startswith("\ufeff".encode(each))]:
        return marked[0]
    given = codecs.lookup(known.given).name if known.given else ""
    if given in ("utf-16", "utf-32"):
        candidates = [f"{given}-le", f"{given}-be"]
    elif given:
        return given
    elif b"\0" in sample:
        candidates = ["UTF-16-LE", "UTF-16-BE"]
    elif sample.decode(errors="ignore").encode() == sample:
        return "UTF-8"  # charset-normalizer would take a few short texts for something else
    elif known.declared and not codecs.lookup(known.declared).name.startswith(("utf", "ascii")):
        return known.declared
    else:
        candidates = [_code_page(known.languages)]
    from charset_normalizer import from_bytes

    match = from_bytes(sample, steps=64, cp_isolation=candidates).best()
    # Text with a stray NUL decodes as UTF-16 too, but it loses its line endings.
    if match is None or (b"\n" in sample and "\n" not in str(match)):
        return candidates[0] if given else "UTF-8"
    if not match.encoding.startswith("utf"):
        example = next(line for line in str(match).splitlines() if not line.isascii())[:60]
        known.notes.append(
            f"{name} is not UTF-8, and was read as {candidates[0]}: "
            f"if {example!r} is wrong, give --encoding"
        )
    return match.encoding


def _code_page(languages: Sequence[str | None]) -> str:
    """What Windows saves these languages in. English beside Chinese is mostly ASCII."""
    from tf_transformer.data.languages import primary_code

    codes = set(map(primary_code, languages))
    western = "cp1252" if codes and codes <= {*_WESTERN.split()} else "ascii"
    return next((page for code, page in _CODE_PAGES.items() if code in codes), western)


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
