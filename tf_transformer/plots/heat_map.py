"""Where each output token looked."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from tf_transformer.plots.fonts import font_families, legible

_INCHES_PER_TOKEN = 0.36
_MOST_INCHES = 30


def attention_heat_map(
    weights: Any, source: Sequence[str], target: Sequence[str], title: str = ""
) -> Figure:
    """Draws a row for each target token and a column for each source token.

    Args:
        weights: `(..., target, source)`. Leading axes, such as layers and heads, are averaged.
        source, target: The tokens' labels, in any script.
        title: Drawn above the map.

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
    figure = Figure(figsize=(width + 2.6, height + 1.6), dpi=120, layout="compressed")
    axes = figure.subplots()
    image = axes.imshow(weights, cmap="Blues", vmin=0)
    text = {"fontfamily": font_families(), "parse_math": False}  # a user's $ is not mathematics
    slant = {"rotation": 45, "ha": "left", "rotation_mode": "anchor"}
    crowded = any(len(label) > 2 for label in source if label != "</s>")
    axes.set_xticks(range(len(source)), map(legible, source), **text, **slant if crowded else {})
    axes.set_yticks(range(len(target)), map(legible, target), **text)
    axes.tick_params(length=0, labeltop=True, labelbottom=False)
    if title:
        figure.suptitle(legible(title), **text)
    figure.colorbar(image, label="attention", shrink=0.8)
    return figure
