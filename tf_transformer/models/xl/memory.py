"""An `Encoder` that also attends to its states from earlier text: Transformer-XL's recurrence,
and XLNet's second stream on top of it."""

from collections.abc import Callable
from typing import Any

from keras import ops

from tf_transformer.attention import Visibility
from tf_transformer.base import Tensor
from tf_transformer.layers.stacks import Encoder

# From a layer's number and its input `(batch, length, d_model)` to its input on earlier text.
Recall = Callable[[int, Tensor], Tensor]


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
        earlier = block.self_residual.enter(ops.stop_gradient(recall(index, x)))
        cache = block.self_attention.context_cache(earlier, memory_mask)
        x, cache = block(x, x_mask=mask, cache=cache, training=training, **rules)
        if ranks is not None:
            # The second stream attends to the first one's keys, and adds none of its own.
            lower = Visibility(pairs=of_keys < of_queries, offset=size)
            asking = block.self_residual.enter(queries)
            update, _ = block.self_attention(
                asking, value=None, cache=cache, visibility=lower, training=training
            )
            queries = block.self_residual(queries, update, training=training)
            queries = block.apply_feed_forward(queries, training)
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
