"""Transformer layers for Keras, training with `model.fit`, and SavedModel translators.

A name is public if it is in the `__all__` of this package or of a subpackage. All else is private.
"""

import sys
from importlib import import_module
from typing import TYPE_CHECKING

from tf_transformer.lazy import on_first_use

if TYPE_CHECKING:
    from tf_transformer.attention import MultiHeadAttention
    from tf_transformer.errors import InputError
    from tf_transformer.layers import (
        Decoder,
        DecoderLayer,
        Encoder,
        EncoderLayer,
        FeedForward,
        PatchEmbedding,
        PositionalEmbedding,
        VectorEmbedding,
    )
    from tf_transformer.models import Transformer
    from tf_transformer.tasks.predictor import Predictor
    from tf_transformer.translation.translator import Translator

__version__ = "0.1.0"
__all__ = [
    "Decoder",
    "DecoderLayer",
    "Encoder",
    "EncoderLayer",
    "FeedForward",
    "InputError",
    "MultiHeadAttention",
    "PatchEmbedding",
    "PositionalEmbedding",
    "Predictor",
    "Transformer",
    "Translator",
    "VectorEmbedding",
]

_HOMES = dict.fromkeys(__all__, "layers") | {
    "InputError": "errors",
    "MultiHeadAttention": "attention",
    "Predictor": "tasks.predictor",
    "Transformer": "models",
    "Translator": "translation.translator",
}
__getattr__ = on_first_use(__name__, _HOMES)

if "keras" in sys.modules:  # the wait is over anyway, and `load_model` needs our classes registered
    import_module("tf_transformer.models")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
