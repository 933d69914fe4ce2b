"""Inputs that are not text: sequences of measurements, and images."""

from typing import Any

import keras
from keras import ops

from tf_transformer.base import Choice, Layer, Shape, Tensor, require_positive
from tf_transformer.layers.embedding import add_positions
from tf_transformer.primitives import Dense


@keras.saving.register_keras_serializable("tf_transformer")
class VectorEmbedding(Layer):
    """x W + b + position, for a sequence of vectors such as a time series. Masks pass through.

    Args:
        d_model: The output's width.
        position: As in `PositionalEmbedding`.

    Call arguments:
        x: `(batch, length, features)`.
        offset: The first vector's position, for a cached step.

    >>> from keras import ops
    >>> from tf_transformer import VectorEmbedding
    >>> tuple(VectorEmbedding(d_model=16)(ops.ones((2, 50, 3))).shape)
    (2, 50, 16)
    """

    def __init__(
        self, d_model: int = 512, *, position: Choice = "sinusoidal", **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        require_positive(d_model=d_model)
        self.keep_arguments(locals())
        self.d_model = d_model
        self.dense = _projection(d_model, self)
        self.position = self.create_variant("position", position)

    def build(self, x_shape: Shape) -> None:
        if len(x_shape) != 3:
            raise ValueError(f"the input must be (batch, length, features), not {tuple(x_shape)}")
        self.dense.build(x_shape)
        self.position.build((None, None, self.d_model))

    def call(self, x: Tensor, offset: Tensor = 0) -> Tensor:
        return add_positions(self.position, self.dense(x), offset)

    def compute_output_shape(self, x_shape: Shape) -> Shape:
        return (*x_shape[:2], self.d_model)


@keras.saving.register_keras_serializable("tf_transformer")
class PatchEmbedding(Layer):
    """Cuts an image into squares, and makes each a token (Dosovitskiy et al. 2021, "ViT").

    The tokens come row by row. Half of a token's columns get the position of its row, and half
    that of its column, so one layer serves images of any size.

    Args:
        patch_size: A square's side, in pixels. It must divide the height and the width.
        d_model: The output's width.
        position: As in `PositionalEmbedding`.

    Call arguments:
        images: `(batch, height, width, channels)`.

    >>> from keras import ops
    >>> from tf_transformer import PatchEmbedding
    >>> tuple(PatchEmbedding(patch_size=4, d_model=16)(ops.ones((2, 8, 12, 3))).shape)
    (2, 6, 16)
    """

    def __init__(
        self, patch_size: int, d_model: int = 512, *, position: Choice = "sinusoidal", **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        require_positive(patch_size=patch_size, d_model=d_model)
        self.keep_arguments(locals())
        self.patch_size, self.d_model = patch_size, d_model
        self.dense = _projection(d_model, self)
        self.row_position = self.create_variant("position", position, "rows")
        self.column_position = self.create_variant("position", position, "columns")
        self.supports_masking = False  # a mask of pixels says nothing about patches

    def build(self, images_shape: Shape) -> None:
        self._require_whole_patches(images_shape)
        self.dense.build((None, self.patch_size**2 * images_shape[3]))
        self.row_position.build((None, None, self.d_model // 2))
        self.column_position.build((None, None, self.d_model - self.d_model // 2))

    def _require_whole_patches(self, shape: Shape) -> None:
        if len(shape) != 4 or any(side and side % self.patch_size for side in shape[1:3]):
            raise ValueError(
                "images must be (batch, height, width, channels), with a height and a width that "
                f"are multiples of patch_size={self.patch_size}, not {tuple(shape)}"
            )

    def call(self, images: Tensor) -> Tensor:
        self._require_whole_patches(images.shape)
        batch, height, width, channels = ops.shape(images)
        size, half = self.patch_size, self.d_model // 2
        rows, columns = height // size, width // size
        patches = ops.reshape(images, (batch, rows, size, columns, size * channels))
        patches = ops.reshape(
            ops.swapaxes(patches, 2, 3), (batch, rows, columns, size**2 * channels)
        )
        x = self.dense(patches)  # (batch, rows, columns, d_model)
        by_row = ops.swapaxes(
            add_positions(self.row_position, ops.swapaxes(x[..., :half], 1, 2)), 1, 2
        )
        x = ops.concatenate([by_row, add_positions(self.column_position, x[..., half:])], axis=-1)
        return ops.reshape(x, (batch, rows * columns, self.d_model))

    def compute_output_shape(self, images_shape: Shape) -> Shape:
        batch, height, width, _ = images_shape
        return batch, height and width and height * width // self.patch_size**2, self.d_model


def _projection(d_model: int, owner: Layer) -> Dense:
    # It keeps the input's variance, so that contents and positions are equally loud.
    return Dense(d_model, kernel_initializer="lecun_normal", **owner.named("dense"))
