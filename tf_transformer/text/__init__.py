"""Text to tokens and back."""

from typing import TYPE_CHECKING

from tf_transformer.lazy import on_first_use

if TYPE_CHECKING:
    from tf_transformer.text.tokenizer import Tokenizer

__all__ = ["Tokenizer"]
__getattr__ = on_first_use(__name__, {"Tokenizer": "tokenizer"})
