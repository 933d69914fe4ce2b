"""The package's one training loop, which is `model.fit`."""

from dataclasses import dataclass, replace
from functools import partial
from threading import Event

import keras

from tf_transformer.export.weights import named_weights
from tf_transformer.training import callbacks
from tf_transformer.training.budget import Budget, Progress
from tf_transformer.training.clock import Clock, expected_speed
from tf_transformer.training.cluster import Cluster
from tf_transformer.training.console import Console
from tf_transformer.training.interrupts import deferred_interrupts
from tf_transformer.training.job import Job
from tf_transformer.training.recipes import REGULARISATION
from tf_transformer.training.run_folder.checkpoints import Arrays
from tf_transformer.training.run_folder.folder import RunFolder
from tf_transformer.training.stepping import compiled_model
from tf_transformer.training.tensorboard import TensorBoard
from tf_transformer.training.user_callbacks import UserCallbacks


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
        job = self.job
        self.users.resume_at(self.progress)
        self._plan()
        self._validation = job.validation() if self.cluster.is_chief else None
        with deferred_interrupts(self.console) as interrupted:
            self._fit(checkpoint, interrupted)

    def _plan(self) -> None:
        """Fits a budget of minutes to this machine, before the step is compiled."""
        job = self.job
        if self.budget.unit == "minutes" and job.plan is not None:
            # An earlier stretch of the run has measured the speed. The workers must agree on it.
            speed = self.progress.tokens_per_minute or expected_speed(job.recipe)
            planned = job.plan(self.cluster.chiefs_number(round(speed)))
            names = (*REGULARISATION, "warmup_steps")  # other batches would lose the place
            job.recipe = replace(job.recipe, **{name: getattr(planned, name) for name in names})

    def _fit(self, checkpoint: Arrays | None, interrupted: Event) -> None:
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
        model.fit(
            self.cluster.distribute(partial(job.batches, progress.batches)),
            shuffle=False,
            verbose=0,
            callbacks=[callbacks.ReleaseMemory(), schedule, *self._watchers(average), saver],
        )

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
