"""The figure that every plot starts from."""

import io
from typing import Any

from matplotlib.figure import Figure

from tf_transformer.plots.fonts import font_families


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
