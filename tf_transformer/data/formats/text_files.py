"""Bytes to lines of text, whatever the encoding and the line endings."""

import codecs
import io
import re
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import BinaryIO

from tf_transformer.data.formats.legacy_encodings import guess_legacy_encoding
from tf_transformer.errors import InputError

MAX_LINE_CHARACTERS = 1_000_000

_CHUNK_BYTES = 1 << 16
# UTF-32's little-endian mark begins with UTF-16's, so it comes first.
_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF32_LE: "UTF-32-LE",
    codecs.BOM_UTF32_BE: "UTF-32-BE",
    codecs.BOM_UTF16_LE: "UTF-16-LE",
    codecs.BOM_UTF16_BE: "UTF-16-BE",
}
_UNDECODED_BYTE = re.compile("[\udc80-\udcff]")
_CONTROL_CHARACTER = re.compile("[\0-\x08\x0e-\x19]")
_CARRIAGE_RETURN_BEFORE_TEXT = re.compile(r"\r[^\r\n]")
_CHINESE_WORD = re.compile("[\u4e00-\u9fff]{2}")


def decode_batches(
    stream: BinaryIO,
    name: str,
    languages: Sequence[str | None],
    notes: list[str],
    legacy: str | None = None,
) -> Iterator[list[str]]:
    r"""Yields the lines, without their endings, in the batches in which they arrive.

    `name` stands for the stream in errors. Text that is not Unicode is read as `legacy`, or else
    as its `languages` suggest, and `notes` is told.

    >>> from io import BytesIO
    >>> list(decode_batches(BytesIO("你好\r\n\r\n再见".encode("gb18030")), "stdin", ["zh"], []))
    [['你好', ''], ['再见']]
    """
    encoding = None  # Open for as long as the text is ASCII.
    count = 0
    for batch in _line_batches(stream, name):
        for index, line in enumerate(batch):
            if line.isascii():
                continue
            try:
                if encoding is None:
                    place = f"{name}, line {count + index + 1},"
                    encoding = _choose_encoding(batch, place, languages, legacy)
                    if encoding != "UTF-8":
                        notes.append(f"{name} is not UTF-8, and was read as {encoding}")
                batch[index] = _decode_line(line, encoding, name, count + index + 1)
            except InputError:
                if index:  # the lines before the bad one still count
                    yield batch[:index]
                raise
        count += len(batch)
        if batch:
            yield batch


def decode_text(
    data: bytes, name: str, languages: Sequence[str | None] = (), encoding: str | None = None
) -> str:
    """A whole small file's text, with its own line endings and without a byte order mark."""
    return "".join(decode_chunks(io.BytesIO(data), name, languages, encoding)).removeprefix(
        "\ufeff"
    )


def decode_chunks(
    stream: BinaryIO, name: str, languages: Sequence[str | None], legacy: str | None
) -> Iterator[str]:
    """Yields the text in pieces of bounded size, for formats in which a line may be any length."""
    decoder = None
    for text in _text_chunks(stream, name):
        if decoder is None and not text.isascii():
            encoding = _choose_encoding(text.split(">")[:-1] or [text], name, languages, legacy)
            decoder = codecs.getincrementaldecoder(encoding)()
        try:
            yield text if decoder is None else decoder.decode(_original_bytes(text))
        except UnicodeDecodeError as error:
            raise InputError(f"{name} is only partly {error.encoding}: save it as UTF-8") from None


def undecoded_lines(stream: BinaryIO, name: str) -> Iterator[str]:
    """Yields lines with the bytes that are not UTF-8 left as surrogates: enough to see a layout."""
    return chain.from_iterable(_line_batches(stream, name))


