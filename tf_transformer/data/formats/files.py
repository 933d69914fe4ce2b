"""Opens corpus files, whether plain, gzipped or inside a zip."""

import gzip
import lzma
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import BinaryIO, cast

from tf_transformer.data.formats.text_files import Decoding, decode_chunks, line_batches
from tf_transformer.errors import InputError

# Text shrinks to a third or so. Small files are exempt: they may well repeat one line.
MAX_EXPANSION = 200
EXPANSION_ALLOWANCE_BYTES = 2_000_000

_GZIP_MAGIC = b"\x1f\x8b"
_ZIP_MAGICS = (b"PK\x03\x04", b"PK\x05\x06")
_DAMAGE = (EOFError, gzip.BadGzipFile, lzma.LZMAError, zipfile.BadZipFile, zlib.error)
_PAPERWORK = ("readme", "license", "licence", "copying", "citation", "thumbs.db", "desktop.ini")


@dataclass(frozen=True)
class CorpusFile:
    """A file on disk, or the `member` of the zip at `path`. It can be read more than once."""

    path: Path
    member: str | None = None

    def __str__(self) -> str:
        return f"{self.path}/{self.member}" if self.member else str(self.path)

    @property
    def plain_name(self) -> str:
        """The file's name without folders and without `.gz`."""
        name = PurePosixPath(self.member).name if self.member else self.path.name
        return name[:-3] if name.lower().endswith(".gz") else name

    @property
    def suffix(self) -> str:
        """That of the plain name, in lower case."""
        return PurePosixPath(self.plain_name).suffix.lower()

    def lines(self, known: Decoding) -> Iterator[str]:
        """Yields the lines, without their endings."""
        with self.open() as stream:
            for batch in line_batches(stream, str(self), known):
                yield from batch

    def chunks(self, known: Decoding) -> Iterator[str]:
        """Yields the text in pieces, for formats in which a line may be any length."""
        with self.open() as stream:
            yield from decode_chunks(stream, str(self), known)

    def peek(self, encoding: str | None) -> Iterator[str]:
        """Yields lines that show the layout before the code page is known. ASCII is sure."""
        return self.lines(Decoding(given=encoding, declared="latin-1"))

    @contextmanager
    def open(self) -> Iterator[BinaryIO]:
        """The uncompressed bytes. A failure while they are read becomes an `InputError`."""
        with _explained(str(self)), ExitStack() as stack:
            on_disk: BinaryIO = stack.enter_context(self.path.open("rb"))
            stream = on_disk
            if self.member:
                archive = stack.enter_context(zipfile.ZipFile(on_disk))
                stream = stack.enter_context(_open_member(archive, self.member, str(self)))
            # Browsers unpack some downloads and keep the name, so the content decides.
            is_gzipped = stream.read(2) == _GZIP_MAGIC
            stream.seek(0)
            if is_gzipped:
                unpacked = stack.enter_context(gzip.GzipFile(fileobj=stream))
                stream = cast(BinaryIO, _ExpansionGuard(unpacked, on_disk, str(self)))
            yield stream

    @contextmanager
    def open_seekable(self) -> Iterator[BinaryIO]:
        """`open`, for a parser that jumps about. What is packed goes through a temporary file."""
        with self.open() as stream:
            if self.member is None and not isinstance(stream, _ExpansionGuard):
                yield stream
                return
            with tempfile.TemporaryFile() as copy:
                shutil.copyfileobj(stream, copy)
                copy.seek(0)
                yield copy


def is_zip(path: Path) -> bool:
    """Whether the file begins as a zip does, whatever its name."""
    with _explained(str(path)), path.open("rb") as stream:
        return stream.read(4) in _ZIP_MAGICS


def zip_members(path: Path) -> list[CorpusFile]:
    """The files in a zip, less folders, hidden files, `_about.txt`, READMEs and licences."""
    with _explained(str(path)), zipfile.ZipFile(path) as archive:
        names = [entry.filename for entry in archive.infolist() if not entry.is_dir()]
        # Many small members, or members that overlap, could each stay under the limit.
        total = sum(entry.file_size for entry in archive.infolist())
        check_expansion(path.stat().st_size, total, str(path))
    return [CorpusFile(path, name) for name in names if not _is_clutter(PurePosixPath(name))]


def find_file(path: Path) -> CorpusFile:
    """The file itself, a zip's only file, or the member that `archive.zip/member` names."""
    archive = next((p for p in (path, *path.parents) if p.is_file()), None)
    if archive is None or archive.suffix.lower() in (".xlsx", ".xlsm") or not is_zip(archive):
        return CorpusFile(path)
    members = zip_members(archive)
    chosen = [file for file in members if path in (archive, Path(str(file)))]
    if len(chosen) != 1:
        names = ", ".join(str(file.member) for file in members[:6]) or "no file"
        raise InputError(f"{archive} holds {names}: name one, as {archive}/NAME")
    return chosen[0]


def _is_clutter(member: PurePosixPath) -> bool:
    return "__MACOSX" in member.parts or member.name.lower().startswith((".", "_", *_PAPERWORK))


def _open_member(archive: zipfile.ZipFile, member: str, name: str) -> BinaryIO:
    entry = archive.getinfo(member)
    # zipfile never returns more than the declared size, so that size can be trusted.
    check_expansion(entry.compress_size, entry.file_size, name)
    try:
        return cast(BinaryIO, archive.open(entry))
    except RuntimeError:
        raise InputError(
            f"{name} is encrypted or packed in an unusual way: unpack it first"
        ) from None


class _ExpansionGuard:
    """Checks a gzip stream's growth as it is read, since gzip declares no reliable size."""

    def __init__(self, unpacked: gzip.GzipFile, packed: BinaryIO, name: str) -> None:
        self._unpacked, self._packed, self._name = unpacked, packed, name
        self._start = packed.tell()

    def read(self, size: int) -> bytes:
        chunk = self._unpacked.read(size)
        check_expansion(self._packed.tell() - self._start, self._unpacked.tell(), self._name)
        return chunk


def check_expansion(packed_bytes: int, unpacked_bytes: int, name: str) -> None:
    """Refuses what has grown as only a bomb does."""
    if unpacked_bytes > max(EXPANSION_ALLOWANCE_BYTES, MAX_EXPANSION * packed_bytes):
        raise InputError(
            f"{name} expands to more than {MAX_EXPANSION} times its size: "
            "if you trust it, unpack it first"
        )


@contextmanager
def _explained(name: str) -> Iterator[None]:
    try:
        yield
    except _DAMAGE:
        raise InputError(f"{name} is a damaged or cut-off archive: fetch it again") from None
    except OSError as error:
        raise InputError(
            f"cannot read {name} ({error.strerror or error}): check the file and its permissions"
        ) from None
