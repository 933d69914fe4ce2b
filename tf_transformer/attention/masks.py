"""What each query may see. Masks are boolean, and True means "may attend"."""

from dataclasses import dataclass, replace
from functools import reduce

from keras import ops

from tf_transformer.base import Tensor


@dataclass(frozen=True)
class Visibility:
    """The rules of a mask, kept apart so that a kernel need not build a queries × keys matrix.

    >>> from keras import ops
    >>> from tf_transformer.attention import Visibility
    >>> ops.convert_to_numpy(Visibility(causal=True, offset=1).matrix(2, 3))[0, 0]
    array([[ True,  True, False],
           [ True,  True,  True]])
    """

    keys: Tensor = None  # (batch, keys), False at padding
    pairs: Tensor = None  # the user's attention_mask: ([batch, [heads,]] queries, keys)
    causal: bool = False
    offset: Tensor = 0  # the first query's position: above 0 in a cached step
    buckets: Tensor = None  # a kernel's grouping of the tokens, if an earlier pass has fixed it

    def matrix(self, num_queries: Tensor, num_keys: Tensor) -> Tensor:
        """All rules as one mask that broadcasts to `(batch, heads, queries, keys)`, or None."""
        masks = []
        if self.keys is not None:
            masks.append(ops.expand_dims(self.keys, (1, 2)))
        if self.pairs is not None:
            masks.append(_with_heads_axis(self.pairs))
        if self.causal:
            query_positions = ops.arange(num_queries, dtype="int32") + self.offset
            not_future = ops.arange(num_keys, dtype="int32") <= ops.expand_dims(query_positions, 1)
            masks.append(ops.expand_dims(not_future, (0, 1)))
        return reduce(ops.logical_and, masks) if masks else None

    def narrowed(self, pattern: Tensor) -> "Visibility":
        """These rules and one more, which broadcasts to `(batch, heads, queries, keys)`."""
        own = None if self.pairs is None else _with_heads_axis(self.pairs)
        return replace(self, pairs=both(own, pattern))

    def in_linear_form(self) -> "Visibility":
        """The same rules. An `attention_mask` with one row for all queries becomes padding."""
        if self.pairs is None or len(self.pairs.shape) < 3:
            return self
        if any(size != 1 for size in self.pairs.shape[1:-1]) or self.pairs.shape[-1] == 1:
            return self
        row = ops.reshape(self.pairs, (ops.shape(self.pairs)[0], -1))
        return replace(self, keys=both(self.keys, row), pairs=None)


def _with_heads_axis(pairs: Tensor) -> Tensor:
    pairs = ops.cast(pairs, "bool")
    return ops.expand_dims(pairs, 1) if len(pairs.shape) == 3 else pairs


def both(first: Tensor, second: Tensor) -> Tensor:
    """True where both masks are. A mask that is None hides nothing."""
    masks = [ops.cast(mask, "bool") for mask in (first, second) if mask is not None]
    return reduce(ops.logical_and, masks) if masks else None


def same_segment(queries: Tensor, keys: Tensor) -> Tensor:
    """The block-diagonal mask `(batch, queries, keys)` of two sides' segment ids, if any."""
    if queries is None:
        return None
    return ops.equal(ops.expand_dims(queries, 2), ops.expand_dims(keys, 1))


def positions_in(segments: Tensor) -> Tensor:
    """For segment ids `(batch, length)`, how many tokens of its segment come before each token."""
    if segments is None:
        return None
    return ops.sum(ops.tril(ops.cast(same_segment(segments, segments), "int32"), -1), axis=2)
