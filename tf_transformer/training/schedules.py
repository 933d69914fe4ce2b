"""Learning rates: the paper's for a Keras optimiser, and those of a run as a share of the peak."""

from typing import Any

import keras
from keras import ops

from tf_transformer.base import Tensor, require_positive


@keras.saving.register_keras_serializable("tf_transformer")
class WarmupSchedule(keras.optimizers.schedules.LearningRateSchedule):
    """A learning rate that rises in a line to its peak, and then falls as 1 / √step.

    "Attention Is All You Need" has the peak `(d_model * warmup_steps) ** -0.5`.

    >>> from tf_transformer.training import WarmupSchedule
    >>> schedule = WarmupSchedule(peak=1e-3, warmup_steps=100)
    >>> [round(float(schedule(step)), 5) for step in (49, 99, 399)]
    [0.0005, 0.001, 0.0005]
    """

    def __init__(self, peak: float = 1e-3, warmup_steps: int = 4000) -> None:
        require_positive(warmup_steps=warmup_steps)
        if not 0 < peak <= 1:
            raise ValueError(f"peak is a learning rate, above 0 and at most 1, not {peak}")
        self.peak, self.warmup_steps = peak, warmup_steps

    def __call__(self, step: Tensor) -> Tensor:
        share = (ops.cast(step, "float32") + 1) / self.warmup_steps  # Keras counts steps from 0
        return self.peak * ops.minimum(share, ops.rsqrt(share))

    def get_config(self) -> dict[str, Any]:
        return {"peak": self.peak, "warmup_steps": self.warmup_steps}


_DECAY_SHARE = 0.7


def inverse_sqrt(step: int, warmup_steps: int, spent: float) -> float:
    """The paper's schedule: up in a line, then down as 1 / √step. Steps count from 1."""
    return min(step / warmup_steps, (warmup_steps / step) ** 0.5)


def trapezoid(step: int, warmup_steps: int, spent: float) -> float:
    """Up in a line, flat, then down in a line to reach zero just as the budget ends."""
    return min(1.0, step / warmup_steps, (1 - spent) / _DECAY_SHARE)


SCHEDULES = {"inverse_sqrt": inverse_sqrt, "trapezoid": trapezoid}
