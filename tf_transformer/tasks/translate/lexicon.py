"""What a tokeniser shows of its model's knowledge of a language."""

from copy import copy
from functools import lru_cache
from typing import Any

from tf_transformer.data.languages import primary_code
from tf_transformer.text.pipeline.model import Lexicon


@lru_cache(maxsize=32)
def lexicon_of(tokenizer: Any, language: str | None) -> Lexicon:
    lexicon = copy(_read(tokenizer))  # two languages with one tokeniser share its tables
    lexicon.language = primary_code(language)
    return lexicon


@lru_cache(maxsize=32)
def _read(tokenizer: Any) -> Lexicon:
    return Lexicon(None, tokenizer.pieces(range(tokenizer.vocab_size)), tokenizer.count)
