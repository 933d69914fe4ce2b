"""Corpora: reading them, holding pairs out, and batching them."""

from typing import TYPE_CHECKING

from tf_transformer.lazy import on_first_use

if TYPE_CHECKING:
    from tf_transformer.data.batching import teacher_forcing
    from tf_transformer.data.corpus import read_training_data

__all__ = ["read_training_data", "teacher_forcing"]
__getattr__ = on_first_use(
    __name__, {"read_training_data": "corpus", "teacher_forcing": "batching"}
)
