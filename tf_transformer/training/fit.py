"""The package's one training loop, which is `model.fit`."""

from dataclasses import dataclass
from functools import partial

import keras

from tf_transformer.data.batching import training_batches
from tf_transformer.data.buckets import plan_buckets
from tf_transformer.data.readers.seam import Pair
from tf_transformer.export.graph import TranslationGraph
from tf_transformer.export.weights import load_weights
from tf_transformer.models import class_for, create_model
from tf_transformer.training import callbacks
from tf_transformer.training.budget import Budget, Progress
from tf_transformer.training.checkpoints import Arrays
from tf_transformer.training.cluster import Cluster, replicated
from tf_transformer.training.console import Console
from tf_transformer.training.loss import SmoothedCrossentropy
from tf_transformer.training.optimizers import create_optimizer
from tf_transformer.training.prepare import Prepared
from tf_transformer.training.recipes import Recipe
from tf_transformer.training.run_folder import RunFolder
from tf_transformer.training.start import Start
from tf_transformer.training.tensorboard import TensorBoard
from tf_transformer.training.validation import Validation


def compiled_model(recipe: Recipe, vocab_size: int, cluster: Cluster | None = None) -> keras.Model:
    """A new model with its optimiser and its loss."""
    cluster = cluster or Cluster()
    alone = cluster.replicas == 1
    policy = "float32" if recipe.precision == "float32" else f"mixed_{recipe.precision}"
    with cluster.strategy.scope():
        arguments = recipe.model_arguments(vocab_size)
        model_class = class_for(arguments) if alone else replicated(class_for(arguments))
        model = model_class(**arguments, dtype=policy)
        model.compile(
            create_optimizer(recipe),
            SmoothedCrossentropy(recipe.label_smoothing),
            jit_compile=recipe.jit_compile and alone,  # XLA cannot compile a step across devices
        )
        model.optimizer.build(model.trainable_weights)
    return model


@dataclass
class Fit:
    """One stretch of training: from the start or a checkpoint, until the budget is spent."""

    run: RunFolder
    prepared: Prepared
    valid_pairs: list[Pair]
    budget: Budget
    progress: Progress
    cluster: Cluster
    console: Console
    began: float  # by `time.monotonic`

    def __call__(self, checkpoint: Arrays | None, start: Start | None) -> None:
        (settings, tokenizer, examples), progress = self.prepared, self.progress
        recipe, seed = settings.recipe, settings.identity["seed"]
        keras.utils.set_random_seed(seed)
        model = compiled_model(recipe, tokenizer.vocab_size, self.cluster)
        sizes = f"{model.count_params():,} parameters, {tokenizer.vocab_size:,} subwords"
        replicas = f", on {self.cluster.replicas} replicas" * (self.cluster.replicas > 1)
        self.console.say(f"model: {sizes}{replicas}")
        buckets = plan_buckets(examples.lengths, recipe.batch_shapes, recipe.batch_tokens)
        epoch_size = buckets.batches_per_epoch
        schedule = callbacks.Schedule(
            progress, self.budget, recipe, epoch_size, self.began, self.cluster
        )
        average = callbacks.Average(progress, recipe.average_over)
        with callbacks.Checkpoint(average, self.run.checkpoints, self.cluster) as saver:
            if checkpoint is not None:
                saver.restore(model, checkpoint)
                self.console.say(f"resuming at step {progress.steps:,}")
            elif start:
                load_weights(model, start.weights.__getitem__)
            watchers = self._watchers(average, epoch_size, None if checkpoint else start)
            batches = partial(
                training_batches, examples, buckets, seed, progress.batches, recipe.token_dropout
            )
            model.fit(
                self.cluster.distribute(batches),
                shuffle=False,
                verbose=0,
                callbacks=[schedule, *watchers, saver],
            )

    def _watchers(
        self, average: callbacks.Average, epoch_size: float, start: Start | None
    ) -> list[keras.callbacks.Callback]:
        """What only the chief does."""
        if not self.cluster.is_chief:
            return []
        settings, tokenizer, _ = self.prepared
        # A second model holds the averaged weights, so validating never disturbs the first.
        model = create_model(settings.manifest.model)
        graph = TranslationGraph(model, tokenizer, settings.manifest)
        validation = Validation(graph, self.valid_pairs, settings.recipe.label_smoothing)
        if start:
            load_weights(model, start.weights.__getitem__)
            self.console.say(f"before adapting: valid BLEU {validation.run()[0]['valid_bleu']:.1f}")
        every = min(max(round(epoch_size), 200), 2000 * settings.recipe.batches_per_step)
        return [
            callbacks.ProgressBar(self.progress, self.budget, self.console),
            average,
            callbacks.Validate(validation, average, self.run, self.budget, every, self.console),
            TensorBoard(self.progress, self.run.logs),
        ]
