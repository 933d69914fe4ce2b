"""What a shortlist from a corpus would gain and cost with `en-fr`, tried as CTranslate2's map.

python -m benchmarks.shortlist

A sentence's shortlist has the commonest target tokens, its own tokens, and the likeliest
translations of each of those by IBM model 1 (Brown et al. 1993).
"""

import json
import random
import shutil
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from sentencepiece import SentencePieceProcessor

from benchmarks import engines
from benchmarks.harness import DATA, MULTI30K, THREADS, race
from benchmarks.translating import all_at_once, flores_text
from tf_transformer.text.subwords import PAD_ID
from tf_transformer.translation.metrics import Metrics

SIZES = [(1000, 50), (3000, 30), (5000, 30)]  # the commonest tokens, and translations of a token
PAIRS, ITERATIONS = 250_000, 4


def corpus_ids(tokenizer):
    from tf_transformer.data.parallel.corpus import read_corpus

    files = [*sorted((DATA / "open-fr-en").glob("*.tsv")), DATA / "tatoeba-fr-en/fra-eng.zip"]
    pairs = [pair for file in files for pair in read_corpus(str(file), "en", "fr").pairs]
    return [
        tokenizer.encode([*side])
        for side in zip(*random.Random(0).sample(pairs, PAIRS), strict=True)
    ]


def ibm_model_1(sources, targets, size):
    """The probability of each target token given each source token, `(source, target)`."""
    sources = [np.array([*ids, PAD_ID], "int32") for ids in sources]  # padding is the empty word
    links = [
        source * size + np.array(ids, "int32")[:, None]
        for source, ids in zip(sources, targets, strict=True)
    ]
    links = np.concatenate(links, axis=None)
    choices = np.repeat([*map(len, sources)], [*map(len, targets)])  # of each target token
    table = np.ones((size, size), "float32")
    for _ in range(ITERATIONS):
        shares = table.ravel()[links]
        shares /= np.repeat(np.add.reduceat(shares, np.cumsum(choices) - choices), choices)
        counts = np.bincount(links, shares, size * size).astype("float32").reshape(size, size)
        table = counts / (counts.sum(1, keepdims=True) + 1e-9)
    return table


def write_map(folder, table, common, translations):
    pieces = np.array(json.loads((folder / "shared_vocabulary.json").read_bytes()))
    others = np.setdiff1d(np.arange(len(table)), common)
    likeliest = others[np.argpartition(-table[:, others], translations)[:, :translations]]
    lines = ["\t" + " ".join(pieces[common])]
    lines += [
        f"{own}\t{own} {' '.join(pieces[ids])}" for own, ids in zip(pieces, likeliest, strict=True)
    ]
    (folder / "vmap.txt").write_text("\n".join(lines) + "\n", "utf-8")


def export_with_maps(scratch):
    """A CTranslate2 model for each row of the table."""
    from tf_transformer import Translator

    folders = {"none": scratch / "none"}
    Translator.load("en-fr").export(folders["none"], "ctranslate2")
    tokenizer = SentencePieceProcessor(str(folders["none"] / "tokenizer.model"))
    sources, targets = corpus_ids(tokenizer)
    table = ibm_model_1(sources, targets, size := tokenizer.vocab_size())
    by_count = np.argsort(-np.bincount(np.concatenate(targets).astype(int), minlength=size))
    last_byte = max(filter(tokenizer.IsByte, range(size)))  # the special tokens come before it
    for count, translations in SIZES:
        folder = folders[f"{count:,} + {translations}"] = scratch / str(count)
        shutil.copytree(folders["none"], folder)
        write_map(folder, table, np.union1d(by_count[:count], range(last_byte + 1)), translations)
    return folders


def compare(folders, sources, references):
    """Speed in batches of 32 and of 1. Only the second gives each sentence its own shortlist."""
    engine = partial(engines.ctranslate2, beam_size=1, workers=THREADS)
    jobs = {
        (name, size): partial(all_at_once, partial(engine, folder, batch_size=size), sources)
        for name, folder in folders.items()
        for size in (32, 1)
    }
    results = race(jobs, 3)
    for name in folders:
        speeds = (results["none", n]["seconds"] / results[name, n]["seconds"] for n in (32, 1))
        outputs, full = (results[each, 1]["outputs"][0] for each in (name, "none"))
        bleu, changed = Metrics(references)(outputs)["bleu"], sum(map(str.__ne__, outputs, full))
        cells = [name, *(f"{x:.2f}×" for x in speeds), f"{bleu:.2f}", f"{changed / len(full):.0%}"]
        print("|", " | ".join(cells), "|")


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        folders = export_with_maps(Path(scratch))
        captions = ((MULTI30K / f"valid.{x}").read_text("utf-8").splitlines() for x in ("en", "fr"))
        print("Multi30k valid")
        compare(folders, *captions)
        print("FLORES dev")
        compare(folders, flores_text("en"), flores_text("fr"))
