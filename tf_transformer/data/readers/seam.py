"""What every reader shares: it is a generator of pairs that fills in a `Reading` as it goes."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

Pair = tuple[str, str]

_LINE_BREAKS = re.compile(r"[\r\n]+")


@dataclass
class Reading:
    """The languages asked for, and what a reader finds out besides the pairs.

    A reader sets a language that is None if its data names it.
    """

    source: str | None = None
    target: str | None = None
    skipped: Counter[str] = field(default_factory=Counter)
    notes: list[str] = field(default_factory=list)

    def usable(self, pairs: Iterable[Pair]) -> Iterator[Pair]:
        """Yields the pairs trimmed and on one line each, and counts those with an empty side."""
        for source, target in pairs:
            source, target = _one_line(source), _one_line(target)
            if source and target:
                yield source, target
            else:
                self.skipped["one side is empty" if source or target else "empty line"] += 1


def _one_line(text: str) -> str:
    return _LINE_BREAKS.sub(" ", text.strip())
