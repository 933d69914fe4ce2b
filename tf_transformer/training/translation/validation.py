"""Scores a model on held-out pairs while it trains."""

from collections.abc import Sequence
from itertools import islice
from typing import Any

import keras

from tf_transformer.data.parallel.batching import validation_batches
from tf_transformer.data.parallel.examples import Examples
from tf_transformer.data.parallel.stored_pairs import StoredPairs
from tf_transformer.export.bundle import Bundle
from tf_transformer.export.manifest import MAX_SOURCE_TOKENS
from tf_transformer.training.console import Console
from tf_transformer.training.job import Scores, Validation
from tf_transformer.translation.engine import Engine, Request, SearchOptions
from tf_transformer.translation.metrics import Metrics
from tf_transformer.translation.texts import TextTranslator

MAX_PAIRS = 1200


class TranslationValidation(Validation):
    """Loss, next-token accuracy, and the BLEU and chrF of greedy search."""

    tolerance = 0.5  # either score wobbles by about this much

    def __init__(
        self,
        bundle: Bundle,
        pairs: Sequence[tuple[str, str]],
        loss: keras.losses.Loss,
        general: Sequence[tuple[str, str]] = (),
    ) -> None:
        self.model, self.pairs, self._texts = bundle.model, pairs, TextTranslator(Engine(bundle))
        tokenizers = bundle.tokenizer, bundle.output_tokenizer
        self._batches = validation_batches(Examples.in_memory(pairs, tokenizers))
        self._metrics = Metrics([target for _, target in pairs], bundle.manifest.target)
        self.metric = f"valid_{self._metrics.main}"
        self._general, self._language = general, bundle.manifest.target
        accuracy = keras.metrics.SparseCategoricalAccuracy(name="accuracy")
        # Not through XLA, which would compile each batch's shape.
        self.model.compile(loss=loss, metrics=[accuracy], optimizer=None, jit_compile=False)

    def translate(self, sources: list[str]) -> list[str]:
        requests = [*map(Request, self._texts.normalize(sources))]
        return [best.text for (best,) in self._texts.engine.search(requests, SearchOptions(1, 1.0))]

    def run(self) -> Scores:
        logs = self.model.evaluate(self._batches, verbose=0, return_dict=True)
        self._outputs = self.translate([source for source, _ in self.pairs])
        scores = self._metrics(self._outputs)
        row = {
            "valid_loss": round(logs["loss"], 4),
            "valid_accuracy": round(logs["accuracy"], 4),
            "valid_bleu": round(scores["bleu"], 2),
            "valid_chrf": round(scores["chrf"], 2),
        }
        if self._general:
            sources, references = zip(*self._general, strict=True)
            scores = Metrics(references, self._language)(self.translate(list(sources)))
            row["valid_general_bleu"] = round(scores["bleu"], 2)
        return row

    def is_best(self, scores: Scores, earlier: list[Scores]) -> bool:
        # Rows from before format 5 have BLEU alone.
        old = (row["valid_bleu"] for row in earlier if self.metric not in row)
        is_level = scores["valid_bleu"] >= max(old, default=0) - self.tolerance
        return is_level and super().is_best(scores, earlier)

    def show(self, console: Console, row: Scores) -> None:
        """Prints the scores, and the same two sentences each time, to show them improve."""
        console.say(
            f"epoch {row['epoch']:.1f}: loss {row['loss']:.2f}, valid loss {row['valid_loss']:.2f},"
            f" accuracy {row['valid_accuracy']:.1%}, BLEU {row['valid_bleu']:.1f},"
            f" chrF {row['valid_chrf']:.1f}"
        )
        for index in sorted({0, len(self.pairs) // 2}):
            console.say(f"  {self.pairs[index][0][:150]} → {self._outputs[index][:150]}")


def choose_pairs(
    pairs: StoredPairs, tokenizer: Any
) -> tuple[list[tuple[str, str]], dict[str, int]]:
    """At most `MAX_PAIRS` evenly spaced pairs that the graph accepts, and counts of the others."""
    spaced = list(islice(pairs, 0, None, -(-len(pairs) // MAX_PAIRS)))
    chosen = [pair for pair in spaced if max(map(tokenizer.count, pair)) < MAX_SOURCE_TOKENS]
    unused = {"too many tokens": len(spaced) - len(chosen), "not needed": len(pairs) - len(spaced)}
    return chosen, unused
