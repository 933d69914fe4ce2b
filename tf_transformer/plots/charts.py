"""Line charts, bar charts, and the learning curves of a training run."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from tf_transformer.plots.canvas import Canvas, legible, plain_text


def line_chart(
    lines: Mapping[str, Any], x: Any = None, *, xlabel: str = "", ylabel: str = ""
) -> Figure:
    """Draws each named series against `x`, which defaults to 1, 2, 3 and so on.

    >>> from tf_transformer.plots import line_chart
    >>> line_chart({"loss": [3, 2]}, xlabel="epoch").axes[0].lines[0].get_xydata().tolist()
    [[1.0, 3.0], [2.0, 2.0]]
    """
    figure = Canvas(6.5, 3.2)
    axes = figure.subplots()
    for name, values in lines.items():
        x_values = np.arange(1, len(values) + 1) if x is None else x
        axes.plot(x_values, values, ".-" if len(values) <= 30 else "-", label=legible(name))
    axes.set_xlabel(legible(xlabel), **plain_text())
    axes.set_ylabel(legible(ylabel), **plain_text())
    axes.locator_params("x", integer=x is None)
    axes.grid(alpha=0.3)
    for label in axes.legend().get_texts():
        label.update(plain_text())
    return figure


def bar_chart(values: Mapping[str, float], *, xlabel: str = "") -> Figure:
    """Draws a bar for each name, top to bottom, with its value beside it.

    >>> from tf_transformer.plots import bar_chart
    >>> [float(bar.get_width()) for bar in bar_chart({"跑": 0.75, "走": 0.25}).axes[0].patches]
    [0.75, 0.25]
    """
    figure = Canvas(6.5, 0.9 + 0.32 * len(values))
    axes = figure.subplots()
    numbers = [float(value) for value in values.values()]
    bars = axes.barh(range(len(values)), numbers)
    axes.bar_label(bars, [f"{round(n, 3):,.10g}" for n in numbers], padding=3)
    axes.set_yticks(range(len(values)), map(legible, values), **plain_text())
    axes.set_xlabel(legible(xlabel), **plain_text())
    axes.margins(x=0.2)
    axes.invert_yaxis()
    return figure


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
