"""Reads the attention weights out of any model that holds our layers."""

from collections import Counter
from collections.abc import Callable
from typing import Any

import keras
import numpy as np
from keras import ops

from tf_transformer.attention.multi_head import MultiHeadAttention
from tf_transformer.base import Tensor
from tf_transformer.interception import intercepted


def attention_weights(model: keras.Layer, inputs: Any) -> dict[str, np.ndarray]:
    """Calls a built model once, without dropout, and returns the weights of its attention layers.

    Each is `(batch, heads, queries, keys)`, under the path of its `MultiHeadAttention`, in the
    order of the calls. A layer that is called again has `:2`, `:3` and so on after its path.

    >>> import keras
    >>> import numpy as np
    >>> from tf_transformer import EncoderLayer, PositionalEmbedding
    >>> from tf_transformer.attention import attention_weights
    >>> ids = keras.Input((None,), dtype="int32")
    >>> x = EncoderLayer(8, 2, 16, name="block")(PositionalEmbedding(10, 8)(ids))
    >>> attention_weights(keras.Model(ids, x), np.array([[5, 6, 7]]))["block/self_attention"].shape
    (1, 2, 3, 3)
    """
    if not model.built:
        raise ValueError(f"{model.name} is not built: fit it, load it or call it first")
    found, calls = {}, Counter[str]()

    def record(layer: Any, call: Callable[..., Any], arguments: dict[str, Any]) -> Any:
        if isinstance(layer, MultiHeadAttention):
            returned, weights = call_with_weights(call, arguments)
        elif getattr(layer, "has_cross_attention", False):
            with intercepted(None):  # a recurrent model attends inside a loop, and gives the whole
                logits, scores = call(**arguments | {"return_attention_scores": True})
            returned = (logits, scores) if arguments["return_attention_scores"] else logits
            weights = scores["cross"][:, 0]
        else:
            return call(**arguments)
        path = layer.path or layer.name
        calls[path] += 1
        found[path if calls[path] == 1 else f"{path}:{calls[path]}"] = weights
        return returned

    with intercepted(record):
        model(inputs, training=False)
    if not found:
        raise ValueError(f"{model.name} calls no tf_transformer.MultiHeadAttention")
    return {path: ops.convert_to_numpy(ops.cast(each, "float32")) for path, each in found.items()}


def call_with_weights(call: Callable[..., Any], arguments: dict[str, Any]) -> tuple[Any, Tensor]:
    """What an attention layer's caller has asked for, and the weights."""
    outputs = call(**arguments | {"return_attention_scores": True, "return_named": True})
    asked = outputs if arguments["return_attention_scores"] else outputs._replace(weights=None)
    return asked.returned(arguments["return_named"]), outputs.weights
