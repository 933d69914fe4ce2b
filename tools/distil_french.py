"""Has T5 translate the English of `open-zh-en`, to give an en-fr model more to learn from.

    ct2-transformers-converter --model google-t5/t5-small --quantization int8 --output_dir t5
    python tools/distil_french.py OPEN_ZH_EN french t5 distilled.tsv

`french` is the folder that `split_french.py` wrote. The French side of the result is generated.
"""

import re
import sys
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import ctranslate2
from huggingface_hub import hf_hub_download
from sentencepiece import SentencePieceProcessor

TEACHER, PREFIX = "google-t5/t5-small", "translate English to French: "
# The teacher is slow, so a sentence must bring a word that has been met fewer times than this.
WORD_COUNT_BY_SOURCE = {
    **dict.fromkeys(("tico-19", "ud-pud", "xquad", "mlqe-pe", "storybooks"), 1000),
    **dict.fromkeys(("open-english-dictionary", "cet4-examples"), 25),
    "hanzigraph": 10,
    **dict.fromkeys(("paws-x", "mgsm", "multiwoz-zh", "xc-translate", "python-docs"), 5),
}
MOST_SENTENCES, MOST_WORDS, CHUNK = 100_000, 50, 5000


def words(text: str) -> list[str]:
    return re.findall(r"[a-z]+", text.lower())


def chosen_sentences(corpus: Path, french: Path) -> Iterator[str]:
    held_out = [(french / f"{split}.en").read_text("utf-8") for split in ("valid", "test")]
    seen = {tuple(words(line)) for text in held_out for line in text.splitlines()}
    counts = Counter(words((french / "train.en").read_text("utf-8")))
    for name, enough in WORD_COUNT_BY_SOURCE.items():
        for row in (corpus / f"{name}.tsv").read_text("utf-8").split("\n")[1:]:
            key = tuple(words(english := row.partition("\t")[0]))
            if key not in seen and len(key) <= MOST_WORDS and any(counts[w] < enough for w in key):
                seen.add(key)
                counts.update(key)
                yield english


def is_plausible(english: str, french: str) -> bool:
    """A teacher also loops, stops early, changes numbers and meets characters that it lacks."""
    digits = [sorted(re.findall(r"\d", text)) for text in (english, french)]
    return 0.8 < len(french) / len(english) < 1.8 and "⁇" not in french and digits[0] == digits[1]


def main(corpus: Path, french: Path, converted: Path, out: Path) -> None:
    sentences = list(islice(chosen_sentences(corpus, french), MOST_SENTENCES))
    subwords = SentencePieceProcessor(hf_hub_download(TEACHER, "spiece.model"))
    teacher = ctranslate2.Translator(str(converted))
    with out.open("w", encoding="utf-8") as file:
        print("en\tfr", file=file)
        for start in range(0, len(sentences), CHUNK):
            print(f"{start:,} of {len(sentences):,}", file=sys.stderr)
            chunk = sentences[start : start + CHUNK]
            sources = [[*subwords.encode(PREFIX + text, out_type=str), "</s>"] for text in chunk]
            results = teacher.translate_batch(
                sources, beam_size=1, max_batch_size=128, max_decoding_length=120
            )
            for english, result in zip(chunk, results, strict=True):
                if is_plausible(english, translation := subwords.decode(result.hypotheses[0])):
                    print(english, translation, sep="\t", file=file)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
