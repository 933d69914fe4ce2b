"""Reversible layers and chunked feed-forward (Kitaev et al. 2020, section 3)."""

from typing import Any

import keras
from keras import ops

from tf_transformer.backprop import Sublayer, cut, reversibly
from tf_transformer.base import Tensor, require_positive, split_extras, with_extras
from tf_transformer.layers.stacks import Caches, Encoder, stack_layers


class ReversibleEncoder(Encoder):
    """The same blocks on two streams: y₁ = x₁ + attention(x₂), y₂ = x₂ + feed_forward(y₁).

    Both streams begin as the input, and their mean is the output. They are in float32, since a
    subtraction must undo each sum.
    """

    def __init__(self, *, chunks: int, recompute: bool, **options: Any) -> None:
        require_positive(chunks=chunks)
        if not options.setdefault("norm_first", True):
            raise ValueError("a norm after the sum could not be undone: leave norm_first=True")
        super().__init__(**options)
        self.chunks, self.recompute = chunks, recompute

    def _run(
        self,
        x: Tensor,
        mask: Tensor,
        scores: bool,
        cache: Caches | None,
        training: bool | None,
        arguments: Any,
    ) -> Any:
        options = arguments[0] | {"value_mask": mask, "return_attention_scores": scores}
        extras: list[Any] = []  # each attention's weights and cache
        sublayers = []
        for index, block in enumerate(self._in_order()):
            own = options | {"cache": None if cache is None else cache[index]}
            sublayers.append(_attention(block, own, training, extras))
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

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"chunks": self.chunks, "recompute": self.recompute}


def _attention(block: Any, options: dict[str, Any], training: bool | None, extras: Any) -> Sublayer:
    attention, residual = block.self_attention, block.self_residual
    has = (options["return_attention_scores"], options["cache"] is not None)

    def decide(x: Tensor) -> Any:
        # Rounding could move a token to another bucket, and all that is rebuilt below would be off.
        buckets = attention._hash(residual.enter(x)) if training and not has[1] else None
        return _draws(residual, x, training), buckets

    def run(x: Tensor, decided: Any, number: int) -> Tensor:
        (draws, buckets), x = decided, residual.enter(x)
        result = attention(x, x, **options, training=training, _buckets=buckets)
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
