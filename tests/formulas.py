"""The Transformer in NumPy and float64, written from the paper: the oracle for the layers.

Only weights are read from a layer. Settings come as arguments, so a wrong default shows.
"""

import math

import numpy as np
from keras import ops


def weight(variable):
    # `* 1` makes a tensor: Keras warns when it converts a TensorFlow variable.
    return ops.convert_to_numpy(variable * 1).astype("float64")


def log_softmax(logits):
    shifted = logits - logits.max(axis=-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True))


def sinusoids(length, d_model, offset=0):
    table = np.zeros((length, d_model))
    for row in range(length):
        for i in range(0, d_model, 2):
            angle = (offset + row) / 10000 ** (i / d_model)
            table[row, i] = math.sin(angle)
            if i + 1 < d_model:
                table[row, i + 1] = math.cos(angle)
    return table


def embedding(layer, ids, offset=0):
    table = weight(layer.embeddings)
    d_model = table.shape[1]
    return table[ids] * math.sqrt(d_model) + sinusoids(ids.shape[1], d_model, offset)


def dense(layer, x):
    return x @ weight(layer.kernel) + weight(layer.bias)


def norm(layer, x):
    standard = (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5)
    return standard * weight(layer.gamma) + weight(layer.beta)


def relu(x):
    return np.maximum(x, 0)


def feed_forward(layer, x, activation=relu):
    return dense(layer.output_dense, activation(dense(layer.hidden_dense, x)))


def attention(layer, num_heads, query, value, key=None, visible=True):
    """Output and weights. `visible` broadcasts to `(batch, heads, queries, keys)`."""
    queries = np.split(dense(layer.query_dense, query), num_heads, axis=-1)
    keys = np.split(dense(layer.key_dense, value if key is None else key), num_heads, axis=-1)
    values = np.split(dense(layer.value_dense, value), num_heads, axis=-1)
    logits = np.stack([q @ k.mT for q, k in zip(queries, keys, strict=True)], axis=1)
    powers = np.exp(logits / math.sqrt(queries[0].shape[-1])) * visible
    weights = powers / np.maximum(powers.sum(-1, keepdims=True), 1e-300)
    heads = [weights[:, head] @ values[head] for head in range(num_heads)]
    return dense(layer.output_dense, np.concatenate(heads, axis=-1)), weights


def keys_only(mask):
    return mask[:, None, None, :]


def not_future(length):
    return np.tri(length, dtype=bool)


def _attention_sublayer(layer, residual, num_heads, x, context, visible, norm_first):
    query = norm(residual.norm, x) if norm_first else x
    value = query if context is None else context
    update, weights = attention(layer, num_heads, query, value, visible=visible)
    return (x + update if norm_first else norm(residual.norm, x + update)), weights


def _feed_forward_sublayer(block, x, norm_first):
    layer_norm = block.feed_forward_residual.norm
    if norm_first:
        return x + feed_forward(block.feed_forward, norm(layer_norm, x))
    return norm(layer_norm, x + feed_forward(block.feed_forward, x))


def encoder_layer(block, num_heads, x, visible=True, norm_first=False):
    x, weights = _attention_sublayer(
        block.self_attention, block.self_residual, num_heads, x, None, visible, norm_first
    )
    return _feed_forward_sublayer(block, x, norm_first), weights


def decoder_layer(block, num_heads, x, context, mask, context_mask, norm_first=False):
    visible = keys_only(mask) & not_future(x.shape[1])
    x, own = _attention_sublayer(
        block.self_attention, block.self_residual, num_heads, x, None, visible, norm_first
    )
    visible = keys_only(context_mask)
    x, cross = _attention_sublayer(
        block.cross_attention, block.cross_residual, num_heads, x, context, visible, norm_first
    )
    return _feed_forward_sublayer(block, x, norm_first), {"self": own, "cross": cross}


def encoder(stack, num_heads, x, visible=True, norm_first=False):
    layers = []
    for block in stack.blocks:
        x, weights = encoder_layer(block, num_heads, x, visible, norm_first)
        layers.append(weights)
    return (norm(stack.norm, x) if norm_first else x), np.stack(layers, axis=1)


def decoder(stack, num_heads, x, context, mask, context_mask, norm_first=False):
    layers = []
    for block in stack.blocks:
        x, weights = decoder_layer(block, num_heads, x, context, mask, context_mask, norm_first)
        layers.append(weights)
    weights = {kind: np.stack([layer[kind] for layer in layers], axis=1) for kind in layers[0]}
    return (norm(stack.norm, x) if norm_first else x), weights


def transformer(model, num_heads, source, target, norm_first=False, tied=False):
    x = embedding(model.source_embedding, source)
    context, encoded = encoder(model.encoder, num_heads, x, keys_only(source != 0), norm_first)
    x = embedding(model.source_embedding if tied else model.target_embedding, target)
    x, decoded = decoder(model.decoder, num_heads, x, context, target != 0, source != 0, norm_first)
    table = weight(model.source_embedding.embeddings)
    logits = x @ table.T if tied else dense(model.output_dense, x)
    return logits, {"encoder": encoded, "decoder": decoded["self"], "cross": decoded["cross"]}
