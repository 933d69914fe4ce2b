"""A vocabulary for pretraining, learned from the text itself."""

import base64
from collections.abc import Sequence

from tf_transformer.text.special_ids import BYTES_AND_SPECIALS, END_ID, START_ID, UNKNOWN_ID
from tf_transformer.text.tokenizer import MAX_CHARACTERS_TO_LEARN_FROM, learn_merges
from tf_transformer.text.vocabulary import Vocabulary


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
