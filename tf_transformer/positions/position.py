"""The base class of position encodings."""

from collections.abc import Sequence
from typing import Any

import keras

from tf_transformer.base import Shape, Tensor, Variant


@keras.saving.register_keras_serializable("tf_transformer")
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
