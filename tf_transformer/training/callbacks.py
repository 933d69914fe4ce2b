"""What happens between the batches of `model.fit`. The callbacks share one `Progress`."""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from threading import Event
from typing import Any

import keras
import tensorflow as tf

from tf_transformer.errors import InputError
from tf_transformer.export.bundle import load_weights, named_arrays, named_weights, seed_states
from tf_transformer.process import trim_heap
from tf_transformer.training.budget import Budget, Progress
from tf_transformer.training.clock import BATCHES_TO_COMPILE, Clock
from tf_transformer.training.cluster import Cluster
from tf_transformer.training.console import Console
from tf_transformer.training.job import Job, Validation
from tf_transformer.training.run_folder.checkpoints import (
    Arrays,
    Checkpoints,
    averaged_weights,
    diverged,
)
from tf_transformer.training.run_folder.folder import RunFolder
from tf_transformer.training.schedules import SCHEDULES

_BATCHES_BETWEEN_AVERAGES = 8
_SECONDS_BETWEEN_CHECKPOINTS = 60
_SECONDS_OF_A_SLOW_BATCH = 2
_NEARLY_DONE = 0.99  # the last validation is about to come anyway


class Schedule(keras.callbacks.Callback):
    """Counts batches and time, sets the learning rate, and stops when the budget is spent."""

    def __init__(self, progress: Progress, budget: Budget, job: Job, clock: Clock) -> None:
        super().__init__()
        self.progress, self.budget, self.job, self.clock = progress, budget, job, clock

    def on_train_batch_begin(self, batch: int, logs: Any = None) -> None:
        share = SCHEDULES[self.job.recipe.schedule](
            self.progress.steps + 1, self.job.recipe.warmup_steps, self.budget.spent(self.progress)
        )
        self.model.optimizer.learning_rate = self.job.recipe.learning_rate * share

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        progress = self.progress
        if not math.isfinite(logs["loss"]):
            raise diverged(f"the loss became {logs['loss']}", progress.steps + 1)
        self.model.reset_metrics()  # so that the logs are this batch's, on every worker
        progress.losses += float(logs["loss"])
        progress.loss_count += 1
        progress.batches += 1
        progress.steps = progress.batches // self.job.recipe.batches_per_step
        progress.epochs = progress.batches / self.job.epoch_size
        self.clock.tick(self.job.recipe.batch_tokens)
        self.model.stop_training |= self.budget.spent(progress) >= 1


class Average(keras.callbacks.Callback):
    """An exponential moving average (EMA) of the weights, whose span grows with the run."""

    def __init__(self, progress: Progress, share: float) -> None:
        super().__init__()
        self.progress, self.share = progress, share
        self.weights: Arrays = {}

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        due = self.progress.batches % _BATCHES_BETWEEN_AVERAGES == 0
        if due or self.model.stop_training:
            span = max(self.share * self.progress.batches / _BATCHES_BETWEEN_AVERAGES, 1.0)
            for name, weight in named_arrays(self.model).items():
                old = self.weights.get(name, weight)
                self.weights[name] = old + (weight - old) / span


class Validate(keras.callbacks.Callback):
    """Scores the averaged weights now and then, shows samples, and keeps the best."""

    def __init__(
        self,
        validation: Validation,
        average: Average,
        run: RunFolder,
        budget: Budget,
        every: int,
        console: Console,
        on_validated: Callable[[dict[str, Any]], None],
    ) -> None:
        super().__init__()
        self.on_validated = on_validated
        self.validation, self.average, self.run, self.budget = validation, average, run, budget
        self.progress, self.every, self.console = average.progress, every, console

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        progress = self.progress
        due = progress.batches % self.every == 0 and self.budget.spent(progress) < _NEARLY_DONE
        if not due and not self.model.stop_training:
            return
        load_weights(self.validation.model, self.average.weights.__getitem__)
        scores = self.validation.run()
        # After a kill, the best checkpoint can be newer than the history that was resumed.
        checkpoints = self.run.checkpoints
        earlier = checkpoints.best_history() if checkpoints.best.exists() else []
        row = {
            "step": progress.steps,
            "epoch": round(progress.epochs, 2),
            "seconds": round(progress.seconds),
            "loss": round(progress.loss, 4),
            **scores,
            "kept": self.validation.is_best(scores, earlier),
        }
        progress.history.append(row)
        progress.losses, progress.loss_count = 0.0, 0
        if row["kept"]:
            checkpoints.write(checkpoints.best, self.average.weights, progress)
        self.run.write_history(progress.history)
        self.validation.show(self.console, row)
        self.on_validated(row)


