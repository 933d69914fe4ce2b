"""Token embeddings plus positions (Vaswani et al. 2017, sections 3.4 and 3.5)."""

from typing import Any

import keras
import numpy as np
from keras import ops

from tf_transformer.base import Choice, Layer, Shape, Tensor, require_positive
from tf_transformer.interception import interceptable
from tf_transformer.positions import Position
from tf_transformer.primitives import tied_logits


@keras.saving.register_keras_serializable("tf_transformer")
class PositionalEmbedding(Layer):
    """embedding(id) × √d_model + position, for any length. Id 0 is padding and makes the mask.

    Args:
        vocab_size: The largest id plus one.
        d_model: The vectors' width.
        position: `"sinusoidal"`, `"learned"`, None or a `Position`. The other names act inside
            attention, and add nothing here.
        frozen: Keeps the words' vectors out of training. Learned positions still train.
        scaled: False leaves out the √d_model.
        pad_id: The id of padding. Use -1 for a vocabulary in which every id is a token.
        norm: Applies layer norm to the sum, as BART does.

    Call arguments:
        ids: `(batch, length)`, or with more axes. Positions count along the last one.
        offset: The first token's position, for a cached step: one number, or `(batch, 1)`.
        positions: Each token's position, below `length`, in rows that hold several sequences.

    >>> import numpy as np
    >>> from tf_transformer import PositionalEmbedding
    >>> tuple(PositionalEmbedding(vocab_size=100, d_model=16)(np.array([[7, 8, 0]])).shape)
    (1, 3, 16)
    """

    def __init__(
        self,
        vocab_size: int,
        d_model: int = 512,
        *,
        position: Choice = "sinusoidal",
        frozen: bool = False,
        scaled: bool = True,
        pad_id: int = 0,
        norm: bool = False,
        **kwargs: Any,
    ) -> None:
        # Ids that arrive as floats would lose digits if they were cast to half precision.
        super().__init__(**kwargs | {"autocast": False})
        require_positive(vocab_size=vocab_size, d_model=d_model)
        self.keep_arguments(locals())
        self.vocab_size, self.d_model, self.pad_id = vocab_size, d_model, pad_id
        self.frozen, self.scaled, self.norm = frozen, scaled, norm
        if norm:
            self.layer_norm = keras.layers.LayerNormalization(epsilon=1e-5, **self.named("norm"))
        self.position = self.create_variant("position", position)

    @classmethod
    def from_vectors(cls, vectors: Any, **kwargs: Any) -> "PositionalEmbedding":
        """A layer that gives row i of `vectors`, plus the position, for id i.

        >>> from keras import ops
        >>> from tf_transformer import PositionalEmbedding
        >>> embed = PositionalEmbedding.from_vectors([[0, 0, 0, 0], [1, 2, 3, 4]], position=None)
        >>> ops.convert_to_numpy(embed(ops.array([[1]]))).tolist()
        [[[1.0, 2.0, 3.0, 4.0]]]
        """
        table = np.asarray(vectors, "float32")
        if table.ndim != 2:
            raise ValueError(f"vectors must be (vocab_size, d_model), not {table.shape}")
        layer = cls(*table.shape, **kwargs)
        layer.build((None, None))
        layer.embeddings.assign(table / layer.d_model**0.5 if layer.scaled else table)
        return layer

    def build(self, ids_shape: Shape) -> None:
        if self.built:  # a Sequential model builds its layers again
            return
        if not hasattr(self, "embeddings"):  # a model may have given it another layer's table
            self.embeddings = self.add_weight(
                name="embeddings",
                shape=(self.vocab_size, self.d_model),
                # Variance 1 after the √d_model, so that words and positions are equally loud.
                initializer=keras.initializers.RandomNormal(stddev=self.d_model**-0.5),
                trainable=not self.frozen,
                autocast=False,  # a common token's gradients would not add up in half precision
            )
        self.position.build((None, None, self.d_model))
        if self.norm:
            self.layer_norm.build((None, None, self.d_model))

    @interceptable
    def call(self, ids: Tensor, offset: Tensor = 0, positions: Tensor = None) -> Tensor:
        x = ops.take(self.embeddings, ops.cast(ids, "int32"), axis=0)  # (batch, length, d_model)
        x = x * self.d_model**0.5 if self.scaled else x
        if positions is None:
            x = add_positions(self.position, x, offset)
        else:
            table = self.position.add_to_embeddings(ops.zeros_like(x[:1]), offset)[0]
            x = x + ops.take(table, positions, axis=0)
        return ops.cast(self.layer_norm(x) if self.norm else x, self.compute_dtype)

    def logits(self, x: Tensor) -> Tensor:
        """The table as an output layer: `(..., d_model)` to `(..., vocab_size)`."""
        return tied_logits(x, self.embeddings)

    def compute_mask(self, ids: Tensor, mask: Tensor = None) -> Tensor:
        return ops.not_equal(ids, self.pad_id)

    def compute_output_shape(self, ids_shape: Shape) -> Shape:
        return (*ids_shape, self.d_model)


def add_positions(position: Position, x: Tensor, offset: Tensor = 0) -> Tensor:
    """Adds them to `(..., length, d_model)`. A `Position` knows only one axis before those two."""
    if len(x.shape) == 3:
        return position.add_to_embeddings(x, offset)
    rows = ops.reshape(x, (-1, *ops.shape(x)[-2:]))
    return ops.reshape(position.add_to_embeddings(rows, offset), ops.shape(x))
