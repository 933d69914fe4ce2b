"""Joins the lines of a wrapped sentence, and divides its translation over them again."""

import re
from bisect import bisect_left
from collections.abc import Sequence
from itertools import accumulate, pairwise

_HAN_AND_KANA = "\u3041-\u30ff\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
_UNSPACED = re.compile(f"[{_HAN_AND_KANA}\u3001-\u303f\uff01-\uff60]")
_SENTENCE_END = re.compile(r"""[.!?…:。！？：][\s"'”’»)\]」』）*_]*\Z""")
_ABBREVIATION = re.compile(r"(?:\b(?:Mr|Mrs|Ms|Dr|Prof|St|vs|e\.g|i\.e|cf)|(?<!\S)[A-HJ-Z])\.\Z")
_OPEN_END = re.compile(r"(?:[,，、]| (?:an?|the|and|or|of|to|in|at|by|for|from|with))\Z")
# A line may break at spaces, or before a Chinese or Japanese character, but never inside a tag.
_GAPS = re.compile(
    rf"<[^<>]*>|\{{[^{{}}]*\}}|(?P<space>(?<=\S) +(?=[^\s:;!?»]))"
    rf"|(?P<unspaced>(?<=[{_HAN_AND_KANA}，、。；：！？])(?=[{_HAN_AND_KANA}]))"
)
# Without spaces a break may fall inside a word, so a line this short is left whole.
_SHORT_UNSPACED_LINE = 16
_NEARBY_GAPS = 6


def line_joint(before: str, after: str) -> str:
    """What the end of a wrapped line stands for: a space, or nothing in Chinese and Japanese."""
    return "" if _UNSPACED.match(before[-1:]) and _UNSPACED.match(after) else " "


def join_lines(lines: Sequence[str]) -> str:
    """Wrapped lines as one."""
    return lines[0] + "".join(line_joint(*pair) + pair[1] for pair in pairwise(lines))


def one_line(text: str) -> str:
    """`text` with a space for each line break, which in many formats would be markup."""
    return re.sub(r"[\r\n]+", " ", text)


def ends_sentence(line: str) -> bool:
    """Whether nothing is lost by translating the next line apart from this one."""
    tail = line[-20:]
    return bool(_SENTENCE_END.search(tail)) and not _ABBREVIATION.search(tail)


def continues_sentence(line: str, following: str) -> bool:
    """Whether the words at a line break show that the sentence goes on."""
    tail = line[-20:]
    return following[:1].islower() or bool(_OPEN_END.search(tail) or _ABBREVIATION.search(tail))


def divide(text: str, lines: Sequence[str], *, however_short: bool = False) -> list[str]:
    """Cuts `text` into pieces in the proportions of `lines`: fewer, if it has too few gaps.

    >>> divide("Le chat dort sur le tapis.", ["The cat sleeps", "on the mat."])
    ['Le chat dort', 'sur le tapis.']
    """
    is_long = however_short or len(text) > _SHORT_UNSPACED_LINE
    kinds = ("space", "unspaced") if is_long else ("space",)
    gaps = [gap.span() for gap in _GAPS.finditer(text) if gap.lastgroup in kinds]
    *ends, total = accumulate(len(line) + 1 for line in lines)
    ends = ends[: len(gaps)]
    pieces = []
    start = first = 0
    for number, end in enumerate(ends):
        goal = end * (len(text) + 1) / total
        last = len(gaps) - (len(ends) - number)  # each later cut needs a gap too
        after = bisect_left(gaps, goal, first, last, key=lambda gap: gap[1])
        nearby = range(max(after - _NEARBY_GAPS, first), min(after + _NEARBY_GAPS, last + 1))
        _, nearest = min((_cost(text, gaps[index], goal), index) for index in nearby)
        pieces.append(text[start : gaps[nearest][0]])
        start, first = gaps[nearest][1], nearest + 1
    return [*pieces, text[start:]]


def _cost(text: str, gap: tuple[int, int], goal: float) -> float:
    """How far a gap is from the goal. One after punctuation is worth going further for."""
    is_after_punctuation = text[gap[0] - 1] in ",.;:!?，、。；：！？"
    return abs(gap[1] - goal) / (4 if is_after_punctuation else 1)
