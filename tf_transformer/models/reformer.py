"""Reformer (Kitaev et al. 2020): a language model for long inputs in little memory."""

from dataclasses import replace
from typing import Any

import keras
from keras import ops

from tf_transformer.attention import LSH, Visibility
from tf_transformer.backprop import Sublayer, cut, reversibly
from tf_transformer.base import Choice, Outputs, Tensor, require_positive
from tf_transformer.layers.stacks import Caches, Encoder, gathered
from tf_transformer.models.decoder_only import DecoderOnly


@keras.saving.register_keras_serializable("tf_transformer")
class Reformer(DecoderOnly):
    """A `DecoderOnly` with LSH attention, reversible layers and chunked feed-forward.

    Args:
        chunks: The feed-forward layers take the positions in this many parts, one at a time.
        recompute: With `training=True` on TensorFlow, keeps no layer's activations, and rebuilds
            them for the gradient. False gives the same gradients sooner, in more memory.
        The others are those of `DecoderOnly`. `norm_first` is always True.

    >>> import keras
    >>> from tf_transformer.models import Reformer
    >>> model = Reformer(vocab_size=50, num_layers=2, d_model=16, num_heads=2, dff=32)
    >>> tuple(model(keras.ops.array([[7, 8, 9]])).shape)
    (1, 3, 50)
    """

    def __init__(
        self,
        vocab_size: int,
        *,
        chunks: int = 4,
        recompute: bool = True,
        attention: Choice = "lsh",
        **options: Any,
    ) -> None:
        require_positive(chunks=chunks)
        if not options.setdefault("norm_first", True):
            raise ValueError("a norm after the sum could not be undone: leave norm_first=True")
        if options.get("attention_dropout_rate") or options.get("drop_path_rate"):
            raise ValueError("Reformer can repeat only dropout_rate when it rebuilds its layers")
        super().__init__(vocab_size, attention=attention, **options)
        self.decoder.chunks, self.decoder.recompute = chunks, recompute

    def create_stack(self, **arguments: Any) -> Encoder:
        return ReversibleEncoder(**arguments)

    def get_config(self) -> dict[str, Any]:
        own = {"chunks": self.decoder.chunks, "recompute": self.decoder.recompute}
        return super().get_config() | own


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
    ) -> Outputs:
        options, masks = {"value_mask": mask, "return_attention_scores": scores}, arguments[0]
        visibility = Visibility(pairs=masks["attention_mask"], causal=masks["use_causal_mask"])
        extras: list[Outputs] = []  # each attention's weights and cache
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
        assert self.norm is not None
        return gathered(self.norm((a + b) / 2), extras)


def _attention(
    block: Any, visibility: Visibility, options: dict[str, Any], training: bool | None, extras: Any
) -> Sublayer:
    attention, residual = block.self_attention, block.self_residual

    def decide(x: Tensor) -> Any:
        # Rounding could move a token to another bucket, and all that is rebuilt below would be off.
        buckets = None
        if isinstance(attention.kernel, LSH) and training and options["cache"] is None:
            buckets = attention.kernel.hash(attention.context_cache(residual.pre_norm(x)).keys)
        return _draws(residual, x, training), buckets

    def run(x: Tensor, decided: Any, number: int) -> Tensor:
        (draws, buckets), x = decided, residual.pre_norm(x)
        fixed = replace(visibility, buckets=buckets)
        attended = attention(
            x, x, **options, visibility=fixed, training=training, return_named=True
        )
        extras.append(attended._replace(x=None))
        return ops.cast(residual.dropout(attended.x, training=training, draws=draws), "float32")

    return Sublayer(decide, run)


def _feed_forward(block: Any, chunks: int, training: bool | None) -> Sublayer:
    residual = block.feed_forward_residual

    def decide(x: Tensor) -> Any:
        return [_draws(residual, part, training) for part in cut(x, ops.shape(x)[1], chunks)]

    def run(x: Tensor, draws: Any, number: int) -> Tensor:
        update = block.feed_forward(residual.pre_norm(x))
        return ops.cast(residual.dropout(update, training=training, draws=draws[number]), "float32")

    return Sublayer(decide, run, chunks)


def _draws(residual: Any, x: Tensor, training: bool | None) -> Tensor:
    return residual.dropout.draw(x) if training and residual.dropout.rate else None
