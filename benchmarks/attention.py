"""Forward and backward through one self-attention layer, beside Keras's, as the length grows.

`python -m benchmarks.attention` prints the figures alone. It runs on JAX too, and so on a GPU.
"""

import json
import sys
import time

import numpy as np

from tf_transformer.process import pool_memory

LENGTHS = (512, 1024, 2048, 4096, 8192, 16384)
HEADS, HEAD_DIM = 2, 64
PEER = "keras"


def on_tensorflow(layer, x, causal):
    """A function that runs one pass, and returns the bytes that it needed."""
    import tensorflow as tf

    @tf.function(autograph=False)
    def gradients(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            loss = tf.reduce_sum(tf.square(layer(x, x, use_causal_mask=causal)))
        return tape.gradient(loss, [x, *layer.trainable_weights])

    def run():
        tf.config.experimental.reset_memory_stats("CPU:0")
        before = tf.config.experimental.get_memory_info("CPU:0")["current"]
        gradients(x)[0].numpy()
        return tf.config.experimental.get_memory_info("CPU:0")["peak"] - before

    return run


def on_jax(layer, x, causal):
    import jax

    trained, fixed = (
        [variable.value for variable in group]
        for group in (layer.trainable_variables, layer.non_trainable_variables)
    )

    def loss(trained, x):
        return (layer.stateless_call(trained, fixed, x, x, use_causal_mask=causal)[0] ** 2).sum()

    gradients = jax.jit(jax.grad(loss, (0, 1))).lower(trained, x).compile()
    needed = gradients.memory_analysis().temp_size_in_bytes

    def run():
        jax.block_until_ready(gradients(trained, x))
        return needed

    return run


def at_length(length, causal):
    import keras

    from tf_transformer import MultiHeadAttention
    from tf_transformer.base import VARIANTS

    shape = (1, length, HEADS * HEAD_DIM)
    x = keras.ops.array(np.random.default_rng(0).normal(size=shape), "float32")
    layers = {PEER: keras.layers.MultiHeadAttention(HEADS, HEAD_DIM)}
    layers |= {
        name: MultiHeadAttention(HEADS, key_dim=HEAD_DIM, attention=name)
        for name in VARIANTS["attention"]
    }
    prepare = {"tensorflow": on_tensorflow, "jax": on_jax}[keras.backend.backend()]
    runs, seconds, megabytes = {}, {name: [] for name in layers}, {}
    for name, layer in layers.items():
        layer.build(shape, shape)
        runs[name] = prepare(layer, x, causal)
    for turn in range(12):
        for name, run in runs.items():
            if turn < 3 or sum(seconds[name]) < 6:
                began = time.perf_counter()
                megabytes[name] = run() / 2**20
                seconds[name].append(time.perf_counter() - began)
    row = {n: {"ms": round(1e3 * min(seconds[n]), 1), "mb": round(megabytes[n], 1)} for n in layers}
    print(length, row, file=sys.stderr)
    return row


def measure(_workspace=None):
    return {
        mode: {str(length): at_length(length, mode == "causal") for length in LENGTHS}
        for mode in ("bidirectional", "causal")
    }


if __name__ == "__main__":
    pool_memory()  # this allocator also counts the bytes
    print(json.dumps(measure(), indent=1))
