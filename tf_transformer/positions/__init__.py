"""How a model learns where each token stands: the values of `position`."""

from tf_transformer.positions import concatenated  # noqa: F401  # so that saved models find it
from tf_transformer.positions.learned import Learned
from tf_transformer.positions.position import ByDistance, Position
from tf_transformer.positions.relative import Relative
from tf_transformer.positions.rotary import Rotary
from tf_transformer.positions.sinusoidal import Sinusoidal
from tf_transformer.positions.t5 import T5Buckets
from tf_transformer.positions.xl import XL

__all__ = [
    "XL",
    "ByDistance",
    "Learned",
    "Position",
    "Relative",
    "Rotary",
    "Sinusoidal",
    "T5Buckets",
]
