"""Settings that TensorFlow reads once, before its first op."""

import os


def pool_memory() -> None:
    """Has TensorFlow keep freed memory. Otherwise each step faults its buffers in anew."""
    os.environ.setdefault("TF_CPU_ALLOCATOR_USE_BFC", "true")
    os.environ.setdefault("XLA_FLAGS", "--xla_cpu_prefer_vector_width=512")  # if the CPU has them
    # Or it would take the whole of a GPU at once, which a notebook's other cells may need.
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
