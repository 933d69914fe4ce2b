"""Chooses a file's format, reads it, and writes its translation whole or not at all."""

import os
import re
import tempfile
import warnings
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from tf_transformer.data.formats.text_files import Decoding, decode_text, known_encoding
from tf_transformer.documents.html import translate_html
from tf_transformer.documents.job import DocumentJob, TranslationMemory
from tf_transformer.documents.markdown.document import translate_markdown
from tf_transformer.documents.markup import TranslateSegments
from tf_transformer.documents.plain import translate_plain
from tf_transformer.documents.po.document import translate_po, with_entries_of
from tf_transformer.documents.subtitles import translate_srt, translate_webvtt
from tf_transformer.documents.xliff import translate_xliff, with_units_of
from tf_transformer.errors import InputError
from tf_transformer.files import replacing

MAX_MEGABYTES = 20

_Format = Callable[[str, DocumentJob], str]
_FORMATS: dict[str, _Format] = {
    **dict.fromkeys((".txt", ".text"), translate_plain),
    **dict.fromkeys((".md", ".markdown"), translate_markdown),
    **dict.fromkeys((".html", ".htm", ".xhtml"), translate_html),
    ".srt": translate_srt,
    ".vtt": translate_webvtt,
    **dict.fromkeys((".po", ".pot"), translate_po),
    **dict.fromkeys((".xlf", ".xliff"), translate_xliff),
}
SUFFIXES = tuple(_FORMATS)
# A file in one of these formats holds people's translations, so it is added to and not replaced.
_MERGES = {translate_po: with_entries_of, translate_xliff: with_units_of}
# The formats in which a file names its own encoding.
_DECLARATIONS: dict[_Format, bytes] = {
    translate_html: rb"<meta\s[^<>]*?charset|<\?xml\s[^<>]*?encoding",
    translate_xliff: rb"<\?xml\s[^<>]*?encoding",
    translate_po: rb'"Content-Type:[^"]*?charset',
}
_HEAD_BYTES = 1 << 14


def is_document(path: Path) -> bool:
    """Whether the file's name ends as that of a format that can be translated."""
    return path.suffix.lower() in _FORMATS


def translate_document(
    source: Path,
    out: Path,
    translate: TranslateSegments,
    source_language: str,
    target_language: str,
    *,
    encoding: str | None = None,
    progress: bool = False,
) -> None:
    """Writes `source` to `out` with its prose translated.

    A catalogue or an XLIFF file at `out` keeps its translations, and only its gaps are filled.
    `encoding` is the source's, where that is unclear. With `progress`, a long file shows a bar.
    """
    source, out = source.expanduser(), Path(os.path.realpath(out.expanduser()))
    data = _read(source)
    translate_format = _FORMATS[source.suffix.lower()]
    name = str(source)
    text, encode = _decode(data, name, translate_format, Decoding([source_language], encoding))
    try:
        _check_output(out, source)
        existing = _contents(out)
        original = text
        if existing.strip() and translate_format in _MERGES:
            data, name = existing, str(out)
            original, encode = _decode(data, name, translate_format, Decoding([target_language]))
            text = _MERGES[translate_format](original, name, text, str(source))

        memory = TranslationMemory()
        job = DocumentJob(name, memory.collect, source_language, target_language)
        translate_format(text, job)
        replace(job, name=str(source)).require_prose_in_source(memory.prose)
        out.parent.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=out.parent).close()  # so that a bad place costs no translation
        memory.fill(translate, progress)
        translation = translate_format(text, replace(job, translate=memory.look_up))
        if translation != original:
            data = encode(translation)
        if _contents(out) != existing:
            raise InputError(f"{out} changed during the translation, and was left as it is")
        with replacing(out, shared=True) as file:
            file.write(data)
    except OSError as error:
        raise InputError(
            f"{out} cannot be written ({error.strerror}): choose another place"
        ) from None


def _contents(out: Path) -> bytes:
    return out.read_bytes() if out.exists() else b""


def _read(source: Path) -> bytes:
    try:
        if not source.is_file():
            raise InputError(f"{source} is not a file: check its name")
        if not is_document(source):
            raise InputError(
                f"{source} is in no format that can be translated: "
                f"its name must end in one of {', '.join(_FORMATS)}"
            )
        if source.stat().st_size > MAX_MEGABYTES * 1_000_000:
            raise InputError(f"{source} is larger than {MAX_MEGABYTES} MB: split it")
        return source.read_bytes()
    except OSError as error:
        raise InputError(
            f"{source} cannot be read ({error.strerror}): check its name and permissions"
        ) from None


def _check_output(out: Path, source: Path) -> None:
    if out.exists() and not out.is_file():
        raise InputError(f"{out} is not a file: give the name of the file to write")
    if out.exists() and out.samefile(source):
        raise InputError(f"{out} is the input, which is never overwritten: choose another name")
    # Renaming a file into its place would ignore its mode, as root does.
    if out.exists() and not (out.stat().st_mode & 0o222 and os.access(out, os.W_OK)):
        raise InputError(f"{out} is read-only: make it writable, or choose another name")


def _decode(
    data: bytes, name: str, translate_format: _Format, known: Decoding
) -> tuple[str, Callable[[str], bytes]]:
    """A file's text, and what encodes its translation."""
    declared = None
    if translate_format in _DECLARATIONS:
        pattern = rb"""(?i)(?:%b)\s*=\s*["']?([\w.-]+)""" % _DECLARATIONS[translate_format]
        found = re.search(pattern, data[:_HEAD_BYTES])
        declared = known.declared = known_encoding(found[1].decode() if found else None)
        if found and declared and translate_format is translate_xliff:
            declared = found[1].decode()  # browsers read Latin-1 as cp1252, but XML parsers do not
    text = decode_text(data, name, known)
    if known.notes:
        warnings.warn(known.notes.pop(), stacklevel=1)
    is_unicode = known.used.lower().startswith("utf")
    mark = "\ufeff" if is_unicode and data.startswith("\ufeff".encode(known.used)) else ""
    encoding = known.used if is_unicode else "UTF-8"
    if translate_format is translate_po:  # gettext takes neither UTF-16 nor a byte order mark
        mark, encoding = "", "UTF-8"
    elif declared and not declared.lower().startswith("utf"):
        is_as_declared = not is_unicode or (known.used == "UTF-8" and data.isascii())
        encoding = declared if is_as_declared else encoding
    # A declared encoding may lack the target's letters, but HTML and XML can write `&#20013;`.
    return text, lambda translation: (mark + translation).encode(encoding, "xmlcharrefreplace")
