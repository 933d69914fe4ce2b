"""The figure that every plot starts from, with fonts that can draw Chinese on any machine."""

import io
from functools import cache
from importlib.metadata import distribution
from typing import Any

from matplotlib import font_manager
from matplotlib.figure import Figure

_PACKAGE = "noto-cjk-sans-jp-regular"
_FILE = "noto_cjk_sans_jp_regular/NotoSansCJKjp-Regular.otf"
# The packaged font has every Chinese character, but draws a few in their Japanese form.
_CHINESE_FIRST = ("Noto Sans CJK SC", "PingFang SC", "Microsoft YaHei", "Noto Sans CJK JP")


@cache
def font_families() -> list[str]:
    """Font families that include Chinese, for a figure of your own.

    matplotlib takes each character from the first family that has it.

    >>> from matplotlib.figure import Figure
    >>> from tf_transformer.plots import font_families
    >>> Figure().suptitle("我想跑步", fontfamily=font_families()).get_fontfamily()[0]
    'DejaVu Sans'
    """
    font_manager.fontManager.addfont(str(distribution(_PACKAGE).locate_file(_FILE)))
    installed = set(font_manager.get_font_names())
    return ["DejaVu Sans", *(family for family in _CHINESE_FIRST if family in installed)]


@cache
def _drawable() -> set[int]:
    fonts = (font_manager.FontProperties(family=[name]) for name in font_families())
    paths = map(font_manager.findfont, fonts)
    return {code for path in paths for code in font_manager.get_font(path).get_charmap()}


def legible(label: str) -> str:
    """The label, with a code such as U+1F35C for a character that would be drawn as a box."""
    return "".join(c if ord(c) in _drawable() else f"U+{ord(c):04X}" for c in label)


class Canvas(Figure):
    """A `Figure` that a notebook can show although pyplot was never imported."""

    def __init__(self, width: float, height: float, dpi: int = 90) -> None:
        super().__init__(figsize=(width, height), dpi=dpi, layout="compressed")

    def _repr_png_(self) -> bytes:
        file = io.BytesIO()
        self.savefig(file, format="png", bbox_inches="tight")
        return file.getvalue()


def plain_text() -> dict[str, Any]:
    """Text properties for a user's label: fonts that include Chinese, and `$` drawn as itself."""
    return {"fontfamily": font_families(), "parse_math": False}
