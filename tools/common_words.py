"""Picks from CC-CEDICT the words that the sentences of `open-zh-en` use too.

python tools/common_words.py OPEN_ZH_EN > words.tsv

The other entries are too rare for a small model to keep, and would teach it obscure synonyms.
"""

import sys
from collections import Counter
from pathlib import Path

SENTENCES = ("tatoeba", "hanzigraph", "open-english-dictionary", "cet4-examples", "mlqe-pe")
LONGEST_WORD, LEAST_COUNT = 4, 3


def pairs(file: Path) -> list[list[str]]:
    return [row.split("\t")[:2] for row in file.read_text("utf-8").split("\n")[1:] if row]


def main(corpus: Path) -> None:
    entries = pairs(corpus / "cc-cedict.tsv")
    words = {chinese for _, chinese in entries}
    counts = Counter(
        word
        for name in SENTENCES
        for _, text in pairs(corpus / f"{name}.tsv")
        for length in range(1, LONGEST_WORD + 1)
        for start in range(len(text) - length + 1)
        if (word := text[start : start + length]) in words
    )
    print("en\tzh")
    for english, chinese in entries:
        if counts[chinese] >= LEAST_COUNT:
            # A button says "save", where a dictionary says "to save".
            print(english.removeprefix("to "), chinese, sep="\t")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
