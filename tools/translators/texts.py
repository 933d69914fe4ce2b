"""The text in a work folder. WORK/zh and WORK/fr have a file for each source, English first."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

Pair = tuple[str, str]

_STRAIGHT = str.maketrans("‘’“”\xa0\u202f\u2009\t", "''\"\"    ")
_RUN_OF_WORDS = 8


def read_lines(file: Path) -> list[str]:
    return file.read_text("utf-8").split("\n")[:-1]


def read_pairs(file: Path) -> list[Pair]:
    return [tuple(line.split("\t")) for line in read_lines(file)]


def write_rows(file: Path, rows: Iterable[Sequence[str]]) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text("".join("\t".join(row) + "\n" for row in rows), "utf-8")


def straight(text: str) -> str:
    """With straight quotes and plain spaces, as the text pipeline shows a source to a model."""
    return " ".join(text.translate(_STRAIGHT).split())


def turned_round(pairs: Iterable[Pair]) -> list[Pair]:
    return [(straight(other), english) for english, other in pairs]


def tidy_french(text: str) -> str:
    """With the spaces of French punctuation, on which the sources disagree."""
    text = re.sub(r"(?<=[\w)\"»])([?!;:])(?=[\s?!\"»]|$)", r" \1", straight(text))
    return re.sub(r" ?»", " »", re.sub(r"« ?", "« ", text))


def repeats_itself(text: str) -> bool:
    """Whether three words in a row stand in it three times."""
    words = text.split()
    counts = Counter(zip(words, words[1:], words[2:], strict=False))
    return max(counts.values(), default=0) > 2


class HeldOut:
    """Tells whether a text is in an evaluation set, or shares eight words in a row with one."""

    def __init__(self, work: Path, others: Iterable[str] = ()) -> None:
        texts = [*read_lines(work / "held_out.txt"), *others]
        self._keys = {key for text in texts for key in self._keys_of(text)}

    def __contains__(self, text: str) -> bool:
        return not self._keys.isdisjoint(self._keys_of(text))

    @staticmethod
    def _keys_of(text: str) -> list[str]:
        words = re.findall(r"\w+", text.lower())
        starts = range(len(words) - _RUN_OF_WORDS + 1)
        return ["".join(words), *("".join(words[at : at + _RUN_OF_WORDS]) for at in starts)]
