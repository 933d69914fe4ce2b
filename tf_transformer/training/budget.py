"""How long to train, and how far a run has come."""

import math
from dataclasses import dataclass, field
from typing import Any

from tf_transformer.errors import InputError


@dataclass
class Progress:
    """The part of a checkpoint that is not arrays."""

    batches: int = 0
    steps: int = 0  # updates of the weights, each from one or more batches
    epochs: float = 0.0
    seconds: float = 0.0
    tokens_per_minute: float = 0.0  # as last measured
    losses: float = 0.0  # summed over the batches since the last validation
    loss_count: int = 0
    history: list[dict[str, Any]] = field(default_factory=list)  # a row for each validation

    @property
    def loss(self) -> float:
        """The mean training loss since the last validation."""
        return self.losses / max(1, self.loss_count)


@dataclass(frozen=True)
class Budget:
    """An amount of `"minutes"`, `"epochs"` or `"steps"`."""

    unit: str
    amount: float

    @classmethod
    def choose(cls, default: "Budget", **amounts: float | None) -> "Budget":
        """The one amount that is not None, or else the default."""
        given = [cls(unit, amount) for unit, amount in amounts.items() if amount is not None]
        if len(given) > 1:
            raise InputError("give only one of minutes, epochs and steps")
        budget = given[0] if given else default
        if not 0 < budget.amount < math.inf:
            raise InputError(f"{budget.unit} must be above 0, not {budget.amount}")
        return budget

    def spent(self, progress: Progress) -> float:
        """The share used, from 0 to 1."""
        used = {
            "minutes": progress.seconds / 60,
            "epochs": progress.epochs,
            "steps": progress.steps,
        }
        # However short the time, a run makes one step.
        return min(1.0, used[self.unit] / self.amount) if progress.steps else 0.0
