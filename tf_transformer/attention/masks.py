"""What each query may see. Masks are boolean, and True means "may attend"."""

from dataclasses import dataclass
from functools import reduce

from keras import ops

from tf_transformer.base import Tensor


@dataclass(frozen=True)
class Visibility:
    """The rules of a mask, kept apart so that a kernel need not build a queries × keys matrix.

    >>> ops.convert_to_numpy(Visibility(causal=True, offset=1).matrix(2, 3))[0, 0]
    array([[ True,  True, False],
           [ True,  True,  True]])
    """

    keys: Tensor = None  # (batch, keys), False at padding
    pairs: Tensor = None  # the user's attention_mask: ([batch, [heads,]] queries, keys)
    causal: bool = False
    offset: Tensor = 0  # the first query's position: above 0 in a cached step

    def matrix(self, num_queries: Tensor, num_keys: Tensor) -> Tensor:
        """All rules as one mask that broadcasts to `(batch, heads, queries, keys)`, or None."""
        masks = []
        if self.keys is not None:
            masks.append(ops.expand_dims(self.keys, (1, 2)))
        if self.pairs is not None:
            pairs = ops.cast(self.pairs, "bool")
            masks.append(ops.expand_dims(pairs, 1) if len(pairs.shape) == 3 else pairs)
        if self.causal:
            query_positions = ops.arange(num_queries, dtype="int32") + self.offset
            not_future = ops.arange(num_keys, dtype="int32") <= ops.expand_dims(query_positions, 1)
            masks.append(ops.expand_dims(not_future, (0, 1)))
        return reduce(ops.logical_and, masks) if masks else None


def both(first: Tensor, second: Tensor) -> Tensor:
    """True where both masks are. A mask that is None hides nothing."""
    masks = [ops.cast(mask, "bool") for mask in (first, second) if mask is not None]
    return reduce(ops.logical_and, masks) if masks else None
