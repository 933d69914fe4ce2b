"""Learning rates, as a share of the peak. `spent` is the share of the budget used so far."""

_DECAY_SHARE = 0.7


def inverse_sqrt(step: int, warmup_steps: int, spent: float) -> float:
    """The paper's schedule: up in a line, then down as 1 / √step. Steps count from 1."""
    return min(step / warmup_steps, (warmup_steps / step) ** 0.5)


def trapezoid(step: int, warmup_steps: int, spent: float) -> float:
    """Up in a line, flat, then down in a line to reach zero just as the budget ends."""
    return min(1.0, step / warmup_steps, (1 - spent) / _DECAY_SHARE)


SCHEDULES = {"inverse_sqrt": inverse_sqrt, "trapezoid": trapezoid}
