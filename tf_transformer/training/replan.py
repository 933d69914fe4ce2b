"""Fits a budget of minutes to the speed that is measured, which the first plan had to guess."""

from dataclasses import replace
from typing import Any

import keras

from tf_transformer.training.budget import Budget, Progress
from tf_transformer.training.clock import BATCHES_TO_MEASURE
from tf_transformer.training.job import Job
from tf_transformer.training.recipes import REGULARISATION

_DROPOUT_WORTH_COMPILING, _SECONDS_WORTH_COMPILING = 0.05, 120


class Replanned(Exception):
    """The recipe has changed in what the compiled step holds."""


def replan(job: Job, budget: Budget, progress: Progress, is_compiled: bool) -> bool:
    """Gives the job the recipe for the measured speed. Returns whether its dropout changed."""
    if budget.unit != "minutes" or job.plan is None or not progress.tokens_per_minute:
        return False
    new = job.plan(progress.tokens_per_minute)
    job.recipe = replace(job.recipe, warmup_steps=new.warmup_steps)
    is_short = is_compiled and 60 * budget.amount - progress.seconds < _SECONDS_WORTH_COMPILING
    if is_short or abs(new.dropout_rate - job.recipe.dropout_rate) < _DROPOUT_WORTH_COMPILING:
        return False
    job.recipe = replace(job.recipe, **{name: getattr(new, name) for name in REGULARISATION})
    speed, rate = progress.tokens_per_minute, new.dropout_rate
    job.console.say(
        f"at the measured {speed:,.0f} tokens a minute, this budget wants dropout {rate}"
    )
    return True


class Replan(keras.callbacks.Callback):
    """Plans anew once the speed is known, and leaves `fit` if the step must be compiled again."""

    def __init__(self, job: Job, budget: Budget, progress: Progress) -> None:
        super().__init__()
        self.job, self.budget, self.progress = job, budget, progress

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        is_due = batch + 1 == BATCHES_TO_MEASURE and not self.model.stop_training
        if is_due and replan(self.job, self.budget, self.progress, is_compiled=True):
            raise Replanned
