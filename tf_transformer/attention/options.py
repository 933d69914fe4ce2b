"""What `MultiHeadAttention` needs only for checks, for variants, and to stand in for Keras's."""

from dataclasses import dataclass
from typing import Any

import keras
from keras import ops

from tf_transformer.base import VARIANTS, Shape, Tensor, require_positive

PROJECTION_OPTIONS = (
    "use_bias",
    "kernel_initializer",
    "bias_initializer",
    "kernel_regularizer",
    "bias_regularizer",
    "activity_regularizer",
    "kernel_constraint",
    "bias_constraint",
)


def require_sizes(given: Any) -> None:
    """Refuses arguments that do not fit together."""
    heads = given.num_heads
    require_positive(num_heads=heads)
    for name in ("d_model", "key_dim", "value_dim", "num_key_value_heads", "output_shape"):
        for size in keras.tree.flatten(getattr(given, name)):
            if size is not None:
                require_positive(**{name: size})
    if given.key_dim is None and given.d_model % heads:
        raise ValueError(f"d_model={given.d_model} must be a multiple of num_heads={heads}")
    if heads % (groups := given.num_key_value_heads or heads):
        raise ValueError(f"num_heads={heads} must be a multiple of num_key_value_heads={groups}")
    if given.dropout is not None and given.dropout_rate not in (0, given.dropout):
        raise ValueError("dropout is Keras's name for dropout_rate: give only one of them")


def require_compatible_variants(layer: Any) -> None:
    """Refuses a score, a position and a kernel that cannot work together."""
    if layer.kernel is not None:
        layer.kernel.require_compatible(layer.score, layer.position, layer.dropout_rate)
    if layer.position.needs_equal_dims and layer.value_dim != layer.key_dim:
        raise ValueError(
            f"{type(layer.position).__name__} positions add vectors as wide as a key to the "
            "values: leave out value_dim"
        )


def require_sequences(query_shape: Shape) -> None:
    if len(query_shape) != 3:
        message = f"query must be (batch, length, width), not {tuple(query_shape)}"
        if len(query_shape) > 3:
            message += ": for more axes, wrap the layer in TimeDistributed"
        raise ValueError(message)


@dataclass(frozen=True)
class SharedKeys:
    """Shared-QK attention (Kitaev et al. 2020, section 2): a key is its token's normalised query.

    It stands where the key projection would. It is no layer, so it adds nothing to a file.
    """

    kernel_name: str
    query_dense: Any
    head_dim: int

    def build(self, x_shape: Shape) -> None:
        """It has no weights of its own."""

    def __call__(self, x: Tensor) -> Tensor:
        queries = self.query_dense(x)  # (batch, length, heads × head_dim)
        keys = ops.rms_normalization(ops.reshape(queries, (-1, self.head_dim)), epsilon=1e-6)
        return ops.reshape(keys, ops.shape(queries))

    def require_self_attention(self, query: Tensor, value: Tensor, key: Tensor) -> None:
        lengths = set() if value is None else {query.shape[1], value.shape[1]} - {None}
        if value is None or len(lengths) > 1 or (key is not None and key is not value):
            raise ValueError(
                f"{self.kernel_name} attention makes its keys from its queries, so it is "
                "for self-attention: pass one sequence as query and value, and no other key"
            )


def shared_keys(layer: Any) -> SharedKeys | None:
    """What replaces the layer's key projection, if its kernel makes keys from queries."""
    if layer.kernel is None or not layer.kernel.keys_are_queries:
        return None
    name = type(layer.kernel).__name__
    if layer.num_key_value_heads != layer.num_heads:
        raise ValueError(
            f"{name} attention makes its keys from its queries, so every head has its own: "
            "leave out num_key_value_heads"
        )
    return SharedKeys(name, layer.query_dense, layer.key_dim)


def copy_from_keras(layer: Any, our_class: Any) -> Any:
    """Copies a `keras.layers.MultiHeadAttention`, whose kernels have an axis for the heads."""
    if not isinstance(layer, keras.layers.MultiHeadAttention) or not layer.built:
        raise ValueError("from_keras takes a keras.layers.MultiHeadAttention that has been built")
    config = layer.get_config()
    if config.pop("use_gate", False):  # which older releases of Keras lack
        raise ValueError("use_gate=True has no counterpart in this MultiHeadAttention")
    if tuple(config.pop("attention_axes")) != (1,):
        raise ValueError("this MultiHeadAttention attends along one axis: (batch, length, width)")
    if window := config.pop("sliding_window", None):
        # Keras counts the query's own position.
        config["attention"] = VARIANTS["attention"]["local"](window - 1)
    ours = our_class.from_config(config)
    projections = (layer.query_dense, layer.value_dense, layer.key_dense)
    ours.build(*((None, None, dense.kernel.shape[0]) for dense in projections))
    for weight, array in zip(ours.weights, layer.get_weights(), strict=True):
        weight.assign(array.reshape(weight.shape))
    return ours