class SaveCheckpoint(keras.callbacks.Callback):
    """Saves all that a resumed run needs: each minute, at the end, and on Ctrl-C or SIGTERM."""

    def __init__(
        self, average: Average, checkpoints: Checkpoints, cluster: Cluster, interrupted: Event
    ) -> None:
        super().__init__()
        self.average, self.checkpoints, self.cluster = average, checkpoints, cluster
        self._saved_at, self._interrupted = time.monotonic(), interrupted

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        due = time.monotonic() - self._saved_at >= _SECONDS_BETWEEN_CHECKPOINTS
        interrupted = self.cluster.total(int(self._interrupted.is_set())) > 0
        # A user's callback may have stopped the chief.
        self.model.stop_training = bool(self.cluster.chiefs_number(int(self.model.stop_training)))
        if self.cluster.is_chief and (due or interrupted or self.model.stop_training):
            self.checkpoints.write(self.checkpoints.last, self.arrays(), self.average.progress)
            self._saved_at = time.monotonic()
        if interrupted:
            self.cluster.total(0)  # the others wait until it is saved
            raise KeyboardInterrupt("the run is saved: the same command resumes it")

    def arrays(self) -> Arrays:
        """The weights, the seeds, the optimiser's state and the average, as they are now."""
        arrays = {name: state.numpy() for name, state in self._state(self.model).items()}
        return arrays | {f"average/{name}": array for name, array in self.average.weights.items()}

    def restore(self, model: keras.Model, arrays: Arrays) -> None:
        """Puts a checkpoint's arrays back into a compiled model and the average."""
        for name, variable in self._state(model).items():
            if name in arrays or not name.startswith("seeds/"):  # it may have had no dropout
                variable.assign(arrays[name])
        self.average.weights = averaged_weights(arrays)

    @staticmethod
    def _state(model: keras.Model) -> dict[str, keras.Variable]:
        weights = named_weights(model)
        return (
            {f"weights/{name}": weight for name, weight in weights.items()}
            | {f"seeds/{index}": seed for index, seed in enumerate(seed_states(model))}
            | {f"optimizer/{index}": slot for index, slot in enumerate(model.optimizer.variables)}
        )


class ReleaseMemory(keras.callbacks.Callback):
    """Releases freed memory at the start, and after a batch that compiled or was validated."""

    _last = 0.0

    def on_train_batch_begin(self, batch: int, logs: Any = None) -> None:
        if time.monotonic() - self._last > _SECONDS_OF_A_SLOW_BATCH:
            trim_heap()
        self._last = time.monotonic()

    def on_train_end(self, logs: Any = None) -> None:
        trim_heap()


class ProgressBar(keras.callbacks.Callback):
    """Shows the share of the budget spent, the time left and the loss."""

    def __init__(self, progress: Progress, budget: Budget, console: Console) -> None:
        super().__init__()
        self.progress, self.budget, self.console = progress, budget, console

    def on_train_begin(self, logs: Any = None) -> None:
        self.console.say("compiling the training step, which can take a minute")

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        if batch < BATCHES_TO_COMPILE and not self.model.stop_training:
            return  # these would spoil the estimate of the time left
        progress = self.progress
        status = f"epoch {progress.epochs:.1f}, step {progress.steps}, loss {progress.loss:.2f}"
        self.console.show_progress(self.budget.spent(progress), status)


_BATCHES_BETWEEN_POINTS = 10
_SCALAR = tf.compat.v1.SummaryMetadata(plugin_data={"plugin_name": "scalars"}).SerializeToString()


class TensorBoard(keras.callbacks.Callback):
    """Logs by the run's own step count, so that a resumed run continues its curves."""

    def __init__(self, progress: Progress, folder: Path) -> None:
        super().__init__()
        self.progress, self._validations = progress, len(progress.history)
        self._writer = tf.summary.create_file_writer(str(folder))

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        if self.progress.batches % _BATCHES_BETWEEN_POINTS == 0:
            rate = self.model.optimizer.learning_rate.numpy()
            self._write({"train/loss": logs["loss"], "train/learning_rate": rate})
        for row in self.progress.history[self._validations :]:
            self._write({name.replace("_", "/"): row[name] for name in row if "valid_" in name})
        self._validations = len(self.progress.history)

    def _write(self, scalars: Mapping[str, float]) -> None:
        with self._writer.as_default():
            for tag, value in scalars.items():
                tf.summary.write(tag, float(value), self.progress.steps, _SCALAR)
        self._writer.flush()

    def on_train_end(self, logs: Any = None) -> None:
        self._writer.close()


_SET_THE_RATE = (keras.callbacks.LearningRateScheduler, keras.callbacks.ReduceLROnPlateau)


class UserCallbacks(keras.callbacks.Callback):
    """Passes each batch on, and ends an epoch at each validation: `fit` sees one endless epoch."""

    def __init__(self, callbacks: Sequence[keras.callbacks.Callback]) -> None:
        super().__init__()
        if not isinstance(callbacks, list | tuple) or not all(
            isinstance(each, keras.callbacks.Callback) for each in callbacks
        ):
            raise InputError("callbacks must be a list of keras.callbacks.Callback objects")
        if any(isinstance(each, _SET_THE_RATE) for each in callbacks):
            raise InputError("the run sets the learning rate at each step: give learning_rate")
        self._callbacks = keras.callbacks.CallbackList(
            callbacks, verbose=0, epochs=None, steps=None
        )
        self._epoch, self._batch = 0, 0

    def resume_at(self, progress: Progress) -> None:
        self._epoch = len(progress.history)

    def on_train_begin(self, logs: Any = None) -> None:
        self.model.model.stop_training = False
        self._callbacks.set_model(self.model.model)
        self._callbacks.on_train_begin(logs)

    def on_train_batch_begin(self, batch: int, logs: Any = None) -> None:
        if self._batch == 0:
            self._callbacks.on_epoch_begin(self._epoch)
        self._callbacks.on_train_batch_begin(self._batch, logs)

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        self._callbacks.on_train_batch_end(self._batch, logs)
        self._batch += 1
        self.model.stop_training |= self.model.model.stop_training

    def on_validated(self, row: dict[str, Any]) -> None:
        scores = {name.replace("valid_", "val_"): row[name] for name in row if "valid_" in name}
        self._callbacks.on_epoch_end(self._epoch, {"loss": row["loss"], **scores})
        self._epoch, self._batch = self._epoch + 1, 0
        self.model.stop_training |= self.model.model.stop_training

    def on_train_end(self, logs: Any = None) -> None:
        self._callbacks.on_train_end(logs)
