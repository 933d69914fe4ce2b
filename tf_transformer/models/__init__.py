"""Whole models, made of the layers."""

from typing import Any

from tf_transformer.models.decoder_only import DecoderOnly
from tf_transformer.models.encoder_decoder import EncoderDecoder as EncoderDecoder
from tf_transformer.models.encoder_only import EncoderOnly
from tf_transformer.models.recurrent import Recurrent
from tf_transformer.models.transformer import Transformer

__all__ = ["DecoderOnly", "EncoderOnly", "Recurrent", "Transformer"]


def class_for(arguments: dict[str, Any]) -> Any:
    """The model that takes these stored arguments."""
    if "vocab_size" in arguments:
        return EncoderOnly if "head" in arguments else DecoderOnly
    return Recurrent if "cell" in arguments else Transformer


def create_model(arguments: dict[str, Any]) -> Any:
    """A new model, from stored arguments."""
    return class_for(arguments)(**arguments)
