"""The settings of the whole process: its threads, its memory, its logs, and TensorFlow's start."""

import ctypes
import gc
import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from threading import RLock

from tf_transformer.errors import InputError

SEARCHES_AT_ONCE = 2
_M_ARENA_MAX = -8  # from glibc's malloc.h
_REDIRECTING = RLock()


def share_cores() -> None:
    """Gives each search its own cores: its ops are too small to gain from more than that.

    TensorFlow reads this once, before its first op.
    """
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")  # and takes of a GPU what it needs
    os.environ.setdefault("TF_NUM_INTRAOP_THREADS", str(max(1, count_cores() // SEARCHES_AT_ONCE)))


def pool_memory() -> None:
    """Has TensorFlow keep freed memory. Otherwise each step faults its buffers in anew.

    TensorFlow reads these settings once, before its first op.
    """
    os.environ.setdefault("TF_CPU_ALLOCATOR_USE_BFC", "true")
    os.environ.setdefault("XLA_FLAGS", "--xla_cpu_prefer_vector_width=512")  # if the CPU has them
    # Or it would take the whole of a GPU at once, which a notebook's other cells may need.
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")


def share_heap() -> None:
    """Has threads reuse the memory that others have freed. Call this before any of them starts.

    By default glibc gives each thread a heap, which stays as large as its largest batch made it.
    """
    _call_glibc("mallopt", _M_ARENA_MAX, max(1, count_cores() // 2))


def trim_heap() -> None:
    """Hands freed memory back to the system. glibc would keep all that lies between live blocks."""
    _call_glibc("malloc_trim", 0)


def _call_glibc(name: str, *arguments: int) -> None:
    if sys.platform == "linux" and hasattr(library := ctypes.CDLL(None), name):
        getattr(library, name)(*arguments)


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


def collect_seldom() -> None:
    """Importing and tracing make many objects that live on, which the collector would revisit."""
    gc.set_threshold(100_000, 20, 100)


def load_tensorflow() -> None:
    """Imports TensorFlow without its start-up chatter, unless TF_CPP_MIN_LOG_LEVEL is 0."""
    if "tensorflow" in sys.modules:
        return
    os.environ["KERAS_BACKEND"] = "tensorflow"
    collect_seldom()
    if os.environ.get("TF_CPP_MIN_LOG_LEVEL") == "0":
        return
    os.environ["TF_CPP_MIN_LOG_LEVEL"] = "3"
    try:
        with without_native_logs():
            import tensorflow as tf

            # A cluster must be joined before the devices are set up.
            tf.config.list_physical_devices()
            if "TF_CONFIG" not in os.environ:
                tf.config.list_logical_devices()
    except ImportError as error:
        raise InputError(f"TensorFlow does not import: {error}") from None
    for name in ("tensorflow", "absl"):
        logging.getLogger(name).setLevel(logging.ERROR)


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
