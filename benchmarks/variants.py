"""How well each mechanism learns Multi30k, on equal steps, and the recurrent models on equal time.

Finished runs stay in the workspace, so a measurement that was stopped goes on where it was.
"""

from dataclasses import replace
from unittest import mock

import numpy as np

from benchmarks.harness import MULTI30K, multi30k
from tf_transformer.training.budget import Budget
from tf_transformer.training.recipes import CPU, PRESETS

STEPS, MINUTES = 250, 5
# Without XLA, which would compile for as long as these runs train.
SHORT = replace(
    CPU,
    num_layers=2,
    vocab_size=3000,
    dropout_rate=0.0,
    warmup_steps=30,
    batch_shapes=8,
    jit_compile=False,
)
# Multi30k's sentences have about 16 tokens, so the default windows would hide nothing.
VARIANTS = {
    "score": ["general", "additive"],
    "position": ["none", "learned", "relative", "t5", "rotary"],
    "attention": [
        "local:window=3",
        "bigbird:block_size=2,random_blocks=1",
        "lsh:buckets=4,rounds=2,window=4",
        "favor:features=64",
    ],
}
MODELS = {
    "Transformer": {},
    "GRU, no attention": {"cell": "gru", "attention": None},
    "GRU, Bahdanau": {"cell": "gru", "attention": "bahdanau"},
    "GRU, Luong global": {"cell": "gru", "attention": "luong"},
    "GRU, Luong local": {"cell": "gru", "attention": "luong-local"},
}
WORDS = {"1–9": (1, 9), "10–13": (10, 13), "14–17": (14, 17), "18+": (18, np.inf)}


def trained(folder, **options):
    """A finished run. Its export is left out, as only the weights are scored."""
    from tf_transformer.training import train
    from tf_transformer.training.run_folder.folder import RunFolder

    data = {"source": "en", "target": "de", "valid": MULTI30K / "valid"}
    with mock.patch("tf_transformer.training.trainer.write_bundle"):
        train(MULTI30K / "train", folder, **data, **options)
    return RunFolder(folder)


def measure_variants(workspace):
    choices = [{}] + [{keyword: name} for keyword, names in VARIANTS.items() for name in names]
    rows = {}
    for choice in choices:
        flag = " ".join(f"--{keyword} {name}" for keyword, name in choice.items())
        folder = workspace / "variants" / (flag.partition(":")[0][2:] or "default")
        with mock.patch.dict(PRESETS, short=(SHORT, Budget("steps", STEPS))):
            last = trained(folder, preset="short", **choice).checkpoints.best_history()[-1]
        rows[flag] = {"bleu": last["valid_bleu"], "loss": last["valid_loss"]}
    return rows


def measure_recurrent(workspace):
    from tf_transformer.training.run_folder.best import load_best
    from tf_transformer.translation.metrics import Metrics
    from tf_transformer.translation.search_graph import SearchGraph

    sources, references = map(np.array, zip(*multi30k("valid"), strict=True))
    words = np.array([len(source.split()) for source in sources])
    groups = {"all": words > 0} | {n: (a <= words) & (words <= b) for n, (a, b) in WORDS.items()}
    rows = {}
    for name, choice in MODELS.items():
        run = trained(workspace / "recurrent" / name, minutes=MINUTES, **choice)
        bundle = load_best(run)
        found = SearchGraph(bundle).functions["greedy_search"](sources.tolist(), 1.0)
        outputs = np.array([text.decode(errors="replace") for text in found["translation"].numpy()])
        rows[name] = {
            "parameters": bundle.model.count_params(),
            "epochs": run.checkpoints.best_history()[-1]["epoch"],
            "bleu": {
                group: round(Metrics(references[at].tolist())(outputs[at].tolist())["bleu"], 1)
                for group, at in groups.items()
            },
        }
    return {"models": rows, "sentences": {group: int(at.sum()) for group, at in groups.items()}}
