"""Tags such as B-PER, and the entities that they spell."""

import re
from collections.abc import Sequence

Entity = tuple[int, int, str]  # its first character, its last plus one, and its kind


def split_tag(tag: str) -> tuple[str, str]:
    """`"B-PER"` as `("B", "PER")`. "O" has the kind "", and a tag with no mark continues a run."""
    if found := re.fullmatch(r"([BIESLU])[-_](.+)", tag):
        return found[1], found[2]
    return "I", "" if tag == "O" else tag


def entities_of(words: Sequence[str], tags: Sequence[str]) -> list[Entity]:
    """The entities, by offsets in the words joined by spaces. BIO, IOB1 and BIOES all work."""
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
