"""Reversible layers and chunked feed-forward (Kitaev et al. 2020, section 3)."""

from dataclasses import replace
from typing import Any

import keras
from keras import ops

from tf_transformer.attention import LSH, Visibility
from tf_transformer.backprop import Sublayer, cut, reversibly
from tf_transformer.base import Tensor, split_extras, with_extras
from tf_transformer.layers.stacks import Caches, Encoder, stack_layers


class ReversibleEncoder(Encoder):
    """The same blocks on two streams: y₁ = x₁ + attention(x₂), y₂ = x₂ + feed_forward(y₁).

    Both streams begin as the input, and their mean is the output. They are in float32, since a
    subtraction must undo each sum.
    """

    chunks: int = 1  # `Reformer` sets and explains both
    recompute: bool = True

    def run_blocks(
        self,
        x: Tensor,
        mask: Tensor,
        scores: bool,
        cache: Caches | None,
        training: bool | None,
        arguments: Any,
    ) -> Any:
        options, masks = {"value_mask": mask, "return_attention_scores": scores}, arguments[0]
        visibility = Visibility(pairs=masks["attention_mask"], causal=masks["use_causal_mask"])
        extras: list[Any] = []  # each attention's weights and cache
        sublayers = []
        for index, block in enumerate(self.blocks_in_order()):
            own = options | {"cache": None if cache is None else cache[index]}
            sublayers.append(_attention(block, visibility, own, training, extras))
            sublayers.append(_feed_forward(block, self.chunks if cache is None else 1, training))

        a = b = ops.cast(self.dropout(x, training=training), "float32")
        can_recompute = keras.backend.backend() == "tensorflow" and not scores and cache is None
        if training and self.recompute and can_recompute:
            a, b = reversibly(sublayers, a, b)
        else:
            for decide, run, chunks in sublayers:
                decided, parts = decide(b), enumerate(cut(b, ops.shape(b)[1], chunks))
                a, b = b, a + ops.concatenate([run(part, decided, n) for n, part in parts], axis=1)
        weights, caches = zip(*extras, strict=True)
        assert self.norm is not None
        return with_extras(
            self.norm((a + b) / 2),
            stack_layers(*weights) if scores else None,
            None if cache is None else caches,
        )


def _attention(
    block: Any, visibility: Visibility, options: dict[str, Any], training: bool | None, extras: Any
) -> Sublayer:
    attention, residual = block.self_attention, block.self_residual
    has = (options["return_attention_scores"], options["cache"] is not None)

    def decide(x: Tensor) -> Any:
        # Rounding could move a token to another bucket, and all that is rebuilt below would be off.
        buckets = None
        if isinstance(attention.kernel, LSH) and training and not has[1]:
            buckets = attention.kernel.hash(attention.context_cache(residual.enter(x)).keys)
        return _draws(residual, x, training), buckets

    def run(x: Tensor, decided: Any, number: int) -> Tensor:
        (draws, buckets), x = decided, residual.enter(x)
        fixed = replace(visibility, buckets=buckets)
        result = attention(x, x, **options, visibility=fixed, training=training)
        update, *others = split_extras(result, *has)
        extras.append(others)
        return ops.cast(residual.dropout(update, training=training, draws=draws), "float32")

    return Sublayer(decide, run)


def _feed_forward(block: Any, chunks: int, training: bool | None) -> Sublayer:
    residual = block.feed_forward_residual

    def decide(x: Tensor) -> Any:
        return [_draws(residual, part, training) for part in cut(x, ops.shape(x)[1], chunks)]

    def run(x: Tensor, draws: Any, number: int) -> Tensor:
        update = block.feed_forward(residual.enter(x))
        return ops.cast(residual.dropout(update, training=training, draws=draws[number]), "float32")

    return Sublayer(decide, run, chunks)


def _draws(residual: Any, x: Tensor, training: bool | None) -> Tensor:
    return residual.dropout.draw(x) if training and residual.dropout.rate else None
