"""A published or pretrained model's tokeniser, as plain data."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

from tf_transformer.errors import InputError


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

    def to_bytes(self) -> bytes:
        """The JSON that `read` takes."""
        return json.dumps(asdict(self)).encode()

    @classmethod
    def read(cls, path: Path) -> "Vocabulary":
        """Opens what `to_bytes` gave."""
        try:
            return cls(**json.loads(path.read_bytes()))
        except (OSError, ValueError, TypeError):
            raise InputError(f"{path} is missing or damaged") from None
