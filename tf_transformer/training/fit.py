"""The package's one training loop, which is `model.fit`."""

import time
from dataclasses import dataclass
from functools import partial
from threading import Event
from typing import Any

import keras
import tensorflow as tf

from tf_transformer.bfloat16 import bfloat16_matmuls, cpu_has_bfloat16
from tf_transformer.export.bundle import model_class
from tf_transformer.export.manifest import Manifest
from tf_transformer.export.weights import named_weights
from tf_transformer.objectives import Pretrainer
from tf_transformer.objectives.objective import Objective
from tf_transformer.training import callbacks
from tf_transformer.training.budget import Budget, Progress
from tf_transformer.training.clock import Clock
from tf_transformer.training.cluster import Cluster, replicated
from tf_transformer.training.console import Console
from tf_transformer.training.interrupts import deferred_interrupts
from tf_transformer.training.job import Job
from tf_transformer.training.optimizers import create_optimizer
from tf_transformer.training.recipes import Recipe
from tf_transformer.training.replan import Replan, Replanned, replan
from tf_transformer.training.run_folder.checkpoints import Arrays
from tf_transformer.training.run_folder.folder import RunFolder
from tf_transformer.training.sampled_softmax import SampledSoftmax
from tf_transformer.training.tensorboard import TensorBoard
from tf_transformer.training.user_callbacks import UserCallbacks


def compiled_model(
    recipe: Recipe,
    manifest: Manifest,
    loss: keras.losses.Loss | Objective,
    cluster: Cluster | None = None,
    softmax: SampledSoftmax | None = None,
) -> keras.Model:
    """A new model with its optimiser and its loss."""
    cluster = cluster or Cluster()
    alone = cluster.replicas == 1
    compiles = recipe.jit_compile and alone  # XLA cannot compile a step across devices
    policy = f"mixed_{recipe.precision}" if recipe.precision.endswith("16") else "float32"
    kind: Any = model_class(manifest)
    arguments = manifest.model | {"dtype": policy}
    kind = softmax.mixed_into(kind) if softmax else kind
    with cluster.strategy.scope():
        if isinstance(loss, Objective):
            model = (Pretrainer if alone else replicated(Pretrainer))(kind(**arguments), loss)
        else:
            model = (kind if alone else replicated(kind))(**arguments)
        own_loss = None if isinstance(loss, Objective) else loss
        model.compile(create_optimizer(recipe), own_loss, jit_compile=compiles)
        model.optimizer.build(model.trainable_weights)
    if model.jit_compile:
        on_cpu = not tf.config.get_visible_devices("GPU")
        is_rounded = recipe.precision == "auto" and on_cpu and cpu_has_bfloat16()
        step = bfloat16_matmuls()(model.train_step) if is_rounded else model.train_step
        traced = tf.function(step, jit_compile=True, autograph=False).get_concrete_function
        # Keras would call it from a second graph, which takes TensorFlow seconds to prepare.
        model.train_function = lambda batches: traced(batches.element_spec)(next(batches))
    return model


@dataclass
class Fit:
    """One stretch of training: from the start or a checkpoint, until the budget is spent."""

    run: RunFolder
    job: Job
    budget: Budget
    progress: Progress
    cluster: Cluster
    console: Console
    began: float  # by `time.monotonic`
    users: UserCallbacks

    def __call__(self, checkpoint: Arrays | None) -> None:
        job, progress = self.job, self.progress
        self.users.resume_at(progress)
        replan(job, self.budget, progress, is_compiled=False)  # an earlier stretch knows the speed
        self._validation = job.validation() if self.cluster.is_chief else None
        with deferred_interrupts(self.console) as interrupted:
            if state := self._fit(checkpoint, interrupted, [Replan(job, self.budget, progress)]):
                self.began = time.monotonic()
                self._fit(state, interrupted, [])

    def _fit(self, checkpoint: Arrays | None, interrupted: Event, last: list[Any]) -> Arrays | None:
        """Returns the run's state, if it must go on with another recipe."""
        job, progress = self.job, self.progress
        keras.utils.set_random_seed(job.seed)
        manifest = job.trained_manifest()
        model = compiled_model(job.recipe, manifest, job.loss(), self.cluster, job.softmax)
        subwords = job.manifest.model.get("vocab_size") or job.manifest.model["target_vocab_size"]
        self.console.say(
            f"model: {model.count_params():,} parameters, {subwords:,} subwords, "
            f"on {self.cluster.describe()}"
        )
        clock = Clock(progress, self.budget, self.cluster, self.began)
        schedule = callbacks.Schedule(progress, self.budget, job, clock)
        average = callbacks.Average(progress, job.recipe.average_over)
        saver = callbacks.Checkpoint(average, self.run.checkpoints, self.cluster, interrupted)
        if checkpoint is not None:
            saver.restore(model, checkpoint)
            self.console.say(f"resuming at step {progress.steps:,}")
        else:
            for name, weight in named_weights(model).items():
                if name in job.first_weights:
                    weight.assign(job.first_weights[name])
        try:
            model.fit(
                self.cluster.distribute(partial(job.batches, progress.batches)),
                shuffle=False,
                verbose=0,
                callbacks=[
                    callbacks.ReleaseMemory(),
                    schedule,
                    *self._watchers(average),
                    saver,
                    *last,
                ],
            )
        except Replanned:
            return saver.arrays()
        return None

    def _watchers(self, average: callbacks.Average) -> list[keras.callbacks.Callback]:
        """What only the chief does."""
        if self._validation is None:
            return []
        every = min(max(round(self.job.epoch_size), 200), 2000 * self.job.recipe.batches_per_step)
        settings = (self.run, self.budget, every, self.console, self.users.on_validated)
        return [
            self.users,
            callbacks.ProgressBar(self.progress, self.budget, self.console),
            average,
            callbacks.Validate(self._validation, average, *settings),
            TensorBoard(self.progress, self.run.logs),
        ]
