"""Softmax attention in which each small group of queries meets only a few keys."""

from collections.abc import Callable
from typing import Any, NamedTuple

from keras import ops

from tf_transformer.attention.kernel import Efficient, Full
from tf_transformer.attention.multi_head import Visibility, masked_softmax
from tf_transformer.attention.scores import Score
from tf_transformer.base import Tensor
from tf_transformer.positions import ByDistance, Position


class Groups(NamedTuple):
    """Who meets whom. The batch axis and the heads axis may have size 1."""

    query_at: Tensor  # positions: (batch, groups, heads, queries in a group)
    key_at: Tensor  # positions: (batch, groups, heads, keys in a group); any outside are hidden
    visible: Tensor  # broadcasts to (batch, groups, heads, queries in a group, keys in a group)
    bias: Tensor = None  # added to the logits, in float32; it broadcasts as `visible` does


class Sparse(Efficient, Full):
    """Full attention under a `pattern`, which `attend_linearly` never has to form."""

    def pattern(self, num_queries: Tensor, keys: Tensor, visibility: Visibility) -> Tensor:
        """A mask that broadcasts to `(batch, heads, queries, keys)`."""
        raise NotImplementedError

    def require_compatible(self, score: Score, position: Position, dropout_rate: float) -> None:
        if position.acts_on_pairs and not isinstance(position, ByDistance):
            raise ValueError(
                f"{type(self).__name__} attention forms no queries × keys matrix for "
                f"{type(position).__name__} to change: use full attention, or a ByDistance"
            )

    def attend_with_weights(
        self, queries: Tensor, keys: Tensor, values: Tensor, visibility: Visibility, *rest: Any
    ) -> tuple[Tensor, Tensor]:
        visibility = visibility.narrowed(self.pattern(ops.shape(queries)[2], keys, visibility))
        return Full.attend(self, queries, keys, values, visibility, *rest)


def attend_in_groups(
    groups: Groups,
    queries: Tensor,
    keys: Tensor,
    values: Tensor,
    visibility: Visibility,
    score: Score,
    position: Position,
    dropout: Callable[[Tensor], Tensor],
) -> tuple[Tensor, Tensor]:
    """The output `(batch, groups, heads, queries in a group, head_dim)`, and, for groups with
    a bias, the logarithm of each softmax's denominator."""
    visible = ops.logical_and(groups.visible, _allowed(groups, visibility, ops.shape(keys)[2]))
    queries = rows_at(queries, groups.query_at)  # (batch, groups, heads, in a group, head_dim)
    keys, values = rows_at(keys, groups.key_at), rows_at(values, groups.key_at)
    leading = ops.shape(queries)[:2]

    # A score and a position know four axes, so to them each group is a row of the batch.
    def fold(x: Tensor) -> Tensor:
        return ops.reshape(x, (-1, *ops.shape(x)[2:]))

    def unfold(x: Tensor) -> Tensor:
        return ops.reshape(x, (*leading, *ops.shape(x)[1:]))

    logits = score(fold(queries), fold(keys))
    if isinstance(position, ByDistance):
        distances = _distances(groups)
        distances = fold(ops.broadcast_to(distances, (*leading, *ops.shape(distances)[2:])))
        logits = logits + position.logit_bias(fold(queries), distances)
    logits = unfold(logits)
    if groups.bias is not None:
        logits = ops.cast(logits, "float32") + groups.bias
    dropped = dropout(fold(ops.cast(masked_softmax(logits, visible), values.dtype)))
    output = ops.matmul(dropped, fold(values))
    if isinstance(position, ByDistance):
        output = output + position.value_bias(dropped, distances)
    if groups.bias is None:
        return unfold(output), None
    return unfold(output), ops.logsumexp(ops.where(visible, logits, -1e9), -1, keepdims=True)


def _distances(groups: Groups) -> Tensor:
    return ops.expand_dims(groups.key_at, 3) - ops.expand_dims(groups.query_at, 4)


def _allowed(groups: Groups, visibility: Visibility, num_keys: Tensor) -> Tensor:
    """Hides what lies outside the sequence, padding, and the future."""
    real = ops.logical_and(groups.key_at >= 0, groups.key_at < num_keys)
    if visibility.keys is not None:
        flags = rows_at(ops.expand_dims(visibility.keys, (1, 3)), groups.key_at)
        real = ops.logical_and(real, ops.squeeze(flags, 4))
    real = ops.expand_dims(real, 3)
    return ops.logical_and(real, _distances(groups) <= 0) if visibility.causal else real


def rows_at(x: Tensor, positions: Tensor) -> Tensor:
    """The rows of `(batch, heads, length, width)` at `positions` `(batch, groups, heads, n)`."""
    batch, heads, length, width = ops.shape(x)
    firsts = ops.reshape(ops.arange(batch * heads, dtype="int32") * length, (batch, 1, heads, 1))
    positions = ops.minimum(ops.maximum(positions, 0), length - 1)
    return ops.take(ops.reshape(x, (-1, width)), firsts + positions, axis=0)


def block_starts(length: Tensor, size: int) -> Tensor:
    """Where each block of `size` positions begins: `(1, blocks, 1, 1)`."""
    return ops.reshape(ops.arange((length + size - 1) // size, dtype="int32") * size, (1, -1, 1, 1))


def join_groups(x: Tensor, length: Tensor) -> Tensor:
    """`(batch, groups, heads, in a group, width)` to `(batch, heads, length, width)`."""
    batch, _, heads, _, width = ops.shape(x)
    return ops.reshape(ops.swapaxes(x, 1, 2), (batch, heads, -1, width))[:, :, :length]
