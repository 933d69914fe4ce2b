"""What pretraining gives on public text: each objective, Shakespeare, few labels, several tasks.

`python -m benchmarks.pretraining [PART...]` prints each part's figures. Its runs stay in the
workspace, and resume.
"""

import json
import math
import os
import sys
from pathlib import Path
from unittest import mock

import numpy as np

from benchmarks.harness import DATA

WORKSPACE = Path("runs/benchmarks/pretraining")
# For each run: the preset, the objective, and what else differs from the defaults.
RUNS = [
    ("gpt", "lm", {}),
    ("gpt", "lm:direction=backward", {}),
    ("elmo", "lm:direction=both", {}),
    ("xlnet", "plm", {}),
    ("roberta", "mlm:whole_words=true", {}),
    ("roberta", "mlm:whole_words=true", {"position": "learned"}),
    ("roberta", "mlm+dim", {}),
    ("bert", "mlm+nsp", {"steps": 1500}),
    ("bert", "mlm+nsp", {"steps": 1500, "mixed": True}),
    ("albert", "mlm+sop", {"steps": 1500}),
    ("electra", "rtd", {"steps": 1500}),
    ("t5", "span", {}),
    ("bart", "dae", {}),
]
LABELS, SEEDS, STEPS_FOR_A_PAIR = 1000, (0, 1, 2), 400


def written(name, lines):
    WORKSPACE.mkdir(parents=True, exist_ok=True)
    (WORKSPACE / name).write_text("".join(f"{line}\n" for line in lines), "utf-8")
    return WORKSPACE / name


def best_scores(out):
    from tf_transformer.training.run_folder.folder import RunFolder

    return RunFolder(out).checkpoints.best_history()[-1]


def abstracts():
    rows = (DATA / "scitldr/train.jsonl").read_text("utf-8").splitlines()
    sentences = (json.loads(row)["source"] for row in rows)
    return written("abstracts.txt", (" ".join(" ".join(each).split()) for each in sentences))


def three_kinds():
    """Abstracts, plays and encyclopedia articles, which take turns every 20,000 characters."""
    paths = (abstracts(), DATA / "shakespeare/input.txt", DATA / "wikitext2/valid.txt")
    texts = [path.read_text("utf-8") for path in paths]
    firsts = range(0, min(map(len, texts)), 20_000)
    return written("three-kinds.txt", (text[n : n + 20_000] for n in firsts for text in texts))


def objectives():
    from tf_transformer.training import pretrain

    for preset, objective, changes in RUNS:
        name = " ".join([preset, objective, *(f"{key}={changes[key]}" for key in changes)])
        options = {"num_layers": 2, "context": 64, "vocab_size": 2000, "steps": 500} | changes
        text, out = (
            three_kinds() if options.pop("mixed", False) else abstracts(),
            WORKSPACE / name.replace(":", " "),
        )
        with mock.patch("tf_transformer.training.trainer.write_bundle"):  # scores need none
            pretrain(text, out, preset=preset, objective=objective, **options, verbose=False)
        yield name, best_scores(out)


def shakespeare():
    from tf_transformer import Predictor
    from tf_transformer.training import pretrain

    path, out = DATA / "shakespeare/input.txt", WORKSPACE / "shakespeare"
    pretrain(path, out, characters=True, context=64, batch_size=12, steps=2000, verbose=False)
    text, predictor = path.read_text("utf-8"), Predictor.load(out)
    last_tenth = written("shakespeare-valid.txt", text[int(0.9 * len(text)) :].splitlines())
    yield "run", best_scores(out)
    yield "loss on the last tenth", math.log(predictor.evaluate(last_tenth)["perplexity"])
    yield "sample", predictor.generate("ROMEO:\n", 56, temperature=0.7)


def few_labels():
    from tf_transformer import Predictor
    from tf_transformer.training import finetune, pretrain

    header, *rows = (DATA / "sst2/train.tsv").read_text("utf-8").splitlines()
    text = written("reviews.txt", (row.split("\t")[0].strip() for row in rows))
    options = {"objective": "mlm", "num_layers": 2, "context": 64, "verbose": False}
    starts = {"pretrained": {"steps": 2500}, "scratch": {"steps": 1, "learning_rate": 1e-9}}
    sentences = [row for row in rows if len(row.split()) > 8]  # most rows are parts of sentences
    for name, budget in starts.items():
        start, scores = pretrain(text, WORKSPACE / f"reviews-{name}", **options, **budget), []
        for seed in SEEDS:
            chosen = np.random.default_rng(seed).choice(sentences, LABELS, replace=False)
            labels = written(f"labels-{seed}.tsv", [header, *chosen])
            out = WORKSPACE / f"sentiment-{name}-{seed}"
            finetune(start, labels, out, task="classify", epochs=6, seed=seed, verbose=False)
            scores.append(Predictor.load(out).evaluate(DATA / "sst2/dev.tsv")["accuracy"])
        yield name, np.round([*scores, np.mean(scores)], 1).tolist()


def multitask():
    from tf_transformer import Translator
    from tf_transformer.data import Mixture
    from tf_transformer.data.parallel.corpus import read_corpus
    from tf_transformer.training import train

    data, valid = DATA / "multi30k/train", DATA / "multi30k/valid"
    # French has a tenth of the pairs, so that the temperature has something to do.
    for language in ("en", "fr"):
        lines = data.with_suffix(f".{language}").read_text("utf-8").split("\n")
        few = written(f"few.{language}", lines[:2900]).with_suffix("")
    tasks = [("to German:", data, "en", "de", valid), ("to French:", few, "en", "fr", valid)]

    def bleu(model, prefix, source, target):
        pairs = read_corpus(DATA / "multi30k/test", source, target).pairs
        asked = [(f"{prefix} {text}".strip(), right) for text, right in pairs]
        return round(model.evaluate(asked, beam_size=4)["bleu"], 2)

    steps = STEPS_FOR_A_PAIR * len(tasks)
    joint = Translator.load(train(Mixture(tasks), WORKSPACE / "joint", steps=steps, verbose=False))
    for prefix, pairs, source, target, _ in tasks:
        options = {"source": source, "target": target, "valid": valid, "verbose": False}
        single = train(pairs, WORKSPACE / f"{source}-{target}", steps=STEPS_FOR_A_PAIR, **options)
        alone = bleu(Translator.load(single), "", source, target)
        yield f"{source}-{target}", {"joint": bleu(joint, prefix, source, target), "single": alone}


if __name__ == "__main__":
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    parts = {part.__name__: part for part in (objectives, shakespeare, few_labels, multitask)}
    for part in sys.argv[1:] or parts:
        for name, figures in parts[part]():
            print(part, name, figures, flush=True)
