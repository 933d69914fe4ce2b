"""Drawings of the Transformer itself: the whole model, and how attention's heads divide it."""

from collections.abc import Collection
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import FancyArrowPatch, FancyBboxPatch, Rectangle
from matplotlib.path import Path

from tf_transformer.plots.canvas import Canvas, plain_text

Point = tuple[float, float]
_COLOURS = {
    "embedding": "#f8d7da",
    "positions": "#fde8c8",
    "norm": "#fff6bf",
    "self_attention": "#cfe3f7",
    "causal_attention": "#c9ecec",
    "cross_attention": "#ffcf9e",
    "feed_forward": "#d5ecd0",
    "output": "#e2d9f3",
    "residual": "#ffffff",
}
_SUBLAYERS = {  # each one's label, in English and in Chinese
    "self_attention": ("self-attention\nQ, K, V: source", "自注意力\nQ、K、V：源句"),
    "causal_attention": ("causal self-attention\nQ, K, V: target", "因果自注意力\nQ、K、V：目标句"),
    "cross_attention": (
        "cross-attention\nQ: target; K, V: context",
        "交叉注意力\nQ：目标句；K、V：上下文",
    ),
    "feed_forward": ("feed-forward\nd → dff → d", "前馈网络\nd → dff → d"),
}
_FIRST_SUBLAYER, _SUBLAYER_HEIGHT = 5.0, 3.2


class _Sheet:
    """Boxes and arrows in one language. Parts that are not highlighted are drawn faintly."""

    def __init__(self, axes: Axes, language: str, highlight: Collection[str] = ()) -> None:
        if language not in ("en", "zh"):
            raise ValueError(f"language must be 'en' or 'zh', not {language!r}")
        self.axes, self._language, self._highlight = axes, language, highlight
        axes.set_aspect("equal")
        axes.set_axis_off()

    def is_faint(self, part: str) -> bool:
        return bool(self._highlight) and part not in self._highlight

    def text(self, at: Point, english: str, chinese: str = "", **style: Any) -> None:
        label = chinese if chinese and self._language == "zh" else english
        style = {"ha": "center", "va": "center", "size": 9, "zorder": 4, **style}
        self.axes.text(at[0], at[1], label, **style | plain_text())

    def box(self, part: str, at: Point, *labels: str, width: float = 4.6) -> None:
        height, is_faint = 0.3 + 0.5 * len(labels[0].splitlines()), self.is_faint(part)
        corner = at[0] - width / 2, at[1] - height / 2
        fill, edge = ("0.97", "0.75") if is_faint else (_COLOURS[part], "0.2")
        rounded = "round,pad=0,rounding_size=0.38" if part == "residual" else "round,pad=0"
        self.axes.add_patch(
            FancyBboxPatch(corner, width, height, rounded, zorder=3, fc=fill, ec=edge)
        )
        self.text(at, *labels, color="0.55" if is_faint else "black")

    def arrow(self, *points: Point, part: str = "", **style: Any) -> None:
        style = {"color": "0.7" if self.is_faint(part) else "0.2", "lw": 1.1, **style}
        tip: dict[str, Any] = {"arrowstyle": "-|>", "mutation_scale": 10}
        self.axes.add_patch(FancyArrowPatch(path=Path(points), zorder=2, **tip, **style))


def transformer_diagram(highlight: Collection[str] = (), language: str = "en") -> Figure:
    """Draws a pre-norm Transformer, with its residual paths and the shapes of its tensors.

    Args:
        highlight: The parts to bring out, or none for all: `embedding`, `positions`,
            `self_attention`, `causal_attention`, `cross_attention`, `feed_forward`, `norm`,
            `residual` and `output`.
        language: `"en"` or `"zh"`.

    >>> from tf_transformer.plots import transformer_diagram
    >>> figure = transformer_diagram(["embedding", "positions"], language="zh")
    >>> [text.get_text() for text in figure.axes[0].texts].count("位置编码")
    2
    """
    if unknown := [part for part in highlight if part not in _COLOURS]:
        raise ValueError(f"there is no part {unknown[0]!r}: choose from {', '.join(_COLOURS)}")
    figure = Canvas(8.6, 8.3)
    sheet = _Sheet(figure.subplots(), language, highlight)
    sheet.axes.set(xlim=(-1.2, 19.2), ylim=(-0.6, 19.1))

    top = _stack(sheet, 1.5, 5.0, ("source", "源句"), ["self_attention", "feed_forward"])
    level = _FIRST_SUBLAYER + _SUBLAYER_HEIGHT + 1.35  # of cross-attention
    context = [(1.5, top), (1.5, top + 1), (9, top + 1), (9, level), (10.7, level)]
    sheet.arrow(*context, part="cross_attention", lw=2)
    sheet.text((5.2, top + 1.8), "context, for every decoder block", "上下文，供每个解码器块使用")
    sheet.text((5.2, top + 1.3), "(batch, source, d)", color="0.35", size=8)

    sublayers = ["causal_attention", "cross_attention", "feed_forward"]
    top = _stack(sheet, 16.5, 13.0, ("target", "目标句"), sublayers)
    sheet.arrow((16.5, top), (16.5, top + 0.6))
    sheet.box("output", (16.5, top + 1), "output layer", "输出层", width=3.2)
    sheet.arrow((16.5, top + 1.4), (16.5, top + 2.2))
    sheet.text((16.2, top + 1.8), "(batch, target, vocabulary)", ha="right", color="0.35", size=8)
    sheet.text((16.2, top + 2.6), "logits of each next token", "下一个词元的 logit")
    return figure


