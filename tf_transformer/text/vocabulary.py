"""The tokeniser of a published or pretrained model as plain data, and how `pretrain` learns it."""

import base64
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from sentencepiece import sentencepiece_model_pb2

from tf_transformer.text.subwords import (
    BYTES_AND_SPECIALS,
    END_ID,
    MAX_CHARACTERS_TO_LEARN_FROM,
    START_ID,
    UNKNOWN_ID,
    learn_merges,
)

BYTE_PIECE = re.compile(r"<0x[0-9A-F]{2}>\Z")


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
    sentencepiece: str = ""  # unigram, subwords: SentencePiece's own file, in base64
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

    @classmethod
    def from_fields(cls, fields: dict[str, Any]) -> "Vocabulary":
        """Also takes SentencePiece as `scores` and `rules`, which is how tokenizer.json has it.

        Run folders up to format 5 and SavedModels up to format 3 have it so too.
        """
        fields = dict(fields)
        scores, rules = fields.pop("scores", []), fields.pop("rules", "")
        if not scores:
            return cls(**fields)
        model = sentencepiece_model_pb2.ModelProto()  # type: ignore[attr-defined]
        model.normalizer_spec.precompiled_charsmap = base64.b64decode(rules)
        kinds = dict.fromkeys(fields["special"], "CONTROL")
        kinds[fields["roles"]["unknown"]] = "UNKNOWN"
        if fields["kind"] == "subwords":
            model.trainer_spec.model_type, model.trainer_spec.byte_fallback = "BPE", True
            model.normalizer_spec.add_dummy_prefix = False
            model.normalizer_spec.remove_extra_whitespaces = False
            kinds |= {n: "BYTE" for n, p in enumerate(fields["pieces"]) if BYTE_PIECE.match(p)}
        # The mask and the sentinels of `pretrain` have no score. Text never yields them.
        for index, (piece, score) in enumerate(zip(fields["pieces"], scores, strict=False)):
            model.pieces.add(piece=piece, score=score, type=kinds.get(index, "NORMAL"))
        return cls(**fields, sentencepiece=base64.b64encode(model.SerializeToString()).decode())

    @property
    def sentencepiece_model(self) -> bytes:
        return base64.b64decode(self.sentencepiece)


def learn_vocabulary(
    lines: Sequence[str], size: int | None, characters: bool, has_decoder: bool, sentinels: int
) -> Vocabulary:
    """Subwords or single characters, then the mask, then the sentinels."""
    text = "".join(lines)
    # Each subword should be seen often enough to be learned, and costs time in the output layer.
    merges = round(min(1.5 * len(text) ** 0.5, 8000))
    step, bare = MAX_CHARACTERS_TO_LEARN_FROM, [line.rstrip("\n") for line in lines]
    model = learn_merges(
        [line[n : n + step] for line in bare for n in range(0, len(line), step)],
        size or BYTES_AND_SPECIALS + len(set(text)) + merges,
        model_type="char" if characters else "bpe",
        add_dummy_prefix=False,  # running text must come back as it was
    )
    pieces = [each.piece for each in model.pieces]
    stored = base64.b64encode(model.SerializeToString()).decode()
    roles = {"unknown": UNKNOWN_ID, "last": END_ID, "mask": len(pieces)}
    roles["start" if has_decoder else "first"] = START_ID
    if sentinels:
        roles["sentinel"] = len(pieces) + 1
    pieces += ["[MASK]", *(f"<{number}>" for number in range(sentinels))]
    return Vocabulary("subwords", pieces, roles, special=[*range(END_ID + 1)], sentencepiece=stored)
