"""Bytes to text. The encoding is a byte order mark's, the user's, or charset-normalizer's."""

import codecs
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from typing import BinaryIO

from charset_normalizer import CharsetMatches, from_bytes

from tf_transformer.data.languages import primary_code
from tf_transformer.errors import InputError

_CHUNK_BYTES = 1 << 16
# UTF-32's little-endian mark begins with UTF-16's, so it comes first.
_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF32_LE: "UTF-32-LE",
    codecs.BOM_UTF32_BE: "UTF-32-BE",
    codecs.BOM_UTF16_LE: "UTF-16-LE",
    codecs.BOM_UTF16_BE: "UTF-16-BE",
    codecs.BOM_UTF8: "UTF-8",
}
# What Windows saves a language in, where its other encodings cannot pass for that. A Western
# language beside it is mostly ASCII.
_CODE_PAGES = {"GB18030": "zh", "cp932": "ja", "cp949": "ko"}
_WESTERN = "af ca da de en es eu fi fil fr ga gl id is it ms nb nl nn no pt sv sw"
# What the accents of Mac Roman and DOS become in cp1252. charset-normalizer finds them ordinary.
_NOT_WESTERN = re.compile("[ŽŸ‚ƒ†‡ˆ‰Š˜]|(?<=[a-z])(?:[À-Þ]|[„”](?=[a-z]))")
_CHINESE_WORD = re.compile("[\u4e00-\u9fff]{2}")


@dataclass(frozen=True)
class Decoding:
    """What is known of a text's encoding. `notes` is told when it is not read as UTF-8."""

    languages: Sequence[str | None] = ()
    given: str | None = None  # by the user
    declared: str | None = None  # by the file. An editor that saves it as UTF-8 leaves that in
    notes: list[str] = field(default_factory=list)


def decode_chunks(stream: BinaryIO, name: str, known: Decoding) -> Iterator[str]:
    """Yields the text in pieces of bounded size, as they arrive. `name` is for messages."""
    # Unlike `read`, `read1` returns what a pipe holds and does not wait for the rest.
    chunks = iter(partial(getattr(stream, "read1", stream.read), _CHUNK_BYTES), b"")
    head = next(chunks, b"")
    while any(mark.startswith(head) for mark in _BYTE_ORDER_MARKS) and (more := next(chunks, b"")):
        head += more
    encoding, chunks = _encoding_of_head(head, known.given), chain([head], chunks)
    decoder = codecs.getincrementaldecoder(encoding or "latin-1")()
    is_guessed, line = False, 1
    if (
        encoding
        and not encoding.lower().startswith("utf")
        and _as_utf8(head.rpartition(b"\n")[0] or head)
    ):
        known.notes.append(f"{name} is valid UTF-8 too, but was read as {encoding}, as asked")
    for chunk in chain(chunks if encoding else _uncut(chunks), [b""]):
        if not (encoding or chunk.isascii() or b"\0" in chunk):  # ASCII leaves the choice open
            encoding = _choose(chunk, name, line, known)
            is_guessed = encoding not in ("UTF-8", known.declared)
            decoder = codecs.getincrementaldecoder(encoding)()
        if is_guessed:
            _refuse_utf8_lines(chunk, str(encoding), name, line)
        try:
            text, is_damaged = decoder.decode(chunk, final=not chunk), False
        except UnicodeDecodeError as error:  # the lines before the bad one still count
            text, is_damaged = error.object[: error.start].decode(str(encoding), "ignore"), True
        if "\0" in text:
            raise InputError(f"{name} is binary (it has NUL bytes): save it as plain text in UTF-8")
        yield text
        line += text.count("\n") or text.count("\r")
        if is_damaged and encoding == known.given:
            raise InputError(f"{name}, line {line}, is not {encoding}: check --encoding")
        if is_damaged:
            raise _mixed(name, line, str(encoding))


def known_encoding(name: str | None) -> str | None:
    """The encoding that a file declares, if Python has it. Files often declare too little."""
    try:
        "text".encode(name or "")
    except (LookupError, ValueError):
        return None
    supersets = {"gb2312": "GB18030", "gbk": "GB18030", "iso8859-1": "cp1252"}
    return supersets.get(codecs.lookup(name or "").name, name)


