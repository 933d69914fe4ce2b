"""The trainer, through which every run goes: lock, prepare or resume, `model.fit`, export."""

import errno
import os
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from threading import Event

import keras
import tensorflow as tf

from tf_transformer.errors import InputError
from tf_transformer.export.bundle import named_weights
from tf_transformer.export.folders import versions
from tf_transformer.export.manifest import Manifest
from tf_transformer.tasks.table import write_bundle
from tf_transformer.text.published import TOKENIZERS
from tf_transformer.training import callbacks
from tf_transformer.training.budget import Budget, Progress
from tf_transformer.training.callbacks import TensorBoard, UserCallbacks
from tf_transformer.training.clock import Clock, expected_speed
from tf_transformer.training.cluster import Cluster
from tf_transformer.training.console import Console, deferred_interrupts
from tf_transformer.training.job import Job
from tf_transformer.training.recipes import REGULARISATION, with_budget_of
from tf_transformer.training.run_folder.best import load_best
from tf_transformer.training.run_folder.checkpoints import Arrays
from tf_transformer.training.run_folder.folder import RunFolder, Settings, require_same
from tf_transformer.training.stepping import compiled_model

_LOST_WORKER = (
    tf.errors.UnavailableError,
    tf.errors.AbortedError,
    tf.errors.CancelledError,
    tf.errors.DeadlineExceededError,
)


class Trainer:
    """One process's part in a run. Its clock starts when it is made."""

    def __init__(
        self,
        out: str | os.PathLike[str],
        seed: int,
        strategy: tf.distribute.Strategy | None,
        verbose: bool,
        callbacks: Sequence[keras.callbacks.Callback] = (),
        all_gpus: bool = True,
    ) -> None:
        self._began, self._users = time.monotonic(), UserCallbacks(callbacks)
        if not 0 <= seed < 2**31:
            raise InputError(f"the seed must be 0 to {2**31 - 1}, not {seed}")
        if keras.backend.backend() != "tensorflow":
            raise InputError(
                "training needs Keras's TensorFlow back end: set KERAS_BACKEND=tensorflow"
            )
        self._cluster, self._run = Cluster(strategy, all_gpus), RunFolder(Path(out))
        self.console, self.files = Console(verbose and self._cluster.is_chief), ExitStack()
        self.replicas = self._cluster.replicas
        if self._cluster.is_chief:
            self._run.require_usable()

    @contextmanager
    def working(self) -> Iterator[None]:
        """Explains faults, and closes `files` at the end."""
        with _faults_explained(self._cluster), closing(self.console), self.files:
            yield

    def train(self, job: Job, budget: Budget) -> Path:
        """Begins or resumes the job's run, spends the budget, and returns the export's folder."""
        run, cluster, console = self._run, self._cluster, self.console
        if cluster.is_chief:
            self.files.enter_context(run.locked())
            _begin_or_resume(job, run)
            run.remove_unfinished_exports()
            checkpoint = run.checkpoints.recover(console.warn)
        mine = _share(run, cluster, self.files)
        if not cluster.is_chief:
            _begin_or_resume(job, mine)
            checkpoint = mine.checkpoints.recover(console.warn)
        arrays, progress = checkpoint or (None, Progress())
        if budget.spent(progress) < 1:
            Fit(mine, job, budget, progress, cluster, console, self._began, self._users)(arrays)
            console.close()
        exported = self._export(job, progress) if cluster.is_chief else run.exports
        cluster.total(0)  # a worker that left early would look to the chief like a failure
        return exported

    def _export(self, job: Job, progress: Progress) -> Path:
        """Exports the best checkpoint, unless the newest SavedModel already holds it."""
        run = self._run
        best = run.checkpoints.read(run.checkpoints.best)[1]
        row = best.history[-1]
        name = "valid_bleu" if "valid_bleu" in row else next(n for n in row if "valid_" in n)
        shown = name.replace("_", " ").replace("bleu", "BLEU")
        score = f"{shown} {row[name]:.{2 if name == 'valid_loss' else 1}f}"
        self.console.say(f"the best checkpoint is that of step {best.steps:,}, {score}")
        job.conclude(progress, row)
        earlier = versions(run.exports)
        if earlier and Manifest.read(earlier[-1]).steps == best.steps:
            self.console.say("it is already exported; a larger budget trains further")
            return earlier[-1]
        folder = run.next_export()
        write_bundle(load_best(run), folder)
        return folder


def _begin_or_resume(job: Job, run: RunFolder) -> None:
    if run.exists:
        settings = run.read_settings()
        require_same(run, settings, job.fingerprint)
        # A short trial that is given a long budget takes on that budget's dropout and batching.
        job.recipe, job.manifest = with_budget_of(settings.recipe, job.recipe), settings.manifest
        job.tokenizer = TOKENIZERS[job.manifest.tokenizer].read(run.tokenizer_file)
        job.open(run)
    else:
        with run.creating() as finish:
            job.manifest, job.tokenizer = job.begin(run)
            job.open(run)  # first, so that data that will not do leaves no run
            finish(Settings(job.fingerprint, job.recipe, job.manifest), job.tokenizer.to_bytes())


@contextmanager
def _faults_explained(cluster: Cluster) -> Iterator[None]:
    kept = "The last good checkpoint is kept"
    full = InputError(f"the disk is full. {kept}: free some space, and run the same command again")
    try:
        yield
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise full from None
        raise
    except tf.errors.OpError as error:
        if any(os.strerror(code) in error.message for code in (errno.ENOSPC, errno.EDQUOT)):
            raise full from None
        if isinstance(error, tf.errors.ResourceExhaustedError) and "OOM" in error.message:
            remedy = "raise --accumulate, or lower --batch-tokens or --batch-size, in a new folder"
            raise InputError(f"out of memory: {remedy}") from None
        if isinstance(error, _LOST_WORKER) and cluster.workers > 1:
            raise InputError(f"a worker is gone. {kept}: start every worker again") from None
        raise


def _share(run: RunFolder, cluster: Cluster, files: ExitStack) -> RunFolder:
    """This worker's run folder: the chief's own, or a temporary copy of what resuming needs."""
    if cluster.workers == 1:
        return run
    mine = run
    if not cluster.is_chief:
        mine = RunFolder(Path(files.enter_context(tempfile.TemporaryDirectory())))
    for path in (mine.settings_file, mine.tokenizer_file, mine.general_file, mine.checkpoints.last):
        data = cluster.chiefs_bytes(path.read_bytes() if path.exists() else b"")
        if data and not cluster.is_chief:
            path.parent.mkdir(exist_ok=True)
            path.write_bytes(data)
    if mine is not run and run.exists and run.read_settings() == mine.read_settings():
        mine.examples_file.symlink_to(run.examples_file.resolve())  # the disk is shared
    return mine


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
        saver = callbacks.SaveCheckpoint(average, self.run.checkpoints, self.cluster, interrupted)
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
