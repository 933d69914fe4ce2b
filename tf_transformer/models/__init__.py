"""Whole models, made of the layers."""

from typing import Any

from tf_transformer.models.decoder_only import DecoderOnly
from tf_transformer.models.encoder_decoder import EncoderDecoder as EncoderDecoder
from tf_transformer.models.encoder_only import EncoderOnly
from tf_transformer.models.recurrent.model import Recurrent
from tf_transformer.models.reformer.model import Reformer
from tf_transformer.models.transformer import Transformer
from tf_transformer.models.xl.model import TransformerXL

__all__ = ["DecoderOnly", "EncoderOnly", "Recurrent", "Reformer", "Transformer", "TransformerXL"]


def class_for(arguments: dict[str, Any]) -> Any:
    """The model that takes these stored arguments."""
    signs = {
        "head": EncoderOnly,
        "segment_length": TransformerXL,
        "chunks": Reformer,
        "vocab_size": DecoderOnly,
        "cell": Recurrent,
    }
    return next((signs[name] for name in signs if name in arguments), Transformer)


def create_model(arguments: dict[str, Any]) -> Any:
    """A new model, from stored arguments."""
    return class_for(arguments)(**arguments)
