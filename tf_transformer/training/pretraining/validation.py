"""A pretraining run's scores on held-out text, beside those of a model that ignores its input."""

from collections import defaultdict
from typing import Any

import numpy as np
import tensorflow as tf

from tf_transformer.export.weights import seed_states
from tf_transformer.objectives import Pretrainer, Tokens
from tf_transformer.objectives.objective import Batch
from tf_transformer.objectives.pretrainer import cross_entropies
from tf_transformer.training.console import Console
from tf_transformer.training.job import Scores, Validation

_TOKENS_TO_COUNT = 10_000_000
_CHOICES = ("rtd", "nsp", "sop", "dim")  # their labels are classes, not tokens


class PretrainingValidation(Validation):
    """The same batches each time. `valid_loss` is the sum that is trained on. Its parts' scores
    leave out special tokens, which are too easy to predict."""

    metric = "valid_loss"

    def __init__(self, model: Pretrainer, tokens: Tokens, batches: list[Batch], ids: Any) -> None:
        self.model, self._tokens, self._batches = model, tokens, batches
        sample = ids[:: -(-len(ids) // _TOKENS_TO_COUNT)]
        self._unigram_counts = np.bincount(sample, minlength=tokens.vocab_size) + 1
        self._seeds = seed_states(model)

        def measure(batch: Batch) -> Any:
            parts = {
                name: (cross_entropies(logits, labels), tf.argmax(logits, -1), labels, weights)
                for name, (logits, labels, weights) in model(batch, training=False).items()
            }
            return sum(model.losses), parts

        self._measure = tf.function(measure, autograph=False)

    def run(self) -> Scores:
        for seed in self._seeds:  # the generator's samples must not depend on earlier validations
            seed.assign([0, 0])
        totals, found = [], defaultdict(list)
        for batch in self._batches:
            total, parts = self._measure(batch)
            totals.append(float(total))
            for name, arrays in parts.items():
                found[name].append(np.stack([np.ravel(array) for array in arrays]))
        scores = {"valid_loss": float(np.mean(totals))}
        self._names = sorted(found)
        for name in self._names:
            scores |= self._scores(name, np.concatenate(found[name], axis=1))
        return {name: round(score, 4) for name, score in scores.items()}

    def _scores(self, name: str, columns: np.ndarray) -> dict[str, float]:
        counted = (columns[3] > 0) & (name in _CHOICES or self._tokens.is_ordinary(columns[2]))
        losses, guesses, labels, _ = columns[:, counted]
        labels = labels.astype(int)
        counts = np.bincount(labels) if name in _CHOICES else self._unigram_counts
        return {
            f"valid_{name}_loss": float(losses.mean()),
            f"valid_{name}_accuracy": float(np.mean(guesses == labels)),
            f"baseline_{name}_loss": float(-np.log(counts[labels] / counts.sum()).mean()),
            f"baseline_{name}_accuracy": float(np.mean(labels == counts.argmax())),
        }

    def show(self, console: Console, row: Scores) -> None:
        console.say(
            f"epoch {row['epoch']:.1f}: loss {row['loss']:.2f}, valid {row['valid_loss']:.2f}"
        )
        for name in self._names:
            own, trivial = (
                "loss {:.3f}, accuracy {:.1%}".format(
                    row[f"{who}_{name}_loss"], row[f"{who}_{name}_accuracy"]
                )
                for who in ("valid", "baseline")
            )
            baseline = "majority" if name in _CHOICES else "unigram"
            console.say(f"  {name}: {own} ({baseline}: {trivial})")
