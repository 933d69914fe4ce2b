"""How attention is computed from queries, keys and values: the values of `attention`."""

from tf_transformer.attention.kernels.bigbird import BigBird
from tf_transformer.attention.kernels.favor import Favor
from tf_transformer.attention.kernels.full import Full
from tf_transformer.attention.kernels.kernel import Kernel
from tf_transformer.attention.kernels.local import Local
from tf_transformer.attention.kernels.lsh import LSH

__all__ = ["LSH", "BigBird", "Favor", "Full", "Kernel", "Local"]

KERNELS: dict[str, type[Kernel]] = {
    "full": Full,
    "local": Local,
    "bigbird": BigBird,
    "lsh": LSH,
    "favor": Favor,
}
