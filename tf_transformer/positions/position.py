"""The base classes of position encodings."""

from collections.abc import Sequence
from typing import Any

from keras import ops

from tf_transformer.base import Shape, Tensor, Variant, variant


@variant(None)
class Position(Variant):
    """The base class of position encodings. It adds none: a subclass overrides any of four hooks.

    In each hook `offset` is the position of the first row, which is above 0 in a cached step.
    Keys always count from 0. Only self-attention uses the last three hooks.

    >>> from keras import ops
    >>> from tf_transformer import PositionalEmbedding
    >>> from tf_transformer.positions import Position
    >>> class Ramp(Position):
    ...     def add_to_embeddings(self, x, offset):
    ...         steps = ops.cast(ops.arange(ops.shape(x)[1]) + offset, x.dtype)
    ...         return x + steps[:, None] / 100
    >>> tuple(PositionalEmbedding(10, 4, position=Ramp())(ops.array([[5, 6]])).shape)
    (1, 2, 4)
    """

    keyword = "position"
    shared_by_blocks = False  # True: the blocks of a stack use the first one's copy
    needs_equal_dims = False  # True: it cannot work with a `value_dim` of its own
    in_decoder = False  # whether this copy serves a `DecoderLayer`

    @property
    def acts_on_pairs(self) -> bool:
        """Whether it changes logits or attention outputs, which not every kernel can offer."""
        return self.overrides("add_to_logits", "add_to_values")

    def overrides(self, *hooks: str) -> bool:
        return any(getattr(type(self), hook) is not getattr(Position, hook) for hook in hooks)

    def join(self, blocks: Sequence[Any]) -> None:
        # Called on the first block's copy, by that block and then by its stack.
        self.in_decoder = blocks[0].is_decoder
        for block in blocks[1:] if self.shared_by_blocks else ():
            del block.self_attention.position  # or Keras would go on tracking the old one
            block.self_attention.position = self

    def build(self, shape: Shape) -> None:
        if len(shape) == 3:
            self.build_for_embeddings(d_model=shape[2])
        else:
            self.build_for_attention(num_heads=shape[1], head_dim=shape[3])

    def build_for_embeddings(self, d_model: int) -> None:
        """Adds the weights of `add_to_embeddings`."""

    def build_for_attention(self, num_heads: int, head_dim: int) -> None:
        """Adds the weights of the other hooks."""

    def add_to_embeddings(self, x: Tensor, offset: Tensor) -> Tensor:
        """Changes embeddings `(batch, length, d_model)`."""
        return x

    def rotate(self, x: Tensor, offset: Tensor) -> Tensor:
        """Changes queries, and keys before they are cached: `(batch, heads, length, head_dim)`."""
        return x

    def add_to_logits(self, logits: Tensor, queries: Tensor, offset: Tensor) -> Tensor:
        """Changes logits `(batch, heads, queries, keys)` before the softmax."""
        return logits

    def add_to_values(self, mixed: Tensor, weights: Tensor, offset: Tensor) -> Tensor:
        """Changes the attention output `(batch, heads, queries, head_dim)`, given its weights."""
        return mixed


class ByDistance(Position):
    """A position that sparse attention can use too, since it needs no queries × keys matrix.

    `distances` is the key's position minus the query's, and broadcasts to
    `(batch, heads, queries, keys)`. A subclass defines `logit_bias`, and may define `value_bias`.

    >>> from keras import ops
    >>> from tf_transformer import MultiHeadAttention
    >>> from tf_transformer.positions import ByDistance
    >>> class NearerIsBetter(ByDistance):
    ...     def logit_bias(self, queries, distances):
    ...         return -ops.cast(ops.abs(distances), queries.dtype)
    >>> attention = MultiHeadAttention(2, 8, position=NearerIsBetter(), attention="local")
    >>> tuple(attention(ops.ones((1, 3, 8)), ops.ones((1, 3, 8))).shape)
    (1, 3, 8)
    """

    def logit_bias(self, queries: Tensor, distances: Tensor) -> Tensor:
        """What is added to the logits `(batch, heads, queries, keys)`."""
        raise NotImplementedError

    def value_bias(self, weights: Tensor, distances: Tensor) -> Tensor:
        """What is added to the attention output `(batch, heads, queries, head_dim)`."""
        return 0

    def add_to_logits(self, logits: Tensor, queries: Tensor, offset: Tensor) -> Tensor:
        _, _, num_queries, num_keys = ops.shape(logits)
        return logits + self.logit_bias(queries, all_distances(num_queries, num_keys, offset))

    def add_to_values(self, mixed: Tensor, weights: Tensor, offset: Tensor) -> Tensor:
        _, _, num_queries, num_keys = ops.shape(weights)
        return mixed + self.value_bias(weights, all_distances(num_queries, num_keys, offset))


def all_distances(num_queries: Tensor, num_keys: Tensor, offset: Tensor) -> Tensor:
    """Each key's position minus each query's: `(1, 1, queries, keys)`."""
    query_at = ops.expand_dims(ops.arange(num_queries, dtype="int32") + offset, 1)
    return ops.expand_dims(ops.arange(num_keys, dtype="int32") - query_at, (0, 1))
