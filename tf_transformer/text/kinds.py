"""The tokenisers, by the names that manifests store."""

from tf_transformer.text.interface import BaseTokenizer
from tf_transformer.text.published import PublishedTokenizer
from tf_transformer.text.tokenizer import Tokenizer

TOKENIZERS: dict[str, type[BaseTokenizer]] = {
    "sentencepiece": Tokenizer,
    "vocabulary": PublishedTokenizer,
}
