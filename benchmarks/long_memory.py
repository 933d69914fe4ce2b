"""What Transformer-XL's memory gives, and what Reformer's reversible layers save.

`python -m benchmarks.long_memory [memory] [activations]` prints the figures.
"""

import math
import os
import sys
import time

import numpy as np

from benchmarks.harness import DATA
from benchmarks.pretraining import WORKSPACE

SEGMENT, STREAMS, SLID_TOKENS = 32, 16, 256
TOKENS, DEPTHS = 4096, (2, 6, 12)


def memory():
    import tensorflow as tf

    from tf_transformer import Predictor
    from tf_transformer.training import pretrain

    path, sizes = DATA / "shakespeare/input.txt", {"context": 4 * SEGMENT, "batch_size": 6}
    options = {"preset": "transformer-xl", "characters": True, "steps": 1500, "verbose": False}
    predictor = Predictor.load(pretrain(path, WORKSPACE / "xl", **sizes, **options))
    model, text = predictor.model, path.read_text("utf-8")
    (ids,) = predictor.tokenizer.encode([text[int(0.9 * len(text)) :]])
    length = (len(ids) // STREAMS - 1) // SEGMENT * SEGMENT + 1
    ids = np.array(ids[: STREAMS * length], "int32").reshape(STREAMS, length)
    read = tf.function(model.read, autograph=False)

    def losses(logits, labels):
        return tf.nn.sparse_softmax_cross_entropy_with_logits(labels, logits).numpy()

    def by_segments(keep, end=length - 1):
        found, kept = [], None
        for first in range(0, end, SEGMENT):
            logits, kept = read(ids[:, first : first + SEGMENT], kept if keep else None, keep or 1)
            found.append(losses(logits, ids[:, first + 1 : first + SEGMENT + 1]))
        return np.concatenate(found, axis=1)

    def by_sliding():  # a pass for each token, over as many keys as a segment and its memory have
        ends = range(2 * SEGMENT, 2 * SEGMENT + SLID_TOKENS)
        return [
            losses(read(ids[:, n - 2 * SEGMENT : n], None, 1)[0][:, -1], ids[:, n]) for n in ends
        ]

    for keep in (0, SEGMENT, 2 * SEGMENT):
        yield f"perplexity with a memory of {keep}", round(math.exp(by_segments(keep).mean()), 3)
    read(ids[:, : 2 * SEGMENT], None, 1)
    for name, work in (("memory", lambda: by_segments(SEGMENT)), ("sliding window", by_sliding)):
        began = time.perf_counter()
        yield f"tokens a second, {name}", round(np.size(work()) / (time.perf_counter() - began))


def activations():
    for recompute in (False, True):
        for depth in DEPTHS:
            yield f"recompute={recompute}, {depth} layers: MB, seconds", _step(depth, recompute)


def _step(depth, recompute):
    """The allocator's peak in one gradient, less the weights and their gradients."""
    import tensorflow as tf

    from tf_transformer.attention import LSH
    from tf_transformer.models import Reformer

    sizes = {"num_layers": depth, "d_model": 128, "num_heads": 4, "dff": 512}
    model = Reformer(256, attention=LSH(64, rounds=2), recompute=recompute, **sizes)
    ids = tf.random.stateless_uniform((1, TOKENS), [0, 0], 1, 256, tf.int32)

    @tf.function(autograph=False)
    def gradients(ids):
        with tf.GradientTape() as tape:
            logits = model(ids, training=True)
            loss = tf.nn.sparse_softmax_cross_entropy_with_logits(ids, logits)
        return tape.gradient(loss, model.trainable_weights)

    gradients(ids)
    tf.config.experimental.reset_memory_stats("CPU:0")
    before, began = tf.config.experimental.get_memory_info("CPU:0")["current"], time.perf_counter()
    gradients(ids)
    peak = tf.config.experimental.get_memory_info("CPU:0")["peak"]
    return round((peak - before - 4 * model.count_params()) / 1e6), round(
        time.perf_counter() - began, 1
    )


if __name__ == "__main__":
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    os.environ["TF_CPU_ALLOCATOR_USE_BFC"] = "true"  # the allocator that keeps statistics
    parts = {part.__name__: part for part in (memory, activations)}
    for part in sys.argv[1:] or parts:
        for name, figures in parts[part]():
            print(name, figures, flush=True)
