"""Makes a list of single words in English and French, which a corpus of sentences lacks.

python tools/french_words.py french distilled.tsv t5 > words.tsv

The arguments are those of `distil_french.py`. T5 is often wrong about a word on its own, so it only
proposes translations, and the corpus picks the one that occurs in the same pairs as the word.
"""

import re
import sys
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

import ctranslate2
from babel import Locale
from distil_french import PREFIX, TEACHER
from huggingface_hub import hf_hub_download
from sentencepiece import SentencePieceProcessor

FRAMES = ("{}", "the {}", "to {}", "very {}")
FRAME_IN_FRENCH = re.compile(r"^(?:(?:le|la|les|à|de|pour|très) |[ld]['’])")
LEAST_COUNT, LEAST_DICE = 8, 0.12


def words(text: str) -> list[str]:
    return re.findall(r"[^\W\d]+(?:-[^\W\d]+)*", text)


def index(sentences: Iterable[str]) -> dict[str, set[int]]:
    """The sentences that each word is in."""
    found = defaultdict(set)
    for number, sentence in enumerate(sentences):
        for word in words(sentence):
            found[word].add(number)
    return found


def proposals(english: list[str], converted: Path) -> dict[str, set[str]]:
    subwords = SentencePieceProcessor(hf_hub_download(TEACHER, "spiece.model"))
    teacher = ctranslate2.Translator(str(converted))
    found = defaultdict(set)
    for frame in FRAMES:
        sources = [
            [*subwords.encode(PREFIX + frame.format(w), out_type=str), "</s>"] for w in english
        ]
        results = teacher.translate_batch(
            sources, beam_size=1, max_batch_size=256, max_decoding_length=8
        )
        for word, result in zip(english, results, strict=True):
            found[word].add(FRAME_IN_FRENCH.sub("", subwords.decode(result.hypotheses[0]).lower()))
    return found


def dice(first: set[int], second: set[int]) -> float:
    return 2 * len(first & second) / (len(first) + len(second))


def main(french: Path, distilled: Path, converted: Path) -> None:
    sides = [(french / f"train.{side}").read_text("utf-8").splitlines() for side in ("en", "fr")]
    pairs = [*zip(*sides, strict=True)]
    pairs += [tuple(row.split("\t")) for row in distilled.read_text("utf-8").splitlines()[1:]]
    in_english, in_french = index(en for en, _ in pairs), index(fr.lower() for _, fr in pairs)
    common = [
        w
        for w, found in in_english.items()
        if w.islower() and len(w) > 2 and len(found) >= LEAST_COUNT
    ]
    print("en\tfr")
    for word, proposed in proposals(common, converted).items():
        scored = [(dice(in_english[word], in_french[fr]), fr) for fr in proposed if fr in in_french]
        score, best = max(scored, default=(0, ""))
        if score >= LEAST_DICE:
            print(word, best, sep="\t")
    for code, name in Locale("en").territories.items():
        print(name, Locale("fr").territories[code], sep="\t")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
