"""The encoder and the decoder: an optional embedding, then a stack of blocks."""

from collections.abc import Sequence
from typing import Any, ClassVar

import keras
from keras import ops

from tf_transformer.attention import KeyValueCache
from tf_transformer.attention.multi_head import combine_masks
from tf_transformer.base import Choice, Layer, Outputs, Shape, Tensor, require_positive
from tf_transformer.layers.blocks import BLOCK_OPTIONS, Block, DecoderLayer, EncoderLayer
from tf_transformer.layers.embedding import PositionalEmbedding
from tf_transformer.primitives import Dropout, create_norm

STACK_OPTIONS = ("num_layers", "share_layers", *BLOCK_OPTIONS)  # what a model hands down
Caches = tuple[KeyValueCache, ...]  # a KV cache for each block


class Stack(Layer):
    """The base class of the encoder and the decoder."""

    block_class: ClassVar[type[Block]]

    def __init__(
        self,
        num_layers: int = 6,
        d_model: int = 512,
        num_heads: int = 8,
        dff: int = 2048,
        vocab_size: int | None = None,
        dropout_rate: float = 0.1,
        *,
        causal: bool | None = None,
        share_layers: bool = False,
        norm_first: bool = False,
        norm: str = "layer",
        norm_epsilon: float = 1e-5,
        activation: Any = "relu",
        gated: bool = False,
        use_bias: bool = True,
        key_dim: int | None = None,
        num_key_value_heads: int | None = None,
        attention_dropout_rate: float = 0.0,
        drop_path_rate: float = 0.0,
        kernel_initializer: Any = "glorot_uniform",
        kernel_regularizer: Any = None,
        score: Choice = "dot",
        position: Choice = "sinusoidal",
        attention: Choice = "full",
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs | {"autocast": False})  # ids must not become half precision
        require_positive(num_layers=num_layers)
        self.keep_arguments(locals())
        self.num_layers, self.d_model, self.vocab_size = num_layers, d_model, vocab_size
        self.embedding = None
        if vocab_size is not None:
            self.embedding = PositionalEmbedding(
                vocab_size, d_model, position=position, **self.named("embedding")
            )
        self.dropout = Dropout(dropout_rate, **self.named("dropout"))
        self.blocks = [
            self.block_class(**self.select("causal", *BLOCK_OPTIONS), **self.named(f"block_{n}"))
            for n in range(1 if share_layers else num_layers)
        ]
        self.blocks[0].self_attention.position.join(self.blocks)
        # With pre-norm, nothing else would normalise the last block's output.
        self.norm = create_norm(self) if norm_first else None

    def blocks_in_order(self) -> list[Any]:
        """The block of each layer: with `share_layers`, the same one throughout."""
        return list(self.blocks) * (self.num_layers // len(self.blocks))

    def _build(self, x_shape: Shape, *context_shape: Shape | None) -> None:
        if self.embedding is not None:
            self.embedding.build(x_shape)
            x_shape = (*x_shape, self.d_model)
        elif len(x_shape) != 3:
            raise ValueError(
                f"got shape {tuple(x_shape)}, not (batch, length, d_model): "
                "set vocab_size to pass token ids"
            )
        for block in self.blocks:
            block.build(x_shape, *context_shape)
        if self.norm is not None:
            self.norm.build(x_shape)

    def run_blocks(
        self,
        x: Tensor,
        mask: Tensor,
        scores: bool,
        cache: Caches | None,
        training: bool | None,
        arguments: Sequence[dict[str, Any]],  # what else each block is given
    ) -> Outputs:
        if self.embedding is not None:
            mask = self.compute_mask(x, mask)
            x = self.embedding(x, offset=0 if cache is None else cache[0].length)
        x = self.dropout(x, training=training)
        outputs = []
        for index, block in enumerate(self.blocks_in_order()):
            outputs.append(
                block(
                    x,
                    x_mask=mask,
                    return_attention_scores=scores,
                    cache=None if cache is None else cache[index],
                    training=training,
                    return_named=True,
                    **arguments[index],
                )
            )
            x = outputs[-1].x
        return gathered(x if self.norm is None else self.norm(x), outputs)

    def empty_cache(self, batch_size: Tensor) -> Caches:
        """The KV cache that the first step takes."""
        return tuple(each.self_attention.empty_cache(batch_size) for each in self.blocks_in_order())

    def compute_mask(self, x: Tensor, mask: Tensor = None) -> Tensor:
        return (
            mask if self.embedding is None else combine_masks(self.embedding.compute_mask(x), mask)
        )

    def compute_output_shape(self, x_shape: Shape, context_shape: Shape | None = None) -> Shape:
        return (*x_shape[:2], self.d_model)


def gathered(x: Tensor, of_blocks: Sequence[Outputs]) -> Outputs:
    """A stack's outputs: the blocks' weights with an axis for the layers, and all their caches."""
    _, weights, caches = zip(*of_blocks, strict=True)
    stacked = None
    if weights[0] is not None:  # (batch, layers, heads, queries, keys)
        stacked = keras.tree.map_structure(lambda *each: ops.stack(each, axis=1), *weights)
    return Outputs(x, stacked, None if caches[0] is None else caches)


@keras.saving.register_keras_serializable("tf_transformer")
class Encoder(Stack):
    """A stack of `EncoderLayer`s, whose arguments it shares.

    Args:
        num_layers: How many blocks.
        share_layers: One block's weights serve in every layer, as in ALBERT.
        vocab_size: If set, the input is ids `(batch, length)` and a `PositionalEmbedding` comes
            first. If None, the input is vectors `(batch, length, d_model)` that already have
            their positions added.

    Call arguments are those of `EncoderLayer`. Attention weights come as
    `(batch, layers, heads, length, length)`, and `cache` has one entry for each block.

    >>> import numpy as np
    >>> from tf_transformer import Encoder
    >>> encoder = Encoder(num_layers=2, d_model=16, num_heads=2, dff=32, vocab_size=100)
    >>> tuple(encoder(np.array([[7, 8, 9, 0]])).shape)
    (1, 4, 16)
    """

    block_class = EncoderLayer

    def build(self, x_shape: Shape) -> None:
        self._build(x_shape)

    def call(
        self,
        x: Tensor,
        mask: Tensor = None,
        attention_mask: Tensor = None,
        use_causal_mask: bool = False,
        return_attention_scores: bool = False,
        cache: Caches | None = None,
        x_mask: Tensor = None,
        training: bool | None = None,
        return_named: bool = False,
    ) -> Any:
        masks = {"attention_mask": attention_mask, "use_causal_mask": use_causal_mask}
        mask, arguments = combine_masks(mask, x_mask), [masks] * self.num_layers
        outputs = self.run_blocks(x, mask, return_attention_scores, cache, training, arguments)
        return outputs.returned(return_named)


@keras.saving.register_keras_serializable("tf_transformer")
class Decoder(Stack):
    """A stack of `DecoderLayer`s. It takes the arguments of `Encoder`.

    Call arguments are those of `DecoderLayer`. Attention weights come as
    `{"self": ..., "cross": ...}`, each `(batch, layers, heads, target, keys)`.

    >>> import numpy as np
    >>> from tf_transformer import Decoder
    >>> decoder = Decoder(num_layers=2, d_model=16, num_heads=2, dff=32, vocab_size=100)
    >>> tuple(decoder(np.array([[2, 7, 8]]), np.ones((1, 5, 16))).shape)
    (1, 3, 16)
    """

    block_class = DecoderLayer

    def build(self, x_shape: Shape, context_shape: Shape | None = None) -> None:
        self._build(x_shape, context_shape)

    def call(
        self,
        x: Tensor,
        context: Tensor,
        x_mask: Tensor = None,
        context_mask: Tensor = None,
        return_attention_scores: bool = False,
        cache: Caches | None = None,
        training: bool | None = None,
        attention_mask: Tensor = None,
        cross_attention_mask: Tensor = None,
        return_named: bool = False,
    ) -> Any:
        masks = {"attention_mask": attention_mask, "cross_attention_mask": cross_attention_mask}
        if isinstance(context, tuple):
            arguments = [{"context": block_context, **masks} for block_context in context]
        else:
            arguments = [{"context": context, "context_mask": context_mask, **masks}]
            arguments *= self.num_layers
        outputs = self.run_blocks(x, x_mask, return_attention_scores, cache, training, arguments)
        return outputs.returned(return_named)

    def context_cache(self, context: Tensor, mask: Tensor = None) -> Caches:
        """Every block's keys and values for `context`. Pass it as `context` in each step."""
        blocks = self.blocks_in_order()
        return tuple(block.cross_attention.context_cache(context, mask) for block in blocks)