def _encoding_of_head(head: bytes, given: str | None) -> str | None:
    for mark, encoding in _BYTE_ORDER_MARKS.items():
        if head.startswith(mark):
            return encoding
    codec = given and codecs.lookup(given).name
    if codec in ("utf-16", "utf-32"):  # which, without a mark, leave the byte order open
        return _byte_order(head, codec) or f"{codec}-le"
    return given or (_byte_order(head, "utf-16") if b"\0" in head else None)


def _byte_order(head: bytes, codec: str) -> str | None:
    unit = len("\n".encode(f"{codec}-le"))
    whole_lines = head[: head.rfind(b"\n") // unit * unit] if len(head) == _CHUNK_BYTES else head
    best = _matches(whole_lines, [f"{codec}-le", f"{codec}-be"], most_chaos=1).best()
    # Text with a stray NUL decodes too, but it loses its line endings.
    is_text = best and (b"\n" not in head or "\n" in head.decode(best.encoding, "ignore"))
    return best.encoding if best and is_text else None


def _choose(sample: bytes, name: str, first_line: int, known: Decoding) -> str:
    lines = {
        n: line for n, line in enumerate(sample.splitlines(), first_line) if not line.isascii()
    }
    # A short line in a code page can be valid UTF-8 by chance, so the majority decides.
    others = {number: line for number, line in lines.items() if _as_utf8(line) is None}
    if 2 * len(others) < len(lines):
        return "UTF-8"
    encoding = known.declared
    if not encoding or codecs.lookup(encoding).name.startswith(("utf", "ascii")):
        encoding = _code_page(b"\n".join(others.values()), known.languages)
    if encoding is None:
        raise InputError(
            f"{name}, line {min(others)}, is not UTF-8 and its encoding is unclear: "
            "name it with --encoding"
        )
    known.notes.append(f"{name} is not UTF-8, and was read as {encoding}")
    return encoding


def _code_page(sample: bytes, languages: Sequence[str | None]) -> str | None:
    """The code page of the languages, if the sample is ordinary text in it."""
    codes = set(map(primary_code, languages))
    western = "cp1252" if codes and codes <= {*_WESTERN.split()} else None
    page = next((page for page, its in _CODE_PAGES.items() if codes & {*its.split()}), western)
    if not (page and (best := _matches(sample, [page]).best())):
        return None
    odd = len(_NOT_WESTERN.findall(str(best))) if page == western else 0
    return page if 10 * odd <= sum(byte > 127 for byte in sample) else None


def _matches(sample: bytes, encodings: list[str], most_chaos: float = 0.2) -> CharsetMatches:
    """The encodings in which the sample decodes. `chaos` is the share of odd characters."""
    return from_bytes(
        sample,
        steps=64,  # of 512 bytes. The default 5 leave too much to chance
        threshold=most_chaos,
        cp_isolation=encodings,
        preemptive_behaviour=False,
        enable_fallback=False,
    )


def _refuse_utf8_lines(chunk: bytes, encoding: str, name: str, first_line: int) -> None:
    """UTF-8 that was pasted into a file in a code page would decode too, as nonsense."""
    for number, line in enumerate(chunk.splitlines(), first_line):
        text = _as_utf8(line)
        if text and (encoding == "cp1252" or _CHINESE_WORD.search(text)):
            raise _mixed(name, number, encoding)


def _mixed(name: str, line: int, encoding: str) -> InputError:
    return InputError(
        f"{name}, line {line}, is cut-off or is not {encoding} like the other lines: "
        "mend that line and save all as UTF-8"
    )


def _as_utf8(line: bytes) -> str | None:
    """The text, if it is UTF-8 and more than ASCII."""
    try:
        return None if line.isascii() else line.decode()
    except UnicodeDecodeError:
        return None


def _uncut(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """The chunks, ended at a line's end or else at ASCII punctuation, so inside no character."""
    rest = b""
    for chunk in chunks:
        rest += chunk
        whole = re.match(rb"(?s).*[\r\n]|.*[ -/]", rest)
        if end := whole.end() if whole else len(rest) * (len(rest) > 16 * _CHUNK_BYTES):
            yield rest[:end]
            rest = rest[end:]
    if rest:
        yield rest
