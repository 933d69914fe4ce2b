"""The time that counts against a budget of minutes, and the speed that a run really has."""

import statistics
import time

import tensorflow as tf

from tf_transformer.training.budget import Budget, Progress
from tf_transformer.training.cluster import Cluster
from tf_transformer.training.recipes import CPU, TOKENS_PER_MINUTE, Recipe

BATCHES_TO_COMPILE = 10  # by then, the usual batch shapes have each been compiled
BATCHES_TO_MEASURE = 25
_MATMUL_RATE = 130e9  # operations a second, of the two cores that train at TOKENS_PER_MINUTE
_MOST_BATCHES_PER_MINUTE = 6000  # however quick the device, Python must start each one


class Clock:
    """Start-up may take half of a new run's minutes, and none of a resumed run's."""

    def __init__(self, progress: Progress, budget: Budget, cluster: Cluster, began: float) -> None:
        self.progress, self.cluster, self._last = progress, cluster, began
        self._allowance = float("inf")
        if budget.unit == "minutes":
            self._allowance = 0 if progress.batches else 60 * budget.amount / 2
        self._durations: list[float] = []

    def tick(self, batch_tokens: int) -> None:
        """Counts the batch that has just ended."""
        now = time.monotonic()
        # One clock, or the workers would differ on the learning rate and on when to stop.
        took = self.cluster.chiefs_number(round(1e6 * (now - self._last))) / 1e6
        self._last = now
        if len(self._durations) < BATCHES_TO_MEASURE:
            self._durations.append(took)
            if steady := self._durations[1:]:
                self.progress.tokens_per_minute = 60 * batch_tokens / statistics.median_low(steady)
            if len(self._durations) <= BATCHES_TO_COMPILE:
                start_up = took - min(steady, default=0)
                took -= max(0, start_up - self._allowance)
                self._allowance = max(0, self._allowance - start_up)
        self.progress.seconds += took


def expected_speed(recipe: Recipe) -> float:
    """Tokens a minute, from the model's size and the time of one matmul on this device."""

    def weights(of: Recipe) -> int:
        return of.d_model * (of.num_layers * (12 * of.d_model + 4 * of.dff) + of.vocab_size)

    matrix, seconds = tf.ones((1024, 1024)), []
    for _ in range(4):
        began = time.perf_counter()
        float((matrix @ matrix)[0, 0])  # reading it waits for a GPU
        seconds.append(time.perf_counter() - began)
    share = 2 * 1024**3 / min(seconds) / _MATMUL_RATE * weights(CPU) / weights(recipe)
    return min(share * TOKENS_PER_MINUTE, _MOST_BATCHES_PER_MINUTE * recipe.batch_tokens)
