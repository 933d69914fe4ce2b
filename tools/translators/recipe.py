"""What each source counts for, and the sizes of the Chinese models that a GPU fits."""

import random
from pathlib import Path
from typing import Any, NamedTuple

from tools.translators.texts import Pair, read_pairs

VOCAB_SIZE = 16_000
ROW_TOKENS = 128  # pairs are packed into rows of this width, and a longer one is left out


class Recipe(NamedTuple):
    sizes: dict[str, int]
    dropout_rate: float
    learning_rate: float
    weight_decay: float
    batch_rows: int
    steps: int

    def model_arguments(self) -> dict[str, Any]:
        vocabularies = dict.fromkeys(("input_vocab_size", "target_vocab_size"), VOCAB_SIZE)
        options = {"norm_first": True, "dropout_rate": self.dropout_rate, "tie_embeddings": True}
        return self.sizes | vocabularies | options


_LARGE = {"num_layers": 6, "num_decoder_layers": 4, "d_model": 512, "num_heads": 8, "dff": 2048}
_SMALL = {"num_layers": 6, "num_decoder_layers": 2, "d_model": 192, "num_heads": 4, "dff": 512}
TEACHER = Recipe(_LARGE, 0.2, learning_rate=0.0025, weight_decay=0.1, batch_rows=192, steps=12_300)
STUDENT = Recipe(_SMALL, 0.0, learning_rate=0.005, weight_decay=0.05, batch_rows=256, steps=12_000)
# Choose each on FLORES's `dev` and Tatoeba's `valid`. That of en-zh awaits its weights.
LENGTH_PENALTIES = {"zh-en": 1.0, "en-zh": 1.0, "en-fr": 1.5}

# How often a source's pairs are seen in one pass. Any other source has weight 1. People's own
# translations of what people type count for more, and narrow domains for less.
WEIGHTS: dict[str, dict[str, float]] = {
    "zh": {
        **dict.fromkeys(("tatoeba", "tico-19", "ud-pud", "xquad", "godot-ui", "words"), 2),
        **{"interface": 4, "cldr": 3, "greetings": 30},
        **{"taiwan-laws": 0.4, "cataclysm-dda": 0.6, "massive": 0.5},
        **{"wikidata-person-names": 0.7, "wikidata-titles": 0.7},
    },
    "fr": {
        **dict.fromkeys(("tatoeba", "tico-19", "ud-pud", "diabla", "mt-geneval", "godot-ui"), 3),
        **{"distilled": 2, "words": 2, "interface": 6, "greetings": 40, "canada-acts": 0.3},
    },
}


def other_language(name: str) -> str:
    """Of a translator such as `zh-en`, the language that is not English."""
    return name.replace("en", "").strip("-")


def weighted_pairs(work: Path, folder: str, chance: random.Random) -> list[Pair]:
    """The pairs of a folder's sources, each as often as its weight says."""
    pairs, weights = [], WEIGHTS.get(folder, {})
    for file in sorted((work / folder).glob("*.tsv")):
        own, (whole, part) = read_pairs(file), divmod(weights.get(file.stem, 1), 1)
        pairs += own * int(whole) + chance.sample(own, int(part * len(own)))
    return pairs
