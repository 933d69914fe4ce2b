"""Transformer-XL's relative positions (Dai et al. 2019, section 3.3)."""

from keras import ops

from tf_transformer.base import Tensor, variant
from tf_transformer.positions.position import Position
from tf_transformer.positions.sinusoidal import sinusoids


@variant("xl")
class XL(Position):
    """Adds (qᵢ + b) · W R(i − j) / √head_dim to the logit, where R is the sinusoid of a distance.

    The paper's logit is (q + u) · k + (q + v) · W R. Its u is the query projection's bias here,
    so b is v − u. No distance is clipped.

    >>> from keras import ops
    >>> from tf_transformer import MultiHeadAttention
    >>> from tf_transformer.positions import XL
    >>> attention = MultiHeadAttention(2, 8, position=XL())
    >>> tuple(attention(ops.ones((1, 5, 8)), ops.ones((1, 5, 8))).shape)
    (1, 5, 8)
    """

    def build_for_attention(self, num_heads: int, head_dim: int) -> None:
        width = num_heads * head_dim
        self.kernel = self.add_weight((width, width), "glorot_uniform", name="kernel")
        self.bias = self.add_weight((width,), "zeros", name="bias")

    def add_to_logits(self, logits: Tensor, queries: Tensor, offset: Tensor) -> Tensor:
        batch, heads, rows, columns = ops.shape(logits)
        head_dim, count = queries.shape[-1], rows + columns
        kernel, bias = (ops.cast(weight, queries.dtype) for weight in (self.kernel, self.bias))
        # From the last query's distance to the first key, downwards.
        distances = offset + rows - 1 - ops.arange(count, dtype="int32")
        table = ops.matmul(ops.cast(sinusoids(distances, kernel.shape[0]), kernel.dtype), kernel)
        asking = (queries + ops.reshape(bias, (heads, 1, head_dim))) * head_dim**-0.5
        table = ops.transpose(ops.reshape(table, (count, heads, head_dim)), (1, 2, 0))
        by_distance = ops.matmul(asking, table)  # (batch, heads, queries, distances)
        # Row i's keys begin at column rows − 1 − i. Rows that are one shorter line them up.
        flat = ops.reshape(by_distance, (batch, heads, rows * count))[:, :, rows - 1 : -1]
        return logits + ops.reshape(flat, (batch, heads, rows, count - 1))[:, :, :, :columns]
