"""Training a translator, as a `Job`: from a corpus to a tokeniser, examples and batches."""

from contextlib import ExitStack
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tf_transformer.data.parallel import report
from tf_transformer.data.parallel.batching import Shard, training_batches
from tf_transformer.data.parallel.buckets import plan_buckets
from tf_transformer.data.parallel.corpus import Corpus
from tf_transformer.data.parallel.examples import Examples, write_examples
from tf_transformer.errors import InputError
from tf_transformer.export.manifest import OUTPUT_MARGIN, Manifest
from tf_transformer.export.weights import load_weights
from tf_transformer.files import replacing
from tf_transformer.text.tokenizer import Tokenizer
from tf_transformer.training.console import Console
from tf_transformer.training.job import Job
from tf_transformer.training.loss import SmoothedCrossentropy
from tf_transformer.training.recipes import Recipe
from tf_transformer.training.run_folder.folder import RunFolder
from tf_transformer.training.translation.start import Start
from tf_transformer.training.translation.validation import TranslationValidation, choose_pairs

_PAIRS_TO_LEARN_SUBWORDS_FROM = 200_000


class TranslationJob(Job):
    def __init__(
        self,
        fingerprint: dict[str, Any],
        recipe: Recipe,
        console: Console,
        files: ExitStack,  # which closes the examples' file
        corpora: tuple[Corpus, Corpus],  # for training, and for validation
        start: Start | None,
        prefixes: list[str],
    ) -> None:
        super().__init__(fingerprint, recipe, console)
        self.files, self.start, self.prefixes = files, start, prefixes
        self.corpus, self.held_out = corpora
        self.first_weights = start.weights if start else {}

    def begin(self, run: RunFolder) -> tuple[Manifest, Tokenizer]:
        if self.start:
            tokenizer = self.start.tokenizer
        else:
            sample = self.corpus.pairs.sample(_PAIRS_TO_LEARN_SUBWORDS_FROM)
            texts = [text for pair in sample for text in pair]
            tokenizer = Tokenizer.learn(texts, self.recipe.vocab_size)
        source_lengths, target_lengths = self._tokenize(run, tokenizer).lengths.T
        ratio = np.quantile((target_lengths - OUTPUT_MARGIN) / source_lengths, 0.999)
        least = self.start.manifest if self.start else Manifest  # whose defaults are the least
        manifest = Manifest(
            "translate",
            self.recipe.architecture,
            self.recipe.model_arguments(tokenizer.vocab_size),
            source=self.corpus.source,
            target=self.corpus.target,
            length_penalty=self.recipe.length_penalty,
            length_ratio=round(max(least.length_ratio, float(ratio)), 2),
            longest_source=max(least.longest_source, int(np.quantile(source_lengths, 0.9999))),
            prefixes=self.prefixes,
        )
        return manifest, tokenizer

    def open(self, run: RunFolder) -> None:
        try:
            self.examples = self._read_examples(run)
        except (FileNotFoundError, ValueError):  # the file only saves time, so it is made again
            self.examples = self._tokenize(run, self.tokenizer)
        shapes, tokens = self.recipe.batch_shapes, self.recipe.batch_tokens
        self.buckets = plan_buckets(self.examples.lengths, shapes, tokens)
        self.epoch_size = self.buckets.batches_per_epoch
        self.valid_pairs, unused = choose_pairs(self.held_out.pairs, self.tokenizer)
        self._describe(unused)
        if not self.valid_pairs:
            raise InputError("every validation pair is too long: put a sentence on a line")

    def _read_examples(self, run: RunFolder) -> Examples:
        return Examples(self.files.enter_context(run.examples_file.open("rb")))

    def _tokenize(self, run: RunFolder, tokenizer: Tokenizer) -> Examples:
        self.console.say(f"tokenising {len(self.corpus.pairs):,} pairs")
        most = self.recipe.max_tokens
        with replacing(run.examples_file) as file:
            write_examples(self.corpus.pairs, tokenizer, file, most)
        if not len((examples := self._read_examples(run)).lengths):
            raise InputError(f"every pair is over {most} tokens: put a sentence on a line")
        return examples

    def _describe(self, unused: dict[str, int]) -> None:
        """Says what is used of each corpus."""
        too_long = {"too many tokens": len(self.corpus.pairs) - len(self.examples.lengths)}
        lines = [
            *report.summary("training", self.corpus, too_long),
            *report.summary("validation", self.held_out, unused),
        ]
        shared, warning = report.overlap(self.corpus.pairs, self.held_out.pairs)
        for line in [*lines, warning] if shared else lines:
            self.console.say(line)

    def loss(self) -> keras.losses.Loss:
        return SmoothedCrossentropy(self.recipe.label_smoothing)

    def batches(self, skip: int, shard: Shard | None) -> tf.data.Dataset:
        dropout = self.recipe.token_dropout
        return training_batches(self.examples, self.buckets, self.seed, skip, dropout, shard)

    def validation(self, is_new: bool) -> TranslationValidation:
        validation = TranslationValidation(self.new_bundle(), self.valid_pairs, self.loss())
        if is_new and self.first_weights:
            load_weights(validation.model, self.first_weights.__getitem__)
            self.console.say(f"before adapting: valid BLEU {validation.run()['valid_bleu']:.1f}")
        return validation
