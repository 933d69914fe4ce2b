"""Works out what paths hold, and starts the reader for each. Line-aligned files are read here."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path, PurePath

from tf_transformer.data.formats.files import CorpusFile, is_zip, zip_members
from tf_transformer.data.formats.reading import Entry, Pair, Reading
from tf_transformer.data.languages import choose_languages, is_known_language, matching
from tf_transformer.data.parallel.readers.catalogues import read_po, read_tmx, read_xliff
from tf_transformer.data.parallel.readers.tables import (
    read_delimited,
    read_json,
    read_parquet,
    read_workbook,
)
from tf_transformer.errors import InputError

_READERS = {
    **dict.fromkeys([".csv", ".tab", ".tsv"], read_delimited),
    **dict.fromkeys([".json", ".jsonl", ".ndjson"], read_json),
    **dict.fromkeys([".xlf", ".xliff"], read_xliff),
    **dict.fromkeys([".xlsx", ".xlsm"], read_workbook),
    ".parquet": read_parquet,
    ".po": read_po,
    ".tmx": read_tmx,
}
_COMPANION_SUFFIXES = {"bak", "ids", "md", "mo", "pot", "scores"}
_FORMAT_SUFFIXES = {suffix[1:] for suffix in _READERS} | {"txt", "xml", "zip"}
# For any other name the content decides, and what is none of these is delimited text.
_BEGINNINGS = {
    ".parquet": re.compile(rb"PAR1"),
    ".json": re.compile(rb'\s*(?:\[\s*)?\{\s*"[^"\t]*"\s*:'),
    ".tmx": re.compile(rb"(?s)\s*(?:<[?!].*)?<tmx\b"),
    ".xliff": re.compile(rb"(?s)\s*(?:<[?!].*)?<xliff\b"),
    ".po": re.compile(rb'(?:\s*#[^\n]*\n)*+\s*msgid "'),
}
_NOT_READ = {".doc", ".docx", ".mo", ".ods", ".pdf", ".xls", ".xml"}
_SPLIT_IN_A_NAME = re.compile(r"(?<![a-z])(train|valid|val|dev|test)(?:ing|ation)?(?![a-z])")


def read_paths(arguments: Sequence[str], reading: Reading) -> Iterator[Pair]:
    """The pairs in files, in zips, and in the line-aligned files that have a given prefix."""
    return _read_files([file for data in arguments for file in _find(data, reading)], reading)


def _find(data: str, reading: Reading) -> list[CorpusFile]:
    path = Path(data).expanduser() if data.startswith("~/") else Path(data)
    try:
        if path.is_file():
            # A spreadsheet is a zip too, so a suffix that has a reader comes first.
            is_archive = CorpusFile(path).suffix not in {*_READERS, *_NOT_READ} and is_zip(path)
            return _whole_zip(path) if is_archive else [CorpusFile(path)]
        if archive := next((p for p in path.parents if p.is_file() and is_zip(p)), None):
            nearby = zip_members(archive)
        else:
            nearby = [CorpusFile(p) for p in path.parent.glob("*") if p.is_file()]
    except OSError as error:
        raise InputError(f"cannot look for {data} ({error.strerror}): check the path") from None
    if member := [file for file in nearby if Path(str(file)) == path]:
        return member
    aligned = _files_by_language([file for file in nearby if Path(_prefix(file)) == path])
    if len(aligned) >= 2:
        return list(aligned.values())
    prefixed = f"{data}.{reading.source or '<source>'} and {data}.{reading.target or '<target>'}"
    if aligned:
        raise InputError(f"only {next(iter(aligned.values()))} exists: {prefixed} are both needed")
    if path.exists():
        kind = "a folder" if path.is_dir() else "not a regular file"
        raise InputError(f"{data} is {kind}: give files, or the prefix of line-aligned files")
    raise InputError(
        f"there is no file {data}, nor {prefixed}: check the path, or write tfds:NAME for TFDS"
    )


def _whole_zip(path: Path) -> list[CorpusFile]:
    members = [file for file in zip_members(path) if file.suffix[1:] not in _COMPANION_SUFFIXES]
    # OPUS puts an .xml of sentence ids beside its two files.
    members = [file for file in members if file.suffix != ".xml"] or members
    if not members:
        raise InputError(f"{path} holds no corpus: give a zip with a file of pairs in it")
    splits = {tuple(_SPLIT_IN_A_NAME.findall(str(file.member).lower())) for file in members}
    if len(splits) > 1:  # reading them all would put the test set into training
        listing = ", ".join(str(file.member) for file in members[:5])
        listing += ", …" if len(members) > 5 else ""
        raise InputError(f"{path} holds several splits ({listing}): name one, as {members[0]}")
    return members


def _read_files(files: list[CorpusFile], reading: Reading) -> Iterator[Pair]:
    by_prefix = defaultdict(list)
    for file in dict.fromkeys(files):
        by_prefix[_prefix(file)].append(file)
    for prefix, group in by_prefix.items():
        aligned = _files_by_language(group)
        if len(aligned) >= 2 and any(_is_language(label, reading) for label in aligned):
            yield from read_aligned(prefix, aligned, reading)
            group = [file for file in group if not _files_by_language([file])]
        for file in group:
            suffix = file.suffix if file.suffix in _READERS else _suffix_by_content(file)
            yield from _READERS[suffix](file, reading)


def _files_by_language(files: Sequence[CorpusFile]) -> dict[str, CorpusFile]:
    """The files by their suffix, less those that hold no language. Plain comes before gzipped."""
    by_language: dict[str, CorpusFile] = {}
    for file in sorted(files, key=str):
        suffix = PurePath(file.plain_name).suffix[1:]
        if suffix and suffix.lower() not in _COMPANION_SUFFIXES | _FORMAT_SUFFIXES:
            by_language.setdefault(suffix, file)
    return by_language


def _is_language(label: str, reading: Reading) -> bool:
    return not reading.asked or is_known_language(label) or bool(matching(label, reading.asked))


def _suffix_by_content(file: CorpusFile) -> str:
    with file.open() as stream:  # without byte order marks and UTF-16's zeros
        head = stream.read(4096).lstrip(b"\xef\xbb\xbf\xff\xfe").replace(b"\0", b"")
    for suffix, beginning in _BEGINNINGS.items():
        if beginning.match(head):
            return suffix
    if file.suffix in _NOT_READ:
        raise InputError(f"{file} is in a format that is not read: save it as .xlsx, CSV or TMX")
    return ".csv"


def _prefix(file: CorpusFile) -> str:
    return str(PurePath(str(file)).with_name(file.plain_name)).rpartition(".")[0] or str(file)


def read_aligned(name: str, files: dict[str, CorpusFile], reading: Reading) -> Iterator[Pair]:
    """Yields the pairs of the two `files`, which are by language, that `reading` asks for."""
    labels = list(files)
    given = reading.asked
    if not given:
        # Unlike columns, files have no order that could stand for a direction.
        raise InputError(
            f"{name} has the languages {', '.join(labels)}: choose with --source and --target"
        )
    if len(given) == 1:
        asked = matching(given[0], labels)
        known = [label for label in labels if label in asked or is_known_language(label)]
        labels = known if len(known) == 2 else labels
    source, target = choose_languages(labels, reading.source, reading.target, name)
    reading.settle(source, target)
    reading.begin(name)
    yield from reading.usable(_side_by_side(files[source], files[target], reading))


def _side_by_side(source: CorpusFile, target: CorpusFile, reading: Reading) -> Iterator[Entry]:
    source_count = target_count = 0
    text_left_over = False
    for source_line, target_line in zip_longest(
        source.lines(replace(reading.decoding(), languages=[reading.source])),
        target.lines(replace(reading.decoding(), languages=[reading.target])),
    ):
        source_count += 0 if source_line is None else 1
        target_count += 0 if target_line is None else 1
        if source_line is None or target_line is None:
            # Blank lines after the end of the other file shift nothing.
            text_left_over |= bool((source_line or target_line or "").strip())
        yield max(source_count, target_count), source_line or "", target_line or ""
    if text_left_over:
        raise InputError(
            f"{source} has {source_count:,} lines but {target} has {target_count:,}: "
            "line n of one must translate line n of the other"
        )
