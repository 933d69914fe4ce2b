"""The learning curves of a training run."""

from collections.abc import Mapping, Sequence
from typing import Any

from matplotlib.figure import Figure

from tf_transformer.plots.canvas import Canvas

_PANELS = {
    "loss": {"loss": ("training", "C1"), "valid_loss": ("validation", "C0")},
    "next-token accuracy": {"valid_accuracy": ("validation", "C0")},
    "BLEU, greedy": {"valid_bleu": ("validation", "C0")},
}


def training_curves(history: Sequence[Mapping[str, Any]]) -> Figure:
    """Draws loss, accuracy and BLEU by epoch, from the rows of a run's `history.csv`.

    A run on another task than translation gets a panel for each of its validation scores.

    >>> from tf_transformer.plots import training_curves
    >>> row = {"epoch": 1, "loss": 4, "valid_loss": 3, "valid_accuracy": 0.5, "valid_bleu": 20}
    >>> len(training_curves([row]).axes)
    3
    """
    epochs = [float(row["epoch"]) for row in history]
    panels = _PANELS
    if "valid_bleu" not in history[0]:  # not a translator's run
        scores = [name for name in history[0] if name.startswith("valid_") and name != "valid_loss"]
        panels = {"loss": {k: v for k, v in _PANELS["loss"].items() if k in history[0]}}
        panels |= {name.removeprefix("valid_"): {name: ("validation", "C0")} for name in scores}
    figure = Canvas(max(11, 2.8 * len(panels)), 3.3)
    for axes, (title, curves) in zip(figure.subplots(1, len(panels)), panels.items(), strict=True):
        for column, (label, colour) in curves.items():
            values = [float(row[column]) for row in history]
            axes.plot(epochs, values, ".-", color=colour, label=label)
        axes.set(title=title, xlabel="epoch")
        axes.grid(alpha=0.3)
        axes.legend()
    return figure
