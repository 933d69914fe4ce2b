"""How translating shares out the cores. TensorFlow reads this once, before its first op."""

import os

SEARCHES_AT_ONCE = 2


def share_cores() -> None:
    """Gives each search its own cores: its ops are too small to gain from more than that."""
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")  # and takes of a GPU what it needs
    os.environ.setdefault("TF_NUM_INTRAOP_THREADS", str(max(1, count_cores() // SEARCHES_AT_ONCE)))


def count_cores() -> int:
    """How many cores this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