def _stack(
    sheet: _Sheet, x: float, branch: float, side: tuple[str, str], sublayers: list[str]
) -> float:
    """The residual path goes up at `x`, with the sublayers at `branch`. Returns its height."""
    towards = np.sign(branch - x)
    shape: dict[str, Any] = {"ha": "left" if towards > 0 else "right", "color": "0.35", "size": 8}
    sheet.text((x, -0.2), f"{side[0]} ids", f"{side[1]} id", size=10)
    sheet.arrow((x, 0.2), (x, 1.0))
    sheet.text((x + 0.3 * towards, 0.55), f"(batch, {side[0]})", **shape)
    sheet.box("embedding", (x, 1.4), "embedding", "词嵌入", width=3.2)
    sheet.arrow((x, 1.8), (x, 2.4))
    sheet.box("positions", (x, 2.8), "+", width=0.8)
    sheet.box("positions", (branch, 2.8), "positions", "位置编码", width=3.2)
    sheet.arrow((branch - 1.6 * towards, 2.8), (x + 0.4 * towards, 2.8), part="positions")
    sheet.text((x + 0.3 * towards, 3.75), f"(batch, {side[0]}, d)", **shape)

    below, y = 3.2, _FIRST_SUBLAYER
    for part in sublayers:
        sheet.arrow((x, below), (x, y + 2.1), part="residual", lw=3)
        sheet.arrow((x, y), (branch - towards, y))
        sheet.box("norm", (branch, y), "norm", "归一化", width=2)
        sheet.arrow((branch, y + 0.4), (branch, y + 0.75))
        sheet.box(part, (branch, y + 1.4), *_SUBLAYERS[part])
        sheet.arrow((branch, y + 2.05), (branch, y + 2.5), (x + 0.4 * towards, y + 2.5))
        sheet.box("residual", (x, y + 2.5), "+", width=0.8)
        below, y = y + 2.9, y + _SUBLAYER_HEIGHT

    left = min(x - 1.1 * towards, branch + 2.7 * towards)
    for depth in 2, 1, 0:  # the copies of the block, one behind another
        corner = left - 0.16 * depth * towards, 4.3 + 0.16 * depth
        sheet.axes.add_patch(Rectangle(corner, 7.3, y - 4.3, fc="#fafafa", ec="0.6", zorder=1))
    names = (
        ("encoder block × N", "编码器块 × N")
        if towards > 0
        else ("decoder block × N", "解码器块 × N")
    )
    sheet.text((x - 1.9 * towards, (4.3 + y) / 2), *names, rotation=90, size=11)
    sheet.text((x - 0.5 * towards, 5.9), "residual path", "残差路径", rotation=90, size=8)
    sheet.arrow((x, below), (x, y + 0.7), part="residual", lw=3)
    sheet.box("norm", (x, y + 1.1), "norm", "归一化", width=2)
    return y + 1.5


def heads_diagram(language: str = "en") -> Figure:
    """Draws how three heads divide four tokens of width six, attend, and are joined again.

    >>> from tf_transformer.plots import heads_diagram
    >>> "join" in [text.get_text() for text in heads_diagram().axes[0].texts]
    True
    """
    figure = Canvas(11, 4.6)
    sheet = _Sheet(figure.subplots(), language)
    sheet.axes.set(xlim=(-2.5, 41.5), ylim=(-9.5, 9))

    def cells(x: float, y: float, colour: str, shades: np.ndarray) -> None:
        for (row, column), shade in np.ndenumerate(shades):
            corner = x + column, y + 1 - row
            sheet.axes.add_patch(Rectangle(corner, 1, 1, fc=(colour, shade), ec="0.4", lw=0.5))

    vectors, chance = np.full((4, 2), 0.45), np.random.default_rng(0)
    for head, y in enumerate((5, 0, -5)):
        colour, weights = f"C{head}", chance.dirichlet(np.full(4, 0.5), 4)
        for x, level in (2 * head, 0), (11, y), (26, y), (33 + 2 * head, 0):
            cells(x, level, colour, vectors)
        cells(17.5, y, colour, weights)
        sheet.arrow((6.3, y / 5), (10.7, y))
        sheet.arrow((13.3, y), (17.2, y))
        sheet.arrow((21.8, y), (25.7, y))
        sheet.arrow((28.3, y), (32.7, y / 5))
        sheet.text((15.2, y + 1), "Q Kᵀ,\nsoftmax")
        sheet.text((23.7, y + 0.6), "× V")
    sheet.text((7.6, 4), "split", "拆分")
    sheet.text((31.4, 4), "join", "拼接")
    sheet.text((-0.8, 0), "tokens", "词元", rotation=90)
    columns = [
        (3, "Q, K and V, each", "Q、K、V 各自", "(length, d)"),
        (12, "a part for each head", "每个头分得一部分", "(heads, length, d / heads)"),
        (19.5, "weights", "注意力权重", "(heads, length, length)"),
        (27, "weighted averages", "加权平均", "(heads, length, d / heads)"),
        (36, "side by side", "横向拼在一起", "(length, d)"),
    ]
    for middle, english, chinese, shape in columns:
        sheet.text((middle, 8), english, chinese, size=10)
        sheet.text((middle, -8.2), shape, color="0.35", size=8)
    return figure
