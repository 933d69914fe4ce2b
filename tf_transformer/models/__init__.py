"""Whole models, made of the layers."""

from typing import Any

from tf_transformer.models.encoder_decoder import EncoderDecoder
from tf_transformer.models.recurrent import Recurrent
from tf_transformer.models.transformer import Transformer

__all__ = ["Recurrent", "Transformer"]


def class_for(arguments: dict[str, Any]) -> type[EncoderDecoder]:
    """The translator that takes these stored arguments."""
    return Recurrent if "cell" in arguments else Transformer


def create_model(arguments: dict[str, Any]) -> EncoderDecoder:
    """A new translator, from stored arguments."""
    return class_for(arguments)(**arguments)
