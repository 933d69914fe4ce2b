"""Each score, position and attention pattern in NumPy, pair by pair, as its paper states it.

Arrays are `(batch, heads, length, head_dim)`. Only weights and settings are read from a variant.
"""

import itertools
import math

import numpy as np

from tests.formulas import dense, weight


def score_of(name, own, head, query, key):
    if name == "general":
        return query @ own[0].reshape(-1, len(key), len(key))[head] @ key / math.sqrt(len(key))
    if name == "additive":
        return own[0][head].ravel() @ np.tanh(query + key)
    return query @ key / math.sqrt(len(query))


def rotated(x, base=10000):
    """Each pair of columns as a complex number, times e^(i p θ)."""
    theta = base ** (-np.arange(0, x.shape[-1], 2) / x.shape[-1])
    turned = (x[..., 0::2] + 1j * x[..., 1::2]) * np.exp(1j * np.outer(range(x.shape[2]), theta))
    return np.stack([turned.real, turned.imag], -1).reshape(x.shape)


def t5_bucket(distance, buckets, max_distance, both_ways):
    """In whole numbers: bucket e + s begins at the least d with (d / e)^(n − e) ≥ (max / e)^s."""
    count = buckets // 2 if both_ways else buckets
    first = count if both_ways and distance > 0 else 0
    far, exact = abs(distance) if both_ways else max(-distance, 0), count // 2
    if far < exact:
        return first + far
    rest = count - exact
    return (
        first
        + exact
        + max(s for s in range(rest) if far**rest * exact**s >= max_distance**s * exact**rest)
    )


def local_pattern(kernel, keys, real, causal, num_queries):
    return np.abs(np.subtract.outer(range(num_queries), range(keys.shape[2]))) <= kernel.window


def bigbird_pattern(kernel, keys, real, causal, num_queries):
    batch, heads, length, _ = keys.shape
    seen, size = np.zeros((batch, heads, num_queries, length), bool), kernel.block_size
    draws = weight(kernel.draws) if kernel.random_blocks else np.zeros((length * 9, heads, 0))
    for row, head, i in np.ndindex(batch, heads, num_queries):
        own = i // size
        count = own + 1 if causal else max(np.flatnonzero(real[row]), default=0) // size + 1
        blocks = {own - 1, own, own + 1, *range(kernel.global_blocks)}
        blocks |= {int(u * count) for u in draws[own, head]}
        seen[row, head, i] = [
            own < kernel.global_blocks or j // size in blocks for j in range(length)
        ]
    return seen


def lsh_pattern(kernel, keys, real, causal, num_queries):
    batch, heads, length, _ = keys.shape
    seen, rotations = np.zeros((batch, heads, length, length), bool), weight(kernel.rotations)
    for row, head in np.ndindex(batch, heads):
        for rotation in rotations[head]:
            turned = keys[row, head] @ rotation
            buckets = np.hstack([turned, -turned]).argmax(1)
            for bucket in set(buckets):
                members = enumerate(np.flatnonzero((buckets == bucket) & real[row]))
                for (m, i), (n, j) in itertools.permutations(members, 2):
                    seen[row, head, i, j] |= abs(m - n) <= kernel.window and (j < i or not causal)
        seen[row, head] |= np.diag(~seen[row, head].any(1))
    return seen


PATTERNS = {"Local": local_pattern, "BigBird": bigbird_pattern, "LSH": lsh_pattern}


def favor_powers(kernel, queries, keys):
    def features(x):
        x = x / x.shape[-1] ** 0.25
        return np.exp(x @ weight(kernel.directions).T - (x**2).sum(-1, keepdims=True) / 2)

    return features(queries) @ features(keys).mT


def attention(layer, query, value, real, causal=False, score="dot", position=None):
    """The output and the weights of a `MultiHeadAttention` with any of the package's variants."""
    kind, table = type(layer.kernel).__name__ if layer.kernel else "Full", layer.position

    def heads_of(projection, x):
        return np.stack(np.split(dense(projection, x), layer.num_heads, -1), 1)

    queries, values = heads_of(layer.query_dense, query), heads_of(layer.value_dense, value)
    if kind == "LSH":
        keys = queries / np.sqrt((queries**2).mean(-1, keepdims=True))
    else:
        keys = heads_of(layer.key_dense, value)
    if position == "rotary":
        queries, keys = rotated(queries), rotated(keys)
    shape = (*queries.shape[:3], keys.shape[2])
    visible = real[:, None, None] & (np.tri(*shape[2:], dtype=bool) | (not causal))
    if kind in PATTERNS:
        visible = visible & PATTERNS[kind](layer.kernel, keys, real, causal, shape[2])
    visible = np.broadcast_to(visible, shape)

    powers, seen_values = np.zeros(shape), values[:, :, None].repeat(shape[2], 2)
    if kind == "Favor":
        if score == "general":
            queries = queries @ weight(layer.score.matrix).reshape(-1, *[layer.key_dim] * 2)
        powers = favor_powers(layer.kernel, queries, keys) * visible
    of_score, of_position = ([weight(w) for w in part.weights] for part in (layer.score, table))
    for row, head, i, j in [] if kind == "Favor" else np.argwhere(visible).tolist():
        key, bias = keys[row, head, j], 0
        if position == "relative":
            clipped = np.clip(j - i, -table.max_distance, table.max_distance) + table.max_distance
            key = key + of_position[0][clipped]
            seen_values[row, head, i, j] += of_position[1][clipped]
        if position == "t5":
            bucket = t5_bucket(j - i, table.buckets, table.max_distance, both_ways=True)
            bias = of_position[0][bucket, head]
        logit = score_of(score, of_score, head, queries[row, head, i], key) + bias
        powers[row, head, i, j] = math.exp(logit)
    weights = powers / np.maximum(powers.sum(-1, keepdims=True), 1e-300)
    mixed = (weights[..., None] * seen_values).sum(3)
    return dense(layer.output_dense, np.concatenate(list(mixed.swapaxes(0, 1)), -1)), weights
