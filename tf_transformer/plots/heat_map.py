"""Heat maps of attention weights and other matrices."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from tf_transformer.plots.canvas import Canvas, legible, plain_text

_INCHES_PER_TOKEN = 0.36
_MOST_INCHES = 30


def attention_heat_map(
    weights: Any, source: Sequence[str], target: Sequence[str], title: str = ""
) -> Figure:
    """Draws attention weights, with the target's tokens as rows and the source's as columns.

    Args:
        weights: `(..., target, source)`. Leading axes, such as layers and heads, are averaged.
        source, target: The tokens' labels, in any script.
        title: Drawn above the map.

    >>> import numpy as np
    >>> from tf_transformer.plots import attention_heat_map
    >>> figure = attention_heat_map(np.eye(2), ["我", "跑步"], ["I", "run"])
    >>> [label.get_text() for label in figure.axes[0].get_xticklabels()]
    ['我', '跑步']
    """
    weights = np.asarray(weights, "float32")
    if weights.shape[-2:] != (len(target), len(source)):
        raise ValueError(
            f"weights end in {weights.shape[-2:]}, but the labels are for "
            f"{len(target)} target and {len(source)} source tokens"
        )
    weights = weights.reshape(-1, len(target), len(source)).mean(axis=0)
    width, height = (min(_INCHES_PER_TOKEN * len(side), _MOST_INCHES) for side in (source, target))
    figure = Canvas(width + 2.6, height + 1.6, dpi=100)
    axes = figure.subplots()
    image = axes.imshow(weights, cmap="Blues", vmin=0)
    _label(axes, title, rows=target, columns=source)
    figure.colorbar(image, shrink=0.8)
    return figure


def matrices(
    panels: Mapping[str, Any], rows: Sequence[str] | str = "", columns: Sequence[str] | str = ""
) -> Figure:
    """Draws named matrices side by side, on one colour scale.

    Args:
        panels: Each matrix, by its title.
        rows, columns: A label for each row or column, or one string that names the axis.

    >>> import numpy as np
    >>> from tf_transformer.plots import matrices
    >>> len(matrices({"before": np.eye(3), "after": -np.eye(3)}, "position", "column").axes)
    3
    """
    arrays = [np.asarray(matrix, "float32") for matrix in panels.values()]
    largest = max(np.abs(array).max() for array in arrays)
    signed = any(array.min() < 0 for array in arrays)
    colours: dict[str, Any] = {"cmap": "RdBu" if signed else "Blues", "vmin": -largest * signed}
    figure = Canvas(max(6, min(2.9 * len(panels) + 1, 11)), 3.2)
    all_axes = figure.subplots(1, len(panels), squeeze=False, sharey=True)[0]
    for axes, title, array in zip(all_axes, panels, arrays, strict=True):
        aspect = "equal" if len(array) == array.shape[1] else "auto"
        image = axes.imshow(array, vmax=largest, aspect=aspect, interpolation="none", **colours)
        _label(axes, title, rows, columns, upright=2 if array.shape[1] <= 8 else 1)
        if axes is not all_axes[0]:
            axes.set_ylabel("")
    figure.colorbar(image, ax=all_axes, shrink=0.8)
    return figure


def _label(
    axes: Axes, title: str, rows: Sequence[str], columns: Sequence[str], upright: int = 2
) -> None:
    """`upright` is how many characters fit above a column. Longer labels are slanted."""
    axes.set_title(legible(title), **plain_text())
    for axis, labels in ((axes.yaxis, rows), (axes.xaxis, columns)):
        if isinstance(labels, str):
            axis.set_label_text(legible(labels), **plain_text())
            axis.set_major_locator(MaxNLocator("auto", integer=True))
        else:
            axis.set_ticks(range(len(labels)), map(legible, labels), **plain_text())
            axis.set_tick_params(length=0)
    if not isinstance(columns, str):
        axes.tick_params(labeltop=True, labelbottom=False)
        if any(len(label) > upright for label in columns if label != "</s>"):
            for label in axes.get_xticklabels():
                label.set(rotation=45, ha="left", rotation_mode="anchor")
