"""What a tokeniser shows of its model's knowledge of a language."""

from functools import lru_cache
from typing import Any

from tf_transformer.data.languages import primary_code
from tf_transformer.text.pipeline.model import Lexicon


@lru_cache(maxsize=32)
def lexicon_of(tokenizer: Any, language: str | None) -> Lexicon:
    pieces = tokenizer.pieces(range(tokenizer.vocab_size))
    return Lexicon(primary_code(language), pieces, tokenizer.count)
