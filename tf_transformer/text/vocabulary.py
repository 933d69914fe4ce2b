"""A published or pretrained model's tokeniser, as plain data."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Vocabulary:
    """All that `PublishedTokenizer` needs. Its fields are part of the file formats."""

    kind: str  # "wordpiece", "bpe", "unigram", or "subwords" for one that `pretrain` learned
    pieces: list[str]  # by id
    # The ids of any of "first", "last", "mask", "unknown", a decoder's "start", and the first
    # "sentinel".
    roles: dict[str, int]
    special: list[int]  # ids that no text yields, and that leave no text
    merges: list[str] = field(default_factory=list)  # bpe: "left right", best first
    scores: list[float] = field(default_factory=list)  # unigram, subwords: higher is preferred
    rules: str = ""  # unigram, subwords: SentencePiece's compiled normaliser, in base64
    lower_case: bool = False
    strip_accents: bool = False
    straight_quotes: bool = False  # reads `` and '' as "
    prefix_space: bool = False  # bpe: puts a space before a text that lacks one
    separators: int = 1  # how many "last" tokens stand between the texts of a pair
    form: str = ""  # of Unicode, such as "NFKC", to which a text is brought first
    splits_han: bool = True  # wordpiece: each Chinese character is a word
    clean_text: bool = True  # wordpiece: drops control and format characters
    # Tokens that are found before a text is cut, as tokenizer.json describes them.
    added: list[dict[str, Any]] = field(default_factory=list)
