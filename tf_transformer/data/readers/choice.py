"""Works out what a path holds, and starts the reader for it."""

from collections.abc import Callable, Iterator
from pathlib import Path, PurePath

from tf_transformer.data.files import CorpusFile, is_zip, zip_members
from tf_transformer.data.readers.aligned import files_by_language, read_aligned
from tf_transformer.data.readers.seam import Pair, Reading
from tf_transformer.data.readers.tsv import read_tsv
from tf_transformer.errors import InputError


def _refuse(file: CorpusFile, reading: Reading) -> Iterator[Pair]:
    raise InputError(f"{file} is in a format that is not read: save it as tab-separated text")


# Any other suffix is tried as TSV. The formats refused here may hold tabs, and would be misread.
_READERS: dict[str, Callable[[CorpusFile, Reading], Iterator[Pair]]] = {
    ".tsv": read_tsv,
    **dict.fromkeys([".json", ".jsonl", ".parquet", ".po"], _refuse),
    **dict.fromkeys([".tmx", ".xlf", ".xliff", ".xml"], _refuse),
    **dict.fromkeys([".docx", ".ods", ".xls", ".xlsx"], _refuse),
}


def read_path(data: str, reading: Reading) -> Iterator[Pair]:
    """The pairs in a file, in a zip, or in the line-aligned files that have `data` as a prefix."""
    path = Path(data).expanduser() if data.startswith("~/") else Path(data)
    try:
        is_file = path.is_file()
        aligned = {} if is_file else files_by_language(_files_with_prefix(path))
    except OSError as error:
        raise InputError(f"cannot look for {data} ({error.strerror}): check the path") from None
    if is_file:
        file = CorpusFile(path)
        # A spreadsheet is a zip too, so a suffix that has a reader comes first.
        if _suffix(file) not in _READERS and is_zip(path):
            return _read_zip(path, reading)
        return _read_file(file, reading)
    if len(aligned) >= 2:
        return read_aligned(data, aligned, reading)
    prefixed = f"{data}.{reading.source or '<source>'} and {data}.{reading.target or '<target>'}"
    if aligned:
        raise InputError(f"only {next(iter(aligned.values()))} exists: {prefixed} are both needed")
    if path.exists():
        kind = "a folder" if path.is_dir() else "not a regular file"
        raise InputError(f"{data} is {kind}: give a TSV file, or the prefix of line-aligned files")
    raise InputError(
        f"there is no file {data}, nor {prefixed}: check the path, or write tfds:NAME for TFDS"
    )


def _suffix(file: CorpusFile) -> str:
    return PurePath(file.plain_name).suffix.lower()


def _read_file(file: CorpusFile, reading: Reading) -> Iterator[Pair]:
    return _READERS.get(_suffix(file), read_tsv)(file, reading)


def _files_with_prefix(prefix: Path) -> list[CorpusFile]:
    if not prefix.parent.is_dir():
        return []
    files = map(CorpusFile, prefix.parent.iterdir())
    return [
        file
        for file in files
        if file.plain_name.rpartition(".")[0] == prefix.name and file.path.is_file()
    ]


def _read_zip(path: Path, reading: Reading) -> Iterator[Pair]:
    members = zip_members(path)
    if len(members) == 1:
        return _read_file(members[0], reading)
    aligned = files_by_language(members)
    prefixes = {str(member).removesuffix(".gz").rpartition(".")[0] for member in members}
    if len(aligned) >= 2 and len(prefixes) == 1:
        return read_aligned(str(path), aligned, reading)
    if not members:
        raise InputError(f"{path} holds no corpus: give a zip with a TSV file in it")
    listing = ", ".join(str(member.member) for member in members[:5])
    raise InputError(
        f"{path} holds {len(members)} files ({listing}{', …' * (len(members) > 5)}): "
        "unpack it and name the one to read"
    )
