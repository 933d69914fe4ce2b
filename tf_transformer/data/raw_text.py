"""Running text from files, folders and TFDS, as a stream of text or as one long row of ids."""

import hashlib
import os
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path

import numpy as np
import tensorflow as tf

from tf_transformer.data.formats.files import CorpusFile, find_file, is_zip, zip_members
from tf_transformer.data.formats.text_files import Decoding
from tf_transformer.data.tfds.spec import parse_tfds_spec
from tf_transformer.errors import InputError
from tf_transformer.text.published import PublishedTokenizer

Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]

END = ""  # comes after each document: a file, or a row of a data set
_MOST_HELD_OUT = 200_000  # characters


@dataclass(frozen=True)
class RawText:
    """The lines, with their endings, from the `first` character up to the `last`."""

    sources: list[str]
    encoding: str | None
    feature: str | None
    split: str
    first: int = 0
    last: int = 2**62
    digest: str = ""  # of all the sources
    notes: list[str] = field(default_factory=list)

    @classmethod
    def open(cls, data: Paths, encoding: str | None, feature: str | None, split: str) -> "RawText":
        """Reads the text once, to measure it and to find what is wrong with it."""
        given = [data] if isinstance(data, str | os.PathLike) else data
        text = cls([os.fspath(each) for each in given], encoding, feature, split)
        hashed, length, has_text = hashlib.sha256(), 0, False
        for line in text._lines(text.notes):
            hashed.update(line.encode() or b"\0")
            length, has_text = length + len(line), has_text or bool(line.strip())
        if not has_text:
            raise InputError(f"{' + '.join(text.sources) or 'the list of files'} has no text")
        return replace(text, last=length, digest=hashed.hexdigest())

    def __len__(self) -> int:
        return self.last - self.first

    def held_out(self) -> tuple["RawText", "RawText"]:
        """All but the end, and the end."""
        border = self.last - min(-(-len(self) // 10), _MOST_HELD_OUT)
        return replace(self, last=border), replace(self, first=border, notes=[])

    def __iter__(self) -> Iterator[str]:
        offset = 0
        for line in self._lines([]):
            part = line[max(0, self.first - offset) : self.last - offset]
            if part or (line == END and offset > self.first):
                yield part
            offset += len(line)
            if offset > self.last:
                return

    def _lines(self, notes: list[str]) -> Iterator[str]:
        for source in self.sources:
            if spec := parse_tfds_spec(source):
                from tf_transformer.data.tfds.pairs import read_documents

                for document in read_documents(spec, spec.split or self.split, self.feature):
                    yield from [*(f"{line}\n" for line in document.splitlines()), END]
                continue
            for file in _files(Path(source).expanduser()):
                lines = file.lines(Decoding(given=self.encoding, notes=notes))
                yield from (f"{line}\n" for line in lines)
                yield END


def _files(path: Path) -> list[CorpusFile]:
    if not path.is_dir():
        if path.exists() and not path.is_file():
            raise InputError(f"{path} can be read only once: save the text in a file")
        if not path.is_file() or not is_zip(path):
            return [find_file(path)]
        found = zip_members(path)
    else:
        inside = (each for each in sorted(path.rglob("*")) if each.is_file())
        visible = (e for e in inside if not any(p[0] == "." for p in e.relative_to(path).parts))
        found = [CorpusFile(each) for each in visible]
    # A zip's only file is the text, whatever its name. A document of an office program has many.
    texts = [file for file in found if file.plain_name.lower().endswith(".txt")]
    if not texts and (path.is_dir() or len(found) != 1):
        raise InputError(f"{path} holds no .txt files: save the text as plain text, or name files")
    return texts or found


_LINES_AT_ONCE = 1024


def token_stream(text: RawText, tokenizer: PublishedTokenizer, folder: Path) -> np.ndarray:
    """The ids, with an end token after each document. The file is gone when they are."""
    with tempfile.TemporaryFile(dir=folder) as file:
        lines: Iterator[str] = iter(text)
        while batch := list(islice(lines, _LINES_AT_ONCE)):
            ids = tokenizer.tokenize(tf.constant(batch))
            ends = ids.row_starts().numpy()[[line == END for line in batch]]
            file.write(np.insert(ids.values.numpy(), ends, tokenizer.id_of("last")).tobytes())
        file.flush()
        return np.memmap(file, "int32", "r") if file.tell() else np.zeros(0, "int32")
