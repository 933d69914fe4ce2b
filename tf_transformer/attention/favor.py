"""FAVOR+: attention through random features (Choromanski et al. 2021, "Performer", section 2)."""

from typing import Any

import keras
import numpy as np
from keras import ops

from tf_transformer.attention.kernel import Efficient
from tf_transformer.attention.multi_head import Visibility
from tf_transformer.attention.scores import Dot, Score
from tf_transformer.base import Shape, Tensor, require_positive, variant
from tf_transformer.positions import Position

_CHUNK = 64  # positions that causal attention relates directly; earlier ones come as one sum
_FLOOR = 1e-6  # under each key's features, so that a denominator cannot vanish


@variant("favor")
class Favor(Efficient):
    """exp(q · k) ≈ φ(q) · φ(k), with φ(x) = exp(Wx − |x|² / 2) / √features.

    So the output is φ(Q) (φ(K)ᵀ V) over φ(Q) (φ(K)ᵀ 1), and causally the sums in brackets run up
    to the query. W's rows are Gaussian and, head_dim at a time, orthogonal. They are drawn once,
    and saved with the weights.

    >>> from keras import ops
    >>> from tf_transformer.attention import Favor, MultiHeadAttention
    >>> attention, x = MultiHeadAttention(2, 8, attention=Favor(features=16)), ops.ones((1, 500, 8))
    >>> tuple(attention(x, x, use_causal_mask=True).shape)
    (1, 500, 8)
    """

    short = _CHUNK

    def __init__(self, features: int = 128, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        require_positive(features=features)
        self.features = features

    def require_compatible(self, score: Score, position: Position, dropout_rate: float) -> None:
        if type(score).call is not Dot.call:
            raise ValueError(
                "FAVOR+ estimates the exponential of a dot product, so it takes score='dot' or "
                f"'general', not {type(score).__name__}"
            )
        if position.acts_on_pairs:
            raise ValueError(
                f"FAVOR+ forms no logits for {type(position).__name__} to change: "
                "use position='rotary', 'sinusoidal' or 'learned'"
            )
        if dropout_rate:
            raise ValueError("FAVOR+ forms no attention weights to drop: use dropout_rate=0")

    def build(self, shape: Shape) -> None:
        self.directions = self.add_weight(
            (self.features, shape[3]),
            _orthogonal_gaussian,
            name="directions",
            trainable=False,
            autocast=False,
        )

    def _features(
        self, queries: Tensor, keys: Tensor, score: Any, real: Tensor
    ) -> tuple[Tensor, Tensor]:
        """φ of both, `(batch, heads, length, features)`, less factors that the quotient cancels."""
        balance = keys.shape[-1] ** 0.25  # the estimate is best when both are equally long
        queries = ops.cast(score.left_factor(queries), "float32") * balance
        keys = ops.cast(keys, "float32") / balance
        directions = ops.transpose(self.directions)
        queries = ops.matmul(queries, directions)
        queries = ops.exp(queries - ops.stop_gradient(ops.max(queries, axis=-1, keepdims=True)))
        # The keys get no such shift, because the largest of them may lie in the future.
        exponents = ops.matmul(keys, directions) - ops.sum(keys * keys, -1, keepdims=True) / 2
        keys = ops.exp(ops.minimum(exponents, 60)) + _FLOOR
        if real is not None:
            keys = keys * ops.cast(ops.expand_dims(real, (1, 3)), "float32")
        return queries, keys

    def attend_with_weights(
        self, queries: Tensor, keys: Tensor, values: Tensor, visibility: Visibility, *rest: Any
    ) -> tuple[Tensor, Tensor]:
        score, _, _ = rest
        queries, keys = self._features(queries, keys, score, None)
        powers = ops.matmul(queries, ops.swapaxes(keys, 2, 3))  # (batch, heads, queries, keys)
        visible = visibility.matrix(ops.shape(queries)[2], ops.shape(keys)[2])
        if visible is not None:
            powers = powers * ops.cast(visible, "float32")
        weights = ops.cast(_divide(powers, ops.sum(powers, -1, keepdims=True)), values.dtype)
        return ops.matmul(weights, values), weights

    def attend_linearly(
        self, queries: Tensor, keys: Tensor, values: Tensor, visibility: Visibility, *rest: Any
    ) -> Tensor:
        score, _, _ = rest
        queries, keys = self._features(queries, keys, score, visibility.keys)
        # A column of ones carries the denominator along.
        wider = ops.cast(ops.concatenate([values, ops.ones_like(values[..., :1])], -1), "float32")
        if visibility.causal:
            sums = _causal_sums(queries, keys, wider)
        else:
            sums = ops.matmul(queries, ops.matmul(ops.swapaxes(keys, 2, 3), wider))
        return ops.cast(_divide(sums[..., :-1], sums[..., -1:]), values.dtype)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"features": self.features}


def _causal_sums(queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
    """Σ over j ≤ i of (qᵢ · kⱼ) vⱼ. All are `(batch, heads, length, width)`."""
    batch, heads, length, _ = ops.shape(queries)
    count = (length + _CHUNK - 1) // _CHUNK

    def in_chunks(x: Tensor) -> Tensor:
        x = x[:, :, :length]
        x = ops.pad(x, [[0, 0], [0, 0], [0, count * _CHUNK - ops.shape(x)[2]], [0, 0]])
        return ops.reshape(x, (batch * heads, count, _CHUNK, x.shape[-1]))

    queries, keys, values = (
        in_chunks(queries),
        ops.swapaxes(in_chunks(keys), 2, 3),
        in_chunks(values),
    )
    within = ops.matmul(ops.matmul(queries, keys) * np.tri(_CHUNK, dtype="float32"), values)
    totals = ops.matmul(keys, values)  # (batch × heads, chunks, features, width)
    earlier = ops.cumsum(ops.pad(totals, [[0, 0], [1, 0], [0, 0], [0, 0]])[:, :-1], axis=1)
    sums = within + ops.matmul(queries, earlier)
    return ops.reshape(sums, (batch, heads, -1, values.shape[-1]))[:, :, :length]


def _divide(sums: Tensor, totals: Tensor) -> Tensor:
    return sums / ops.where(totals > 0, totals, 1)  # a query that sees no key gets zeros


def _orthogonal_gaussian(shape: Shape, dtype: str) -> Tensor:
    features, width = shape
    squares = [
        keras.initializers.Orthogonal()((width, width), dtype) for _ in range(0, features, width)
    ]
    gaussian = keras.initializers.RandomNormal(stddev=1)(shape, dtype)
    return ops.concatenate(squares)[:features] * ops.norm(gaussian, axis=1, keepdims=True)
