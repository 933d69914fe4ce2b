"""Whole models, made of the layers."""

from tf_transformer.models.transformer import Transformer

__all__ = ["Transformer"]
