"""Whole models, made of the layers."""

from tf_transformer.models.decoder_only import DecoderOnly
from tf_transformer.models.encoder_decoder import EncoderDecoder as EncoderDecoder
from tf_transformer.models.encoder_only import EncoderOnly
from tf_transformer.models.recurrent.model import Recurrent
from tf_transformer.models.reformer.model import Reformer
from tf_transformer.models.transformer import Transformer
from tf_transformer.models.xl.model import TransformerXL

__all__ = ["DecoderOnly", "EncoderOnly", "Recurrent", "Reformer", "Transformer", "TransformerXL"]
