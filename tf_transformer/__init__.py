"""Transformer layers for Keras, training with `model.fit`, and SavedModel translators.

A name is public if it is in the `__all__` of this package or of a subpackage. All else is private.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tf_transformer.attention import MultiHeadAttention
    from tf_transformer.errors import InputError
    from tf_transformer.export.translator import Translator
    from tf_transformer.layers import (
        Decoder,
        DecoderLayer,
        Encoder,
        EncoderLayer,
        FeedForward,
        PositionalEmbedding,
    )
    from tf_transformer.models import Transformer

__version__ = "0.1.0"
__all__ = [
    "Decoder",
    "DecoderLayer",
    "Encoder",
    "EncoderLayer",
    "FeedForward",
    "InputError",
    "MultiHeadAttention",
    "PositionalEmbedding",
    "Transformer",
    "Translator",
]

_HOMES = dict.fromkeys(__all__, "layers") | {
    "InputError": "errors",
    "MultiHeadAttention": "attention",
    "Transformer": "models",
    "Translator": "export.translator",
}


def __getattr__(name: str) -> Any:
    # Keras takes seconds to import, and `tf-transformer --help` should not wait for it.
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
