"""Bytes to text, in the encoding that is stated, or else in charset-normalizer's choice."""

import codecs
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import BinaryIO

from charset_normalizer import from_bytes
from charset_normalizer.utils import identify_sig_or_bom

from tf_transformer.data.languages import primary_code
from tf_transformer.errors import InputError

_CHUNK_BYTES = 1 << 16
_MOST_SAMPLE_BYTES = 1 << 22
_CODE_PAGES = {"zh": "GB18030", "ja": "cp932", "ko": "cp949"}
_WESTERN = "af ca da de en es eu fi fil fr ga gl id is it ms nb nl nn no pt sv sw"


@dataclass(frozen=True)
class Decoding:
    """What is known of a text's encoding. `notes` is told when it is not read as Unicode."""

    languages: Sequence[str | None] = ()
    given: str | None = None  # by the user
    declared: str | None = None  # by the file. An editor that saves it as UTF-8 leaves that in
    notes: list[str] = field(default_factory=list)


def decode_chunks(stream: BinaryIO, name: str, known: Decoding) -> Iterator[str]:
    """Yields the text in pieces of bounded size, as they arrive. `name` is for messages."""
    read = getattr(stream, "read1", stream.read)  # which does not wait for a pipe to fill
    chunk, line = read(_CHUNK_BYTES), 1
    while chunk and chunk.isascii() and b"\0" not in chunk and not known.given:
        yield chunk.decode()  # ASCII leaves the choice open
        line += chunk.count(b"\n") or chunk.count(b"\r")
        chunk = read(_CHUNK_BYTES)
    chunk = _with_whole_characters(chunk, stream)
    encoding = _encoding(chunk, name, known)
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
                f"{name}, line {line}, is cut-off or is not {encoding}: "
                "mend that line, or name the file's encoding with --encoding"
            )
        if not chunk:
            return
        chunk = read(_CHUNK_BYTES)


def known_encoding(name: str | None) -> str | None:
    """The encoding that a file declares, if Python has it. Files often declare too little."""
    try:
        "text".encode(name or "")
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
    marked, _ = identify_sig_or_bom(sample)
    if marked and marked != "utf_7":  # whose mark is plain ASCII
        return marked.replace("_", "-").upper()
    lines = [line for line in sample.splitlines() if not line.isascii()]
    not_utf8 = [line for line in lines if line.decode(errors="ignore").encode() != line]
    given = codecs.lookup(known.given).name if known.given else ""
    if given in ("utf-16", "utf-32"):
        return _best(sample, [f"{given}-le", f"{given}-be"], math.inf) or f"{given}-le"
    if given:
        if lines and not not_utf8 and not given.startswith("utf"):
            known.notes.append(f"{name} is valid UTF-8 too, but was read as {given}, as asked")
        return given
    if b"\0" in sample:
        return _best(sample, ["UTF-16-LE", "UTF-16-BE"], math.inf) or "UTF-8"
    # A short line in a code page can be valid UTF-8 by chance, so the majority decides.
    if not not_utf8 or 2 * len(not_utf8) < len(lines):
        return "UTF-8"
    page = known.declared
    if not page or codecs.lookup(page).name.startswith(("utf", "ascii")):
        text = b"\n".join(not_utf8)
        # With few bytes beyond ASCII, as in "5€", that the text looks odd proves nothing.
        most_odd = 0.2 + 4 / sum(byte > 127 for byte in text)
        page = _best(text, [_code_page(known.languages)], most_odd)
    if page:
        example = not_utf8[0].decode(page, "replace")[:60]
        known.notes.append(
            f"{name} is not UTF-8, and was read as {page}: if {example!r} is wrong, give --encoding"
        )
    return page or "UTF-8"


def _code_page(languages: Sequence[str | None]) -> str:
    """What Windows saves these languages in. English beside Chinese is mostly ASCII."""
    codes = set(map(primary_code, languages))
    western = "cp1252" if codes and codes <= {*_WESTERN.split()} else "ascii"
    return next((page for code, page in _CODE_PAGES.items() if code in codes), western)


def _best(sample: bytes, encodings: list[str], most_odd: float) -> str | None:
    """The likeliest of `encodings` in which at most this share of the characters is odd."""
    names = {codecs.lookup(encoding).name: encoding for encoding in encodings}
    for match in from_bytes(sample, steps=64, threshold=most_odd, cp_isolation=encodings):
        # Text with a stray NUL decodes as UTF-16 too, but it loses its line endings.
        if b"\n" not in sample or "\n" in str(match):
            return names[codecs.lookup(match.encoding).name]
    return None
