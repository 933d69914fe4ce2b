"""Training a translator, as a `Job`."""

import keras
import tensorflow as tf

from tf_transformer.data.formats.reading import Pair
from tf_transformer.data.parallel.batching import Shard, training_batches
from tf_transformer.data.parallel.buckets import plan_buckets
from tf_transformer.export.graph import TranslationGraph
from tf_transformer.export.weights import load_weights
from tf_transformer.models import create_model
from tf_transformer.training.console import Console
from tf_transformer.training.loss import SmoothedCrossentropy
from tf_transformer.training.translation.prepare import Prepared
from tf_transformer.training.translation.start import Start
from tf_transformer.training.translation.validation import Validation


class TranslationJob:
    def __init__(self, prepared: Prepared, valid_pairs: list[Pair], start: Start | None) -> None:
        settings, self.tokenizer, self.examples = prepared
        self.recipe, self.seed = settings.recipe, settings.identity["seed"]
        self.manifest, self.valid_pairs = settings.manifest, valid_pairs
        self.arguments = self.recipe.model_arguments(self.tokenizer.vocab_size)
        self.first_weights = start.weights if start else {}
        shapes, tokens = self.recipe.batch_shapes, self.recipe.batch_tokens
        self.buckets = plan_buckets(self.examples.lengths, shapes, tokens)
        self.epoch_size = self.buckets.batches_per_epoch

    def loss(self) -> keras.losses.Loss:
        return SmoothedCrossentropy(self.recipe.label_smoothing)

    def batches(self, skip: int, shard: Shard | None) -> tf.data.Dataset:
        hidden = self.recipe.token_dropout
        return training_batches(self.examples, self.buckets, self.seed, skip, hidden, shard)

    def scorer(self, console: Console, is_new: bool) -> Validation:
        graph = TranslationGraph(create_model(self.manifest.model), self.tokenizer, self.manifest)
        validation = Validation(graph, self.valid_pairs, self.recipe.label_smoothing)
        if is_new and self.first_weights:
            load_weights(graph.model, self.first_weights.__getitem__)
            console.say(f"before adapting: valid BLEU {validation.run()[0]['valid_bleu']:.1f}")
        return validation
