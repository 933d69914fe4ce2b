"""Adapting a translator, as a `Job`. Batches of the new pairs alternate with general ones.

On general text the model learns the starting model's probabilities for each next token
(distillation). That pulls it back just where it has moved, even if the text is poor.
"""

import json
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import keras
import tensorflow as tf

from tf_transformer.data.formats.reading import Pair
from tf_transformer.data.parallel.batching import Shard, training_batches
from tf_transformer.data.parallel.examples import Examples
from tf_transformer.errors import InputError
from tf_transformer.export.manifest import Manifest
from tf_transformer.export.weights import load_weights, named_weights
from tf_transformer.files import replacing
from tf_transformer.text.tokenizer import Tokenizer
from tf_transformer.training.budget import Budget, Progress
from tf_transformer.training.job import Scores
from tf_transformer.training.run_folder.folder import RunFolder
from tf_transformer.training.translation.general import general_pairs
from tf_transformer.training.translation.job import TranslationJob
from tf_transformer.training.translation.start import Start
from tf_transformer.training.translation.validation import TranslationValidation

_MOST_PAIRS, _LEAST_PAIRS, _HELD_OUT = 50_000, 1000, 300
_WEIGHTS_TIMES_PAIRS = 1.1e11  # a larger model translates fewer, in about the same time
_PAIRS_IN_A_STEP, _GENERAL_SHAPES = 80, 1
_FORGOTTEN = 0.4  # of the general BLEU that it began with


@dataclass
class General:
    """What `general.json` holds. A run from before format 5 has none, and rehearses nothing."""

    pairs: list[Pair] = field(default_factory=list)
    held_out: list[Pair] = field(default_factory=list)
    is_real: bool = True  # or else the targets are the starting model's own translations


