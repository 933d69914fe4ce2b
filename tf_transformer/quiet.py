"""Keeps the chatter of native libraries from the user."""

import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from threading import RLock

_REDIRECTING = RLock()


@contextmanager
def without_native_logs() -> Iterator[None]:
    """Discards what is written to stderr, unless TF_CPP_MIN_LOG_LEVEL is 0.

    TensorFlow and LiteRT write some lines from C++ that no setting turns off.
    """
    if os.environ.get("TF_CPP_MIN_LOG_LEVEL") == "0" or sys.stderr is None:
        yield
        return
    with _REDIRECTING, open(os.devnull, "w") as nowhere:  # noqa: PTH123
        stderr = os.dup(2)
        try:
            os.dup2(nowhere.fileno(), 2)
            yield
        finally:
            os.dup2(stderr, 2)
            os.close(stderr)


@contextmanager
def without_tensorflow_notes() -> Iterator[None]:
    """Saving would name its scratch folder, in a notebook too."""
    log = logging.getLogger("tensorflow")
    level = log.level
    log.setLevel(max(level, logging.WARNING))
    try:
        yield
    finally:
        log.setLevel(level)
