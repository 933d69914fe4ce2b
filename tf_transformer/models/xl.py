"""Transformer-XL (Dai et al. 2019), and its memory, which XLNet's second stream uses too."""

from collections.abc import Callable
from typing import Any

import keras
from keras import ops

from tf_transformer.attention import Visibility
from tf_transformer.base import Choice, Outputs, Tensor, require_positive
from tf_transformer.layers.stacks import Encoder
from tf_transformer.models.decoder_only import DecoderOnly

# From a layer's number and its input `(batch, length, d_model)` to its input on earlier text.
Recall = Callable[[int, Tensor], Tensor]


@keras.saving.register_keras_serializable("tf_transformer")
class TransformerXL(DecoderOnly):
    """A `DecoderOnly` that cuts its input into segments, each of which attends to the last one.

    So the cost grows with the length and not with its square, and each layer looks one segment
    further back. Gradients stay within a segment.

    Args:
        segment_length: The tokens in a segment.
        position: One that acts inside attention, such as `"xl"`, `"rotary"` or `"t5"`.
        The others are those of `DecoderOnly`.

    >>> from keras import ops
    >>> from tf_transformer.models import TransformerXL
    >>> model = TransformerXL(50, segment_length=2, num_layers=2, d_model=16, num_heads=2, dff=32)
    >>> _, memory = model.read(ops.array([[7, 8]]))
    >>> logits, memory = model.read(ops.array([[9, 10]]), memory)
    >>> bool(ops.max(ops.abs(logits - model(ops.array([[7, 8, 9, 10]]))[:, 2:])) < 1e-4)
    True
    """

    def __init__(
        self, vocab_size: int, *, segment_length: int = 64, position: Choice = "xl", **options: Any
    ) -> None:
        require_positive(segment_length=segment_length)
        super().__init__(vocab_size, position=position, **options)
        if self.embedding.position.overrides("add_to_embeddings"):
            raise ValueError("a memory needs relative positions, such as 'xl'")
        self.keep_arguments({"segment_length": segment_length})
        self.segment_length = segment_length

    def read(
        self, ids: Tensor, memory: Tensor = None, keep: int | None = None
    ) -> tuple[Tensor, Tensor]:
        """The logits of one segment `(batch, length)`, without padding, and the next memory.

        A memory is `(batch, layers, tokens, d_model)`. It holds the last `keep` tokens, by default
        a segment. In evaluation it can be longer than it was in training.
        """
        keep = self.segment_length if keep is None else keep
        require_positive(keep=keep)
        x = self.embedding(ids)
        if memory is None:
            memory = ops.stack([x[:, :0]] * self.decoder.num_layers, axis=1)
        inputs = []

        def recall(layer: int, states: Tensor) -> Tensor:
            inputs.append(states)
            return memory[:, layer]

        remembered = ops.ones_like(memory[:, 0, :, 0], "bool")
        x = with_memory(self.decoder, x, ops.ones_like(ids, "bool"), recall, remembered, False)
        longer = ops.concatenate([memory, ops.stack(inputs, axis=1)], axis=2)
        return self.embedding.logits(x), ops.stop_gradient(longer[:, :, -keep:])

    def _states(self, ids: Tensor, scores: bool, training: bool | None) -> Outputs:
        if scores:  # the same outputs, by way of the whole matrix
            return super()._states(ids, scores, training)
        mask = self.embedding.compute_mask(ids)
        x = in_segments(self.decoder, self.segment_length, self.embedding(ids), mask, training)
        return Outputs(x)

    def visible_past(self, mask: Tensor, cache: Any = None) -> Tensor:
        real = mask if cache is None else ops.concatenate([cache[0].mask, mask], axis=1)
        segments = (ops.cumsum(ops.cast(real, "int32"), axis=1) - 1) // self.segment_length
        of_queries = segments[:, ops.shape(real)[1] - ops.shape(mask)[1] :]
        return ops.expand_dims(segments, 1) >= ops.expand_dims(of_queries, 2) - 1


def with_memory(
    stack: Encoder,
    x: Tensor,  # (batch, length, d_model)
    mask: Tensor,  # (batch, length)
    recall: Recall,
    memory_mask: Tensor,  # (batch, memory)
    training: bool | None = None,
    ranks: Tensor = None,  # (batch, length)
    queries: Tensor = None,  # like `x`
) -> Tensor:
    """The stack's output, when each token sees the memory, itself and the tokens before it.

    With `ranks`, "before" means "of no higher rank". The output is then that of `queries`: a
    second stream, which sees only lower ranks, and so knows its position but not its own token.
    """
    size = ops.shape(memory_mask)[1]
    rules: dict[str, Any] = {"use_causal_mask": True}
    if ranks is not None:
        of_queries = ops.expand_dims(ranks, 2)
        of_keys = ops.concatenate([ops.zeros_like(memory_mask, ranks.dtype) - 1, ranks], axis=1)
        of_keys = ops.expand_dims(of_keys, 1)  # (batch, 1, memory + length)
        rules = {"attention_mask": of_keys <= of_queries}
        queries = stack.dropout(queries, training=training)
    x = stack.dropout(x, training=training)
    for index, block in enumerate(stack.blocks_in_order()):
        # No gradient reaches the earlier text. Its keys are made anew, so their weights do learn.
        earlier = block.self_residual.pre_norm(ops.stop_gradient(recall(index, x)))
        cache = block.self_attention.context_cache(earlier, memory_mask)
        x, cache = block(x, x_mask=mask, cache=cache, training=training, **rules)
        if ranks is not None:
            # The second stream attends to the first one's keys, and adds none of its own.
            lower = Visibility(pairs=of_keys < of_queries, offset=size)
            asking = block.self_residual.pre_norm(queries)
            update, _ = block.self_attention(
                asking, value=None, cache=cache, visibility=lower, training=training
            )
            first, second = block.self_residual, block.feed_forward_residual
            queries = first.post_norm(queries + first.drop(update, training))
            update = block.feed_forward(second.pre_norm(queries))
            queries = second.post_norm(queries + second.drop(update, training))
    x = x if ranks is None else queries
    return x if stack.norm is None else stack.norm(x)


def in_segments(
    stack: Encoder, size: int, x: Tensor, mask: Tensor, training: bool | None, **streams: Tensor
) -> Tensor:
    """`with_memory` over a long text, in which each segment remembers the one before it.

    A layer's memory is an output of the layer below, so all segments can go through it at once.
    """
    batch, length, width = ops.shape(x)
    count = (length + size - 1) // size

    def fold(whole: Tensor) -> Tensor:
        """`(batch, length, ...)` to `(batch × segments, size, ...)`."""
        rest = tuple(whole.shape[2:])
        padding = [[0, 0], [0, count * size - length], *[[0, 0]] * len(rest)]
        return ops.reshape(ops.pad(whole, padding), (batch * count, size, *rest))

    def previous(folded: Tensor) -> Tensor:
        rows = ops.reshape(folded, (batch, count, -1))
        return ops.reshape(ops.pad(rows, [[0, 0], [1, 0], [0, 0]])[:, :-1], ops.shape(folded))

    real = fold(ops.cast(mask, "int32"))
    x = with_memory(
        stack,
        fold(x),
        real > 0,
        lambda _, states: previous(states),
        previous(real) > 0,
        training,
        **{name: fold(stream) for name, stream in streams.items()},
    )
    return ops.reshape(x, (batch, count * size, width))[:, :length]
