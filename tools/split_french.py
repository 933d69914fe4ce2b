"""Splits Tatoeba's English-French pairs so that no sentence is in two parts.

python tools/split_french.py fra-eng.zip FOLDER  writes FOLDER/{train,valid,test}.{en,fr}
"""

import sys
from pathlib import Path

from tf_transformer.data.parallel.corpus import read_corpus
from tf_transformer.data.parallel.stored_pairs import hold_out


def main(archive: str, folder: Path) -> None:
    rest, test = hold_out(read_corpus(archive, "en", "fr").pairs, 1000, seed=0)
    train, valid = hold_out(rest, 1000, seed=1)
    folder.mkdir(parents=True, exist_ok=True)
    for name, pairs in {"train": train, "valid": valid, "test": test}.items():
        for language, side in zip(("en", "fr"), zip(*pairs, strict=True), strict=True):
            (folder / f"{name}.{language}").write_text("\n".join(side) + "\n", "utf-8")
        print(f"{name}: {len(pairs):,} pairs")


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
