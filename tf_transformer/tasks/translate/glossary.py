"""Reads a glossary from a file in any format of a corpus."""

import os
import warnings
from pathlib import Path

from tf_transformer.data.parallel.corpus import read_corpus


def read_glossary(path: str | os.PathLike[str], source: str, target: str) -> dict[str, str]:
    """Each term's translation. Of several for one term, the first counts, with a warning."""
    corpus = read_corpus(Path(path), source, target)
    terms: dict[str, str] = {}
    skipped = corpus.skipped.copy()
    del skipped["empty line"]
    for pair in corpus.pairs:
        term, translation = (" ".join(side.split()) for side in pair)
        if terms.setdefault(term, translation) != translation:
            skipped["a second translation of a term"] += 1
    for line in (*corpus.notes, *(f"skipped {n:,} ({why})" for why, n in skipped.items())):
        warnings.warn(f"in the glossary: {line}", stacklevel=2)
    return terms
