"""Training a translator, as a `Job`: from a corpus to a tokeniser, batches and scores."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from itertools import islice
from random import Random
from statistics import fmean
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tf_transformer.data.formats.reading import Pair
from tf_transformer.data.languages import primary_code
from tf_transformer.data.parallel.batching import Shard, training_batches, validation_batches
from tf_transformer.data.parallel.buckets import Buckets, plan_buckets, plan_packing
from tf_transformer.data.parallel.corpus import Corpus, overlap, summary
from tf_transformer.data.parallel.examples import Examples, write_examples
from tf_transformer.data.parallel.stored_pairs import StoredPairs
from tf_transformer.errors import InputError
from tf_transformer.export.bundle import Bundle
from tf_transformer.export.manifest import MAX_SOURCE_TOKENS, OUTPUT_MARGIN, Manifest
from tf_transformer.files import replacing
from tf_transformer.models.sides import can_pack
from tf_transformer.text.subwords import PLACEHOLDER_IDS, PLACEHOLDERS
from tf_transformer.text.tokenizer import Tokenizer
from tf_transformer.training.budget import Progress
from tf_transformer.training.console import Console
from tf_transformer.training.job import Job, Scores, Validation
from tf_transformer.training.loss import SmoothedCrossentropy
from tf_transformer.training.recipes import Recipe
from tf_transformer.training.run_folder.folder import RunFolder
from tf_transformer.training.stepping import SampledSoftmax
from tf_transformer.training.translation.augmentation import Augmenter
from tf_transformer.translation.engine import Engine, Request, SearchOptions
from tf_transformer.translation.metrics import Metrics
from tf_transformer.translation.texts import TextTranslator

_PAIRS_TO_LEARN_SUBWORDS_FROM = 200_000
_PAIRS_TO_LEARN_TERMS_FROM = 25_000
_USELESS_BLEU, _USEFUL_CHRF, _STEPS_TO_LEARN = 5, 40, 1000


class TranslationJob(Job):
    def __init__(
        self,
        fingerprint: dict[str, Any],
        recipe: Recipe,
        console: Console,
        files: ExitStack,  # which closes the examples' file
        corpora: tuple[Corpus, Corpus],  # for training, and for validation
        prefixes: list[str],
    ) -> None:
        super().__init__(fingerprint, recipe, console)
        self.files, self.prefixes = files, prefixes
        self.corpus, self.held_out = corpora

    def begin(self, run: RunFolder) -> tuple[Manifest, Tokenizer]:
        tokenizer = self.new_tokenizer()
        source_lengths, target_lengths = self._tokenize(run, tokenizer).lengths.T
        ratio = np.quantile((target_lengths - OUTPUT_MARGIN) / source_lengths, 0.999)
        manifest = Manifest(
            "translate",
            self.recipe.architecture,
            self.recipe.model_arguments(tokenizer.vocab_size),
            source=self.corpus.source,
            target=self.corpus.target,
            length_penalty=self.recipe.length_penalty,
            length_ratio=round(max(Manifest.length_ratio, float(ratio)), 2),
            longest_source=max(Manifest.longest_source, int(np.quantile(source_lengths, 0.9999))),
            prefixes=self.prefixes,
            placeholders=self._teaches_placeholders(tokenizer),
        )
        return manifest, tokenizer

    def open(self, run: RunFolder) -> None:
        try:
            self.examples = self._read_examples(run)
        except (FileNotFoundError, ValueError):  # the file only saves time, so it is made again
            self.examples = self._tokenize(run, self.tokenizer)
        self.buckets = self.plan_batches(self.examples, self.recipe.batch_shapes)
        self.epoch_size = self.buckets.batches_per_epoch
        self.softmax = self._sampled_softmax()
        self.valid_pairs, unused = choose_pairs(self.held_out.pairs, self.tokenizer)
        self._describe(unused)
        if not self.valid_pairs:
            raise InputError("every validation pair is too long: put a sentence on a line")

    def plan_batches(self, examples: Examples, shapes: int) -> Buckets:
        """Packed rows if the model can read them, or else pairs of like lengths together."""
        recipe, manifest = self.recipe, self.manifest
        if recipe.packing and manifest.architecture == "Transformer" and can_pack(manifest.model):
            return plan_packing(examples.lengths, shapes, recipe.batch_tokens, recipe.max_tokens)
        return plan_buckets(examples.lengths, shapes, recipe.batch_tokens)

    def _sampled_softmax(self) -> SampledSoftmax | None:
        """None unless it would at least halve the output layer."""
        most_labels = int(max(self.buckets.rows * self.buckets.widths[:, 1]))
        size, vocab_size = max(self.recipe.softmax_samples, most_labels), self.tokenizer.vocab_size
        if not self.recipe.softmax_samples or vocab_size <= 2 * size:
            return None
        return SampledSoftmax(self.examples.target_counts(vocab_size), size, self.seed)

    def new_tokenizer(self) -> Tokenizer:
        sample = self.corpus.pairs.sample(_PAIRS_TO_LEARN_SUBWORDS_FROM)
        return Tokenizer.learn([text for pair in sample for text in pair], self.recipe.vocab_size)

    def _teaches_placeholders(self, tokenizer: Tokenizer) -> bool:
        """A published vocabulary may have no token for them."""
        ids = (own.encode([PLACEHOLDERS])[0][1:] for own in self.tokenizer_pair(tokenizer))
        return self.recipe.placeholders and all(own == PLACEHOLDER_IDS for own in ids)

    def _with_changed_copies(self, placeholders: bool) -> Iterator[Pair]:
        """Every pair, and after some a copy as people might type it, or with placeholders."""
        sample, chance = (
            list(self.corpus.pairs.sample(_PAIRS_TO_LEARN_TERMS_FROM)),
            Random(self.seed),
        )
        chance.shuffle(sample)
        augment = Augmenter(sample, [*map(primary_code, (self.corpus.source, self.corpus.target))])
        for pair in self.corpus.pairs:
            yield pair
            if self.recipe.augment and (copy := augment(pair, chance)) != pair:
                yield copy
            if placeholders and (copy := augment.with_placeholders(pair, chance)) != pair:
                yield copy

    def is_too_long(self, pair: Pair) -> bool:
        most = self.recipe.max_tokens
        # A token has a byte at least, and counting bytes is quicker.
        sides = zip(pair, self.tokenizer_pair(self.tokenizer), strict=True)
        return any(
            len(text.encode()) + 1 >= most and own.count(text) >= most for text, own in sides
        )

    def tokenizer_pair(self, tokenizer: Tokenizer) -> tuple[Tokenizer, Tokenizer]:
        """The source's tokeniser, and the target's."""
        return tokenizer, self.target_tokenizer or tokenizer

    def _read_examples(self, run: RunFolder) -> Examples:
        return Examples(self.files.enter_context(run.examples_file.open("rb")))

    def _tokenize(self, run: RunFolder, tokenizer: Tokenizer) -> Examples:
        self.console.say(f"tokenising {len(self.corpus.pairs):,} pairs")
        most = self.recipe.max_tokens
        with replacing(run.examples_file) as file:
            pairs: Iterable[Pair] = self.corpus.pairs
            if (placeholders := self._teaches_placeholders(tokenizer)) or self.recipe.augment:
                pairs = self._with_changed_copies(placeholders)
            write_examples(pairs, self.tokenizer_pair(tokenizer), file, most)
        if not len((examples := self._read_examples(run)).lengths):
            raise InputError(f"every pair is over {most} tokens: put a sentence on a line")
        return examples

    def _describe(self, unused: dict[str, int]) -> None:
        """Says what is used of each corpus."""
        too_long = {"too many tokens": sum(map(self.is_too_long, self.corpus.pairs))}
        lines = [
            *summary("training", self.corpus, too_long),
            *summary("validation", self.held_out, unused),
        ]
        shared, warning = overlap(self.corpus.pairs, self.held_out.pairs)
        for line in [*lines, warning] if shared else lines:
            self.console.say(line)

    def loss(self) -> keras.losses.Loss:
        return SmoothedCrossentropy(self.recipe.label_smoothing, from_logits=True)

    def batches(self, skip: int, shard: Shard | None) -> tf.data.Dataset:
        dropout = self.recipe.token_dropout
        return training_batches(self.examples, self.buckets, self.seed, skip, dropout, shard)

    def validation(self) -> "TranslationValidation":
        return TranslationValidation(self.new_bundle(), self.valid_pairs, self.loss())

    def conclude(self, progress: Progress, best: Scores) -> None:
        if best["valid_bleu"] >= _USELESS_BLEU or best.get("valid_mean_chrf", 0) >= _USEFUL_CHRF:
            return
        result = f"valid BLEU is {best['valid_bleu']:.1f}, so the model does not translate yet"
        wanted = max(_STEPS_TO_LEARN, 2 * self.recipe.warmup_steps)
        if progress.steps >= wanted:
            remedy = "give it more pairs or a larger budget, and check the pairs with inspect"
        else:
            remedy = (
                f"{progress.steps:,} steps are too few; repeat the command with --steps {wanted}"
            )
            if progress.tokens_per_minute:
                step = self.recipe.batch_tokens * self.recipe.batches_per_step
                minutes = (wanted - progress.steps) * step / progress.tokens_per_minute
                remedy += f", which takes about {max(1, round(minutes)):,} more minutes here"
        self.console.warn(f"{result}: {remedy}")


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
        self._tasks = [
            rows
            for prefix in bundle.manifest.prefixes
            if (rows := [n for n, pair in enumerate(pairs) if pair[0].startswith(f"{prefix} ")])
        ]
        if self._tasks:
            self.metric = "valid_mean_chrf"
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
        if self._tasks:  # each counts alike, and BLEU would be 0 for one-word labels
            row["valid_mean_chrf"] = round(fmean(map(self._chrf_of, self._tasks)), 2)
        if self._general:
            sources, references = zip(*self._general, strict=True)
            scores = Metrics(references, self._language)(self.translate(list(sources)))
            row["valid_general_bleu"] = round(scores["bleu"], 2)
        return row

    def _chrf_of(self, rows: list[int]) -> float:
        metrics = Metrics([self.pairs[n][1] for n in rows], tokenize="none")
        return metrics([self._outputs[n] for n in rows])["chrf"]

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