def _choose_encoding(
    lines: list[str], place: str, languages: Sequence[str | None], legacy: str | None
) -> str:
    # A short line in a legacy encoding can be valid UTF-8 by chance, so its neighbours vote.
    voters = [line for line in lines if not line.isascii()]
    not_utf8 = [line for line in voters if _UNDECODED_BYTE.search(line)]
    if 2 * len(not_utf8) < len(voters) or not not_utf8:
        return "UTF-8"
    if legacy and not codecs.lookup(legacy).name.startswith(("utf", "ascii")):
        return legacy
    encoding = guess_legacy_encoding(_original_bytes("\n".join(not_utf8)), languages)
    if encoding is None:
        raise InputError(
            f"{place} is not UTF-8 and its encoding is unclear: name it with --encoding"
        )
    return encoding


def _decode_line(line: str, encoding: str, name: str, number: int) -> str:
    is_utf8 = not _UNDECODED_BYTE.search(line)
    if encoding == "UTF-8":
        if is_utf8:
            return line
    # UTF-8 pasted into a legacy file would decode too, as nonsense.
    elif not (is_utf8 and (encoding == "cp1252" or _CHINESE_WORD.search(line))):
        try:
            return _original_bytes(line).decode(encoding).removeprefix("\ufeff")
        except UnicodeDecodeError:
            pass
    raise InputError(
        f"{name}, line {number}, is not {encoding} like the other lines: "
        "mend that line and save all as UTF-8"
    )


def _original_bytes(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


def _line_batches(stream: BinaryIO, name: str) -> Iterator[list[str]]:
    """Yields the lines that each read from the stream completes."""
    ending = None
    unfinished = ""
    count = 0
    for text in _text_chunks(stream, name):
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


def _text_chunks(stream: BinaryIO, name: str) -> Iterator[str]:
    # Unlike `read`, `read1` returns what a pipe holds and does not wait for the rest.
    read = getattr(stream, "read1", stream.read)
    head = read(_CHUNK_BYTES)
    while head and any(mark.startswith(head) for mark in _BYTE_ORDER_MARKS):
        if not (more := read(_CHUNK_BYTES)):
            break
        head += more
    wide = _wide_encoding(head)
    decoder = codecs.getincrementaldecoder(wide or "utf-8")("strict" if wide else "surrogateescape")
    chunk = head
    while True:
        try:
            text = decoder.decode(chunk, final=not chunk)
        except UnicodeDecodeError:
            raise InputError(f"{name} is damaged or cut-off {wide}: save it again") from None
        if "\0" in text:
            raise InputError(f"{name} is binary (it has NUL bytes): save it as plain text in UTF-8")
        yield text
        if not chunk:
            return
        chunk = read(_CHUNK_BYTES)


def _wide_encoding(head: bytes) -> str | None:
    """UTF-16 or UTF-32 if the first bytes say so, by a mark or by the place of their zeros."""
    for mark, encoding in _BYTE_ORDER_MARKS.items():
        if head.startswith(mark):
            return encoding
    if b"\0" not in head:
        return None
    even, odd = head[0::2].count(0), head[1::2].count(0)
    # Each line ending brings a zero byte. Far fewer zeros are damage, not UTF-16.
    if 2 * max(even, odd) < head.count(b"\n") or 1000 * max(even, odd) < len(head):
        return None
    readable = {}
    for encoding in ("UTF-16-LE", "UTF-16-BE"):
        text = codecs.getincrementaldecoder(encoding)("replace").decode(head)
        if "\ufffd" not in text and not _CONTROL_CHARACTER.search(text):
            ascii_share = sum(map(str.isascii, text)) / max(len(text), 1)
            if "\n" in text or ascii_share > 0.3:
                readable[encoding] = ("\n" in text, ascii_share)
    return max(readable, key=readable.__getitem__, default=None)


def known_encoding(name: str | None) -> str | None:
    """The encoding that a file declares, if Python has it. Files often declare too little."""
    try:
        b"text".decode(name or "")
    except (LookupError, ValueError):
        return None
    supersets = {"gb2312": "GB18030", "gbk": "GB18030", "iso8859-1": "cp1252"}
    return supersets.get(codecs.lookup(name or "").name, name)
