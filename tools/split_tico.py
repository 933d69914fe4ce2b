"""Splits TICO-19's English-Chinese TMX into train.tsv, valid.tsv and test.tsv.

python tools/split_tico.py tico19.en-zh.tmx FOLDER
"""

import sys
from pathlib import Path

from tf_transformer.data.parallel.corpus import read_corpus
from tf_transformer.data.parallel.stored_pairs import hold_out

if __name__ == "__main__":
    memory, folder = sys.argv[1], Path(sys.argv[2])
    rest, test = hold_out(read_corpus(memory, "en", "zh").pairs, 300, seed=0)
    train, valid = hold_out(rest, 100, seed=0)
    folder.mkdir(parents=True, exist_ok=True)
    for name, pairs in {"train": train, "valid": valid, "test": test}.items():
        rows = ["\t".join(text.replace("\t", " ") for text in pair) for pair in pairs]
        (folder / f"{name}.tsv").write_text("\n".join(["en\tzh", *rows, ""]), "utf-8")
