"""Shared-QK attention (Kitaev et al. 2020, section 2): a key is its token's normalised query."""

from dataclasses import dataclass
from typing import Any

from keras import ops

from tf_transformer.base import Shape, Tensor


@dataclass(frozen=True)
class SharedKeys:
    """Stands where the key projection would. It is no layer, so it adds nothing to a file."""

    query_dense: Any
    head_dim: int

    def build(self, x_shape: Shape) -> None:
        """It has no weights of its own."""

    def __call__(self, x: Tensor) -> Tensor:
        queries = self.query_dense(x)  # (batch, length, heads × head_dim)
        keys = ops.rms_normalization(ops.reshape(queries, (-1, self.head_dim)), epsilon=1e-6)
        return ops.reshape(keys, ops.shape(queries))


def require_self_attention(kernel: str, query: Tensor, value: Tensor, key: Tensor) -> None:
    lengths = set() if value is None else {query.shape[1], value.shape[1]} - {None}
    if value is None or len(lengths) > 1 or (key is not None and key is not value):
        raise ValueError(
            f"{kernel} attention makes its keys from its queries, so it is "
            "for self-attention: pass one sequence as query and value, and no other key"
        )
