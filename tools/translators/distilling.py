"""Has T5 translate English of many kinds, since most of the French that people translated is law
and debate. The French that it writes is generated."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

import ctranslate2
from babel import Locale
from huggingface_hub import hf_hub_download
from sentencepiece import SentencePieceProcessor

from tools.translators.texts import (
    HeldOut,
    Pair,
    read_pairs,
    repeats_itself,
    straight,
    tidy_french,
    write_rows,
)

TEACHER, PREFIX = "google-t5/t5-small", "translate English to French: "
# The teacher is slow, so a sentence must bring a word that has been met fewer times than this.
ENOUGH_BY_SOURCE = {
    **dict.fromkeys(("xquad", "mlqe-pe", "storybooks", "cet4-examples"), 1000),
    "open-english-dictionary": 300,
    **dict.fromkeys(("hanzigraph", "paws-x", "un"), 60),
    **dict.fromkeys(("mgsm", "multiwoz-zh", "xc-translate", "python-docs", "cataclysm-dda"), 15),
}
MOST_WORDS, CHUNK = 50, 10_000
FRAMES = ("{}", "the {}", "to {}", "very {}")
FRAME_IN_FRENCH = re.compile(r"^(?:(?:le|la|les|à|de|pour|très) |[ld]')")


def translate_sentences(work: Path) -> None:
    held_out, pairs = HeldOut(work), _translate(work, [*_chosen_sentences(work)])
    kept = (pair for pair in pairs if is_plausible(*pair) and pair[1] not in held_out)
    write_rows(work / "fr/distilled.tsv", kept)


def _chosen_sentences(work: Path) -> Iterator[str]:
    counts = Counter(word for en, _ in read_pairs(work / "fr/tatoeba.tsv") for word in _words(en))
    for name, enough in ENOUGH_BY_SOURCE.items():
        for english in dict.fromkeys(en for en, _ in read_pairs(work / f"zh/{name}.tsv")):
            words = _words(english)
            if len(english.split()) <= MOST_WORDS and any(counts[word] < enough for word in words):
                counts.update(words)
                yield english


def _translate(work: Path, texts: list[str]) -> Iterator[Pair]:
    if not (converted := work / "t5").exists():
        ctranslate2.converters.TransformersConverter(TEACHER).convert(converted, None, "int8")
    teacher = ctranslate2.Translator(str(converted), inter_threads=os.cpu_count(), intra_threads=1)
    subwords = SentencePieceProcessor(hf_hub_download(TEACHER, "spiece.model"))
    for start in range(0, len(texts), CHUNK):
        print(f"{start:,} of {len(texts):,}", flush=True)
        chunk = texts[start : start + CHUNK]
        sources = [[*subwords.encode(PREFIX + text, out_type=str), "</s>"] for text in chunk]
        results = teacher.translate_batch(
            sources, beam_size=1, max_batch_size=128, max_decoding_length=120
        )
        french = (tidy_french(subwords.decode(result.hypotheses[0])) for result in results)
        yield from zip(chunk, french, strict=True)


def is_plausible(english: str, french: str) -> bool:
    """A teacher also loops, stops early, copies, changes numbers, and meets letters it lacks."""
    digits = [sorted(re.findall(r"\d", text)) for text in (english, french)]
    is_new = english != french and not repeats_itself(french) and not re.search("⁇|<unk>", french)
    return 0.8 < len(french) / len(english) < 1.9 and digits[0] == digits[1] and is_new


def translate_words(work: Path) -> None:
    """T5 is often wrong about a word on its own. So of its proposals, this takes the one that
    occurs in the same pairs as the word, by Dice's coefficient."""
    names = "tatoeba", "europarl", "distilled"
    pairs = [pair for name in names for pair in read_pairs(work / f"fr/{name}.tsv")]
    in_english = Counter(word for english, _ in pairs for word in _words(english))
    common = [word for word, count in in_english.items() if count >= 15 and len(word) > 2]
    proposals = defaultdict(set)
    for en, fr in _translate(work, [frame.format(word) for word in common for frame in FRAMES]):
        proposals[en.split()[-1]].add(FRAME_IN_FRENCH.sub("", fr.lower()))
    in_french, together = Counter(), Counter()
    for english, french in pairs:
        in_french.update(targets := _words(french))
        together.update((a, b) for a in _words(english) for b in proposals[a] & targets)
    dice = {
        (a, b): 2 * count / (in_english[a] + in_french[b]) for (a, b), count in together.items()
    }
    best = dict(pair for pair in sorted(dice, key=lambda p: (dice[p], p)) if dice[pair] >= 0.12)
    words = [*best.items(), *((a.capitalize(), b.capitalize()) for a, b in best.items())]
    countries = Locale("en").territories.items()
    words += [(straight(en), straight(Locale("fr").territories[code])) for code, en in countries]
    write_rows(work / "fr/words.tsv", words)


def _words(text: str) -> set[str]:
    return set(re.findall(r"[^\W\d]+(?:-[^\W\d]+)*", text.lower()))
