"""Text to tokens and back."""

from typing import TYPE_CHECKING

from tf_transformer.lazy import has_tensorflow, on_first_use

if TYPE_CHECKING:
    from tf_transformer.text.tokenizer import Tokenizer

__all__ = ["Tokenizer"]
if has_tensorflow():
    __getattr__ = on_first_use(__name__, {"Tokenizer": "tokenizer"})
elif not TYPE_CHECKING:
    from tf_transformer.text.subwords import Subwords as Tokenizer
