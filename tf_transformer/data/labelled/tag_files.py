"""Words with tags, as CoNLL files hold them, and the entities that the tags spell."""

import re
from collections.abc import Iterable, Iterator, Sequence

from tf_transformer.errors import InputError

Entity = tuple[int, int, str]  # its first character, its last plus one, and its kind


def split_tag(tag: str) -> tuple[str, str]:
    """`"B-PER"` as `("B", "PER")`. "O" has the kind "", and a tag with no mark continues a run."""
    if found := re.fullmatch(r"([BIESLU])[-_](.+)", tag):
        return found[1], found[2]
    return "I", "" if tag == "O" else tag


def conll_sentences(lines: Iterable[str], name: str) -> Iterator[tuple[int, list[str], list[str]]]:
    """Each sentence's first line, words and tags. A line has its word first and its tag last."""
    words: list[str] = []
    tags: list[str] = []
    for number, line in enumerate([*lines, ""], 1):
        cells = re.split(r"[ \t]+", line.strip(" \t"))
        if not line.strip() or cells[0] == "-DOCSTART-":
            if words:
                yield number - len(words), words, tags
            words, tags = [], []
        elif not words and re.match(r"# \w[\w ]* = ", line):  # a comment, as CoNLL-U has
            continue
        elif len(cells) < 2:
            raise InputError(f"{name}, line {number}, needs a word and its tag, with a tab between")
        else:
            words.append(cells[0])
            tags.append(cells[-1])


def entities_of(words: Sequence[str], tags: Sequence[str]) -> list[Entity]:
    """The entities' places in the words joined by spaces. BIO, IOB1 and BIOES all work."""
    entities: list[Entity] = []
    start, open_kind = 0, ""
    for word, tag in zip(words, tags, strict=True):
        mark, kind = split_tag(tag)
        if kind and kind == open_kind and mark not in "BSU":
            entities[-1] = (entities[-1][0], start + len(word), kind)
        elif kind:
            entities.append((start, start + len(word), kind))
        start, open_kind = start + len(word) + 1, "" if mark in "ELSU" else kind
    return entities
