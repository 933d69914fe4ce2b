"""Line charts and bar charts."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from tf_transformer.plots.canvas import Canvas, plain_text
from tf_transformer.plots.fonts import legible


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
