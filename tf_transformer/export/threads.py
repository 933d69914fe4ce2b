"""TensorFlow's threads: how translating shares out the cores, and why a fork cannot use them."""

import os
from functools import cache

from tf_transformer.errors import InputError

SEARCHES_AT_ONCE = 2


def share_cores() -> None:
    """Gives each search its own cores: its ops are too small to gain from more than that.

    TensorFlow reads this once, before its first op.
    """
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")  # and takes of a GPU what it needs
    os.environ.setdefault("TF_NUM_INTRAOP_THREADS", str(max(1, count_cores() // SEARCHES_AT_ONCE)))


def claim_tensorflow() -> None:
    """A fork has none of its parent's threads, so an op there would wait for them for ever."""
    if _first_user() != os.getpid():
        raise InputError(
            "TensorFlow was used before this process was forked, and would hang here: "
            'start workers with multiprocessing.get_context("spawn")'
        )


@cache
def _first_user() -> int:
    return os.getpid()


def count_cores() -> int:
    """How many cores this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
