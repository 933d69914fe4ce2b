"""Diagrams of boxes and arrows: flow charts and search trees."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from tf_transformer.plots.canvas import Canvas, legible, plain_text

Tokens = tuple[str, ...]
_BLUE, _ORANGE, _GREY = "#d6e6f5", "#ffd9a8", "#eeeeee"


def flow_chart(
    columns: Mapping[str, Sequence[str]], links: Iterable[tuple[str, str]] = ()
) -> Figure:
    """Draws a flow chart: columns of boxes, with an arrow from each box to the one below.

    Args:
        columns: Each column's title, and the labels of its boxes from top to bottom.
        links: More arrows, as (from, to) labels. A repeated label means its first box.

    >>> from tf_transformer.plots import flow_chart
    >>> figure = flow_chart({"encoder": ["我", "context"], "decoder": ["I"]}, [("context", "I")])
    >>> len(figure.axes)
    1
    """
    depth = max(map(len, columns.values()))
    figure = Canvas(3.9 * len(columns), 0.66 * depth + 0.5)
    axes = _blank(figure, (-0.5, len(columns) - 0.5), (depth - 0.5, -1))
    boxes: dict[str, Any] = {}
    for x, (title, steps) in enumerate(columns.items()):
        axes.text(x, -0.8, legible(title), ha="center", va="center", size=12, **plain_text())
        above = None
        for y, step in enumerate(steps):
            box = _box(axes, x, y, step, _GREY if y in (0, len(steps) - 1) else _BLUE)
            boxes.setdefault(step, box)
            if above is not None:
                _arrow(axes, above, box)
            above = box
    for start, end in links:
        _arrow(axes, boxes[start], boxes[end], sideways=True, color="C1")
    return figure


def search_tree(log_probs: Mapping[Tokens, float], best: Sequence[str] = ()) -> Figure:
    """Draws the hypotheses of a beam search as a tree, with a column for each decoding step.

    Args:
        log_probs: Each hypothesis, as a tuple of its tokens so far, and its log-probability.
        best: The tokens of the final output, whose path is drawn in orange.

    >>> from tf_transformer.plots import search_tree
    >>> figure = search_tree({("I",): -0.1, ("I", "run"): -0.5}, best=("I", "run"))
    >>> [text.get_text() for text in figure.axes[0].texts if text.get_text()]
    ['I\\n-0.10', 'run\\n-0.50']
    """
    ranked = sorted(log_probs, key=lambda tokens: -log_probs[tokens])
    lengths = range(1, max(map(len, ranked)) + 1)
    columns = [[tokens for tokens in ranked if len(tokens) == length] for length in lengths]
    depth = max(map(len, columns))
    figure = Canvas(1.2 * len(columns), 0.8 * depth)
    axes = _blank(figure, (-0.5, len(columns) - 0.5), (depth - 0.5, -0.5))
    boxes: dict[Tokens, Any] = {}
    for x, column in enumerate(columns):
        for y, tokens in enumerate(column):
            colour = _ORANGE if tuple(best[: len(tokens)]) == tokens else _BLUE
            boxes[tokens] = _box(axes, x, y, f"{tokens[-1]}\n{log_probs[tokens]:.2f}", colour)
            if tokens[:-1] in boxes:
                _arrow(axes, boxes[tokens[:-1]], boxes[tokens], sideways=True)
    return figure


def _blank(figure: Figure, across: tuple[float, float], down: tuple[float, float]) -> Axes:
    axes = figure.subplots()
    axes.set(xlim=across, ylim=down)
    axes.set_axis_off()
    return axes


def _box(axes: Axes, x: float, y: float, label: str, colour: str) -> Any:
    frame = {"boxstyle": "round,pad=0.35", "facecolor": colour, "edgecolor": "0.5"}
    lines = "\n".join(map(legible, label.split("\n")))
    return axes.text(x, y, lines, ha="center", va="center", bbox=frame, **plain_text())


def _arrow(axes: Axes, start: Any, end: Any, sideways: bool = False, color: str = "0.35") -> None:
    tail, head = ((1, 0.5), (0, 0.5)) if sideways else ((0.5, 0), (0.5, 1))
    style = {"arrowstyle": "->", "color": color, "shrinkA": 4, "shrinkB": 4}
    axes.annotate("", head, tail, xycoords=end, textcoords=start, arrowprops=style)
