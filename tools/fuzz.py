"""Fuzzes the parsers of documents, spans and tables, for crashes and for costs that are not linear.

python -m tools.fuzz MINUTES [PARSER ...]
"""

import resource
import signal
import sys
import time
import traceback
from collections import Counter
from contextlib import suppress

from hypothesis import HealthCheck, Phase, given, settings

from tests.fuzzing import PARSERS, inputs, parse

CHARACTERS, SUSPECT_SECONDS = 6000, 0.03
MOST_SECONDS, MOST_BYTES = 10, 4 << 30  # for one input


class TooSlow(BaseException):
    """No parser may catch it."""


def seconds(name: str, parts: tuple[str, str, str], characters: int) -> float:
    head, unit, tail = parts
    began = time.process_time()
    signal.setitimer(signal.ITIMER_VIRTUAL, MOST_SECONDS)
    with suppress(TooSlow):
        try:
            parse(name, head + unit * max(characters // len(unit), 1) + tail)
        finally:
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    return time.process_time() - began


def fault(name: str, parts: tuple[str, str, str]) -> str | None:
    try:
        for characters in (1, 20):
            seconds(name, parts, characters)
        large = seconds(name, parts, CHARACTERS)
        if large > MOST_SECONDS / 2:
            return f"takes over {large:.0f} s"
        if large > SUSPECT_SECONDS and large > 6 * seconds(name, parts, CHARACTERS // 4):
            largest = seconds(name, parts, 4 * CHARACTERS)
            if largest > min(8 * large, MOST_SECONDS):
                return f"grows from {large:.2f} s to {largest:.2f} s at four times the size"
    except Exception as error:
        place = traceback.extract_tb(error.__traceback__)[-1]
        return f"{type(error).__name__} in {place.name}, line {place.lineno}"
    return None


def main(minutes: str, *names: str) -> None:
    def interrupt(*_: object) -> None:
        raise TooSlow

    signal.signal(signal.SIGVTALRM, interrupt)
    resource.setrlimit(resource.RLIMIT_DATA, (MOST_BYTES, MOST_BYTES))
    tried: Counter[str] = Counter()
    spent = dict.fromkeys(names or PARSERS, 0.0)
    options = settings(
        max_examples=30,
        database=None,
        deadline=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    while time.process_time() < 60 * float(minutes):
        name, began = min(spent, key=spent.__getitem__), time.process_time()

        def check(parts: tuple[str, str, str], name: str = name) -> None:
            tried[name] += 1
            if found := fault(name, parts):
                print(f"{name}: {parts!r} {found}", flush=True)

        options(given(inputs(name))(lambda parts: check(parts)))()
        spent[name] += time.process_time() - began
    print(f"{tried.total():,} inputs: {dict(tried)}")


if __name__ == "__main__":
    main(*sys.argv[1:])
