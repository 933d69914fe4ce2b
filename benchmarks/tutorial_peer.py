"""The recipe of TensorFlow's Transformer tutorial, rebuilt from stock Keras layers."""

import time

import keras
import numpy as np
import sacrebleu
import tensorflow as tf
from keras import layers, ops

from tf_transformer.text.subwords import END_ID, START_ID
from tf_transformer.text.tokenizer import Tokenizer

LAYERS, WIDTH, HEADS, DFF, DROPOUT, BATCH, WARMUP = 4, 128, 8, 512, 0.1, 64, 4000
SECONDS_BETWEEN_CHECKS = 300


class Embed(layers.Layer):
    def __init__(self, vocab_size):
        super().__init__()
        self.embedding = layers.Embedding(vocab_size, WIDTH)
        angles = np.arange(512)[:, None] / 10000 ** np.linspace(0, 1, WIDTH // 2, endpoint=False)
        self.waves = tf.constant(np.hstack([np.sin(angles), np.cos(angles)]), tf.float32)

    def call(self, ids):
        return self.embedding(ids) * WIDTH**0.5 + self.waves[: ops.shape(ids)[1]]


def attend(x, context, visible, causal=False):
    attention = layers.MultiHeadAttention(HEADS, key_dim=WIDTH, dropout=DROPOUT)
    heads = attention(x, context, attention_mask=visible, use_causal_mask=causal)
    return layers.LayerNormalization()(x + heads)


def feed_forward(x):
    hidden = layers.Dense(DFF, activation="relu")(x)
    return layers.LayerNormalization()(x + layers.Dropout(DROPOUT)(layers.Dense(WIDTH)(hidden)))


def build(vocab_size):
    source, target = (keras.Input((None,), dtype="int32") for _ in range(2))
    real_source = ops.expand_dims(ops.not_equal(source, 0), 1)
    context = layers.Dropout(DROPOUT)(Embed(vocab_size)(source))
    x = layers.Dropout(DROPOUT)(Embed(vocab_size)(target))
    for _ in range(LAYERS):
        context = feed_forward(attend(context, context, real_source))
    for _ in range(LAYERS):
        x = feed_forward(attend(attend(x, x, None, causal=True), context, real_source))
    model = keras.Model((source, target), layers.Dense(vocab_size)(x))
    encoder = keras.Model(source, context)
    decoder = keras.Model((source, context, target), model.output[:, -1])
    return model, encoder, decoder


class Warmup(keras.optimizers.schedules.LearningRateSchedule):
    def __call__(self, step):
        step = ops.cast(step + 1, "float32")
        return WIDTH**-0.5 * ops.minimum(step**-0.5, step * WARMUP**-1.5)


def greedy(encode, decode, sources):
    """Uncached, as in the tutorial, but in batches: this time is not counted."""
    outputs = [[] for _ in sources]
    for rows in np.array_split(np.argsort([len(ids) for ids in sources]), 8):
        source = keras.utils.pad_sequences([sources[row] for row in rows], padding="post")
        context, target = encode(source).numpy(), np.full((len(rows), 1), START_ID, "int32")
        while len(rows) and target.shape[1] < 2 * source.shape[1]:
            tokens = decode((source, context, target)).numpy().argmax(-1).astype("int32")
            for row, token in zip(rows, tokens, strict=True):
                outputs[row].append(int(token))
            live = tokens != END_ID
            target = np.hstack([target, tokens[:, None]])[live]
            rows, source, context = rows[live], source[live], context[live]
    return outputs


class StopAtBleu(keras.callbacks.Callback):
    """Scores every five minutes of training, with the clock stopped."""

    def __init__(self, score, goal, limit, started):
        super().__init__()
        self.score, self.goal, self.limit, self.started = score, goal, limit, started
        self.curve = []

    def on_train_batch_end(self, batch, logs=None):
        seconds = time.perf_counter() - self.started
        if seconds < min(SECONDS_BETWEEN_CHECKS * (len(self.curve) + 1), self.limit):
            return
        self.curve.append({"seconds": seconds, "bleu": self.score()})
        print("tutorial", self.curve[-1], flush=True)
        self.model.stop_training = self.curve[-1]["bleu"] >= self.goal or seconds >= self.limit
        self.started = time.perf_counter() - seconds


def bleu_curve(train, valid, goal=30.0, limit=1800.0):
    """Trains on (source, target) pairs until `goal` BLEU on `valid`, or for `limit` seconds."""
    started = time.perf_counter()
    keras.utils.set_random_seed(0)
    tokenizer = Tokenizer.learn([text for pair in train for text in pair], 8000)

    def framed(texts):
        return [[START_ID, *ids, END_ID] for ids in tokenizer.encode(texts)]

    def teacher_forcing(source, target):
        source, target = source.to_tensor(), target.to_tensor()
        return (source, target[:, :-1]), target[:, 1:]

    sides = tuple(tf.ragged.constant(framed(side)) for side in zip(*train, strict=True))
    batches = tf.data.Dataset.from_tensor_slices(sides).shuffle(20000).batch(BATCH)
    model, *halves = build(tokenizer.vocab_size)
    encode, decode = (tf.function(half, reduce_retracing=True) for half in halves)
    sources, references = zip(*valid, strict=True)

    def score():
        translations = tokenizer.decode(greedy(encode, decode, framed(sources)))
        return sacrebleu.corpus_bleu(translations, [references]).score

    model.compile(
        keras.optimizers.Adam(Warmup(), beta_2=0.98, epsilon=1e-9),
        keras.losses.SparseCategoricalCrossentropy(from_logits=True, ignore_class=0),
    )
    stop = StopAtBleu(score, goal, limit, started)
    model.fit(batches.map(teacher_forcing).prefetch(2), epochs=1000, callbacks=[stop], verbose=0)
    return stop.curve