class AdaptingJob(TranslationJob):
    def __init__(self, start: Start, given: list[Pair] | None, budget: Budget, *rest: Any) -> None:
        super().__init__(*rest)
        self.start, self.first_weights = start, start.weights
        self.target_tokenizer = start.target_tokenizer
        self._given, self._budget, self.general = given, budget, General()
        self._before: Scores = {}

    def begin(self, run: RunFolder) -> tuple[Manifest, Tokenizer]:
        self.tokenizer = self.start.tokenizer
        self.start.store_in(run)
        self.general = self._find_general()
        with replacing(run.general_file) as file:
            file.write(json.dumps(asdict(self.general), ensure_ascii=False, indent=0).encode())
        if self.target_tokenizer is not None:
            with replacing(run.target_tokenizer_file) as file:
                file.write(self.target_tokenizer.to_bytes())
        manifest, tokenizer = super().begin(run)
        names, old = ("length_ratio", "longest_source"), self.start.manifest
        limits = {name: max(getattr(manifest, name), getattr(old, name)) for name in names}
        if manifest.prefixes:  # the earlier tasks are rehearsed, and must stay within reach
            limits["prefixes"] = [*dict.fromkeys(manifest.prefixes + old.prefixes)]
        kept = {
            name: getattr(old, name) for name in ("max_length", "generation", "target_tokenizer")
        }
        return replace(manifest, **kept, **limits), tokenizer

    def _find_general(self) -> General:
        share = self.recipe.rehearsal
        if self._given is not None:
            pairs, is_real = list(dict.fromkeys(self._given)), True
        else:
            weights = sum(array.size for array in self.first_weights.values())
            count = min(_MOST_PAIRS, _WEIGHTS_TIMES_PAIRS / weights)
            if self._budget.unit == "steps":
                count = min(count, _PAIRS_IN_A_STEP * self._budget.amount)
            count = max(round(count), _LEAST_PAIRS) if share else _HELD_OUT
            pairs, is_real = general_pairs(self.start, count, self.console.say)
        if share and len(pairs) < 10:
            raise InputError(f"there are only {len(pairs)} general pairs: give more by --general")
        every = max(10, len(pairs) // _HELD_OUT) if share else max(1, len(pairs) // _HELD_OUT)
        held_out = [pair for pair in pairs[::every] if not self.is_too_long(pair)]
        if not share:
            return General([], held_out, is_real)
        del pairs[::every]
        return General(pairs, held_out, is_real)

    def open(self, run: RunFolder) -> None:
        if self.recipe.rehearsal or run.general_file.exists():
            try:
                self.general = General(**json.loads(run.general_file.read_bytes()))
            except (OSError, ValueError, TypeError):
                raise InputError(f"{run.general_file} is missing or damaged") from None
        super().open(run)
        self.epoch_size /= 1 - self.recipe.rehearsal  # an epoch is one of the user's own pairs

    def new_tokenizer(self) -> Tokenizer:
        return self.start.tokenizer

    def loss(self) -> keras.losses.Loss:
        if not self.recipe.rehearsal:
            return super().loss()
        return keras.losses.CategoricalCrossentropy(from_logits=True, dtype="float32")

    def batches(self, skip: int, shard: Shard | None) -> tf.data.Dataset:
        share = self.recipe.rehearsal
        if not share:
            return super().batches(skip, shard)
        size, smoothing = self.manifest.model["target_vocab_size"], self.recipe.label_smoothing

        def smoothed(inputs: Any, labels: tf.Tensor, *weights: tf.Tensor) -> Any:
            spread = smoothing / size
            return inputs, tf.one_hot(labels, size, 1 - smoothing + spread, spread), *weights

        def taught(inputs: Any, labels: tf.Tensor, *weights: tf.Tensor) -> Any:
            logits = self.start.model(inputs, training=False)  # (batch, length, vocabulary)
            return inputs, tf.nn.softmax(logits), *weights

        def general_before(batch: Any) -> Any:
            """How many of the batches before this one are general."""
            return batch * round(1000 * share) // 1000

        tokenizers = self.both(self.tokenizer)
        examples = Examples.in_memory(self.general.pairs, tokenizers, self.recipe.max_tokens)
        buckets = self.plan_batches(examples, _GENERAL_SHAPES)
        general = training_batches(examples, buckets, self.seed, general_before(skip), 0.0, shard)
        own = super().batches(skip - general_before(skip), shard)
        parts = len(shard.replicas) if shard else 1  # of a batch
        numbers = tf.data.Dataset.counter().map(lambda part: skip + part // parts)
        turns = numbers.map(lambda batch: general_before(batch + 1) - general_before(batch))
        # Without the starting model, the general pairs' own targets are the next best.
        general = general.map(taught if self.start.model else smoothed)
        return tf.data.Dataset.choose_from_datasets([own.map(smoothed), general], turns)

    def validation(self) -> TranslationValidation:
        validation = TranslationValidation(
            self.new_bundle(), self.valid_pairs, super().loss(), self.general.held_out
        )
        if not self.first_weights:
            return validation
        weights = named_weights(validation.model)  # LoRA's adapters begin by changing nothing
        load_weights(validation.model, lambda name: self.first_weights.get(name, weights[name]))
        self._before = validation.run()
        self.console.say(f"before adapting: {self._scores(self._before)}")
        return validation

    def conclude(self, progress: Progress, best: Scores) -> None:
        if not self._before:  # nothing was left to train, or to compare with
            return
        self.console.say(f"before adapting: {self._scores(self._before)}")
        self.console.say(f"after adapting: {self._scores(best)}")
        before, after = (row.get("valid_general_bleu", 0) for row in (self._before, best))
        if after < _FORGOTTEN * before:
            remedy = "raise --rehearsal, give --general, or lower --learning-rate"
            self.console.warn(f"the model has lost much of what it knew: {remedy}, in a new folder")

    def _scores(self, row: Scores) -> str:
        line = f"valid BLEU {row['valid_bleu']:.1f} on your pairs"
        if "valid_general_bleu" in row:
            against = "" if self.general.is_real else " (against the starting model's own output)"
            line += f", and {row['valid_general_bleu']:.1f} on general text{against}"
        return line
