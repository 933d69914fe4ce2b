"""Whole models, made of the layers."""

from tf_transformer.models.decoder_only import DecoderOnly
from tf_transformer.models.encoder_only import EncoderOnly
from tf_transformer.models.recurrent import Recurrent
from tf_transformer.models.reformer import Reformer
from tf_transformer.models.sides import EncoderDecoder as EncoderDecoder
from tf_transformer.models.transformer import Transformer
from tf_transformer.models.xl import TransformerXL

__all__ = ["DecoderOnly", "EncoderOnly", "Recurrent", "Reformer", "Transformer", "TransformerXL"]
