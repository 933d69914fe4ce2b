"""Scores a model on held-out pairs while it trains."""

from collections.abc import Sequence
from itertools import islice
from typing import Any

import keras
import tensorflow as tf

from tf_transformer.data.parallel.batching import validation_batches
from tf_transformer.data.parallel.examples import Examples
from tf_transformer.data.parallel.stored_pairs import StoredPairs
from tf_transformer.export.graph import TranslationGraph
from tf_transformer.export.manifest import MAX_SOURCE_TOKENS
from tf_transformer.tasks.translate.metrics import bleu_metric
from tf_transformer.training.console import Console
from tf_transformer.training.loss import SmoothedCrossentropy

MAX_PAIRS = 1200
# Validation BLEU wobbles by about this much, so a later model that is this close still wins.
_BLEU_NOISE = 0.5


class Validation:
    """Loss, next-token accuracy and greedy BLEU."""

    def __init__(
        self, graph: TranslationGraph, pairs: Sequence[tuple[str, str]], label_smoothing: float
    ) -> None:
        self.graph, self.model = graph, graph.model
        self.pairs = pairs
        self._batches = validation_batches(Examples.in_memory(self.pairs, graph.tokenizer))
        self._bleu = bleu_metric([target for _, target in self.pairs])
        # Not through XLA, which would compile each batch's shape.
        graph.model.compile(
            loss=SmoothedCrossentropy(label_smoothing),
            metrics=[keras.metrics.SparseCategoricalAccuracy(name="accuracy")],
            optimizer=None,
            jit_compile=False,
        )

    def run(self) -> tuple[dict[str, Any], list[str]]:
        """The scores, and the translations of `self.pairs`."""
        scores = self.graph.model.evaluate(self._batches, verbose=0, return_dict=True)
        sources = tf.constant([source for source, _ in self.pairs])
        outputs = self.graph.greedy(sources, 1.0)["translation"].numpy()
        translations = [output.decode(errors="replace") for output in outputs]
        return {
            "valid_loss": round(scores["loss"], 4),
            "valid_accuracy": round(scores["accuracy"], 4),
            "valid_bleu": round(self._bleu.corpus_score(translations, None).score, 2),
        }, translations

    def is_good_enough(self, scores: dict[str, Any], earlier: list[dict[str, Any]]) -> bool:
        return all(scores["valid_bleu"] >= row["valid_bleu"] - _BLEU_NOISE for row in earlier)

    def show(self, console: Console, row: dict[str, Any], outputs: list[str]) -> None:
        """Prints the scores, and the same two sentences each time, to show them improve."""
        console.say(
            f"epoch {row['epoch']:.1f}: loss {row['loss']:.2f}, valid loss {row['valid_loss']:.2f},"
            f" accuracy {row['valid_accuracy']:.1%}, BLEU {row['valid_bleu']:.1f}"
        )
        for index in sorted({0, len(self.pairs) // 2}):
            console.say(f"  {self.pairs[index][0][:150]} → {outputs[index][:150]}")


def choose_pairs(
    pairs: StoredPairs, tokenizer: Any
) -> tuple[list[tuple[str, str]], dict[str, int]]:
    """At most `MAX_PAIRS` evenly spaced pairs that the graph accepts, and counts of the others."""
    spaced = list(islice(pairs, 0, None, -(-len(pairs) // MAX_PAIRS)))
    chosen = [pair for pair in spaced if max(map(tokenizer.count, pair)) < MAX_SOURCE_TOKENS]
    unused = {"too many tokens": len(spaced) - len(chosen), "not needed": len(pairs) - len(spaced)}
    return chosen, unused
