"""Corpora: reading them, holding pairs out, and batching them."""

from typing import TYPE_CHECKING

from tf_transformer.lazy import on_first_use

if TYPE_CHECKING:
    from tf_transformer.data.parallel.corpus import read_training_data
    from tf_transformer.data.parallel.epochs import teacher_forcing, translation_batches
    from tf_transformer.data.parallel.mixture import Mixture
    from tf_transformer.data.word_vectors import WordVectors, read_word_vectors

__all__ = [
    "Mixture",
    "WordVectors",
    "read_training_data",
    "read_word_vectors",
    "teacher_forcing",
    "translation_batches",
]
_HOMES = {
    "Mixture": "parallel.mixture",
    "read_training_data": "parallel.corpus",
    "teacher_forcing": "parallel.epochs",
    "translation_batches": "parallel.epochs",
}
__getattr__ = on_first_use(__name__, dict.fromkeys(__all__, "word_vectors") | _HOMES)
