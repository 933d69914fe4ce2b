"""How training takes memory and gives it back."""

import ctypes
import os


def pool_memory() -> None:
    """Has TensorFlow keep freed memory. Otherwise each step faults its buffers in anew.

    TensorFlow reads these settings once, before its first op.
    """
    os.environ.setdefault("TF_CPU_ALLOCATOR_USE_BFC", "true")
    os.environ.setdefault("XLA_FLAGS", "--xla_cpu_prefer_vector_width=512")  # if the CPU has them
    # Or it would take the whole of a GPU at once, which a notebook's other cells may need.
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")


def release_freed_memory() -> None:
    """Returns to the system what SentencePiece or XLA's compiler has freed, which glibc keeps."""
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)
