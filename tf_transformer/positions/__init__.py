"""How a model learns where each token stands: the values of `position`."""

from tf_transformer.positions.position import Position
from tf_transformer.positions.sinusoidal import Sinusoidal

__all__ = ["Position", "Sinusoidal"]

POSITIONS: dict[str | None, type[Position]] = {None: Position, "sinusoidal": Sinusoidal}
